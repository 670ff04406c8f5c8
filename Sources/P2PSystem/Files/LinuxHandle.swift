import CLinux
import Glibc

/// A file or folder on a real disk.
package final class LinuxHandle: Handle, @unchecked Sendable {
  /// Changed only by `close`, whose caller is the handle's last user.
  private(set) var number: Int32

  /// Set if it can write. The kernel lets one write into a file at a time, and the other writers would spin there.
  private let turn: Locked<Bool>?

  private static let descriptorLimit = getdtablesize()

  /// The working folder, through which paths that the user gave are opened.
  package static var workingFolder: any Handle { LinuxHandle(AT_FDCWD) }

  private init(_ number: Int32, canWrite: Bool = false) { (self.number, turn) = (number, canWrite ? .turn() : nil) }

  deinit { if number >= 0 { Glibc.close(number) } }

  /// Handles that pass this test can never take more than a quarter of the descriptors.
  package var isCheapToKeep: Bool { number < Self.descriptorLimit / 4 }

  package func close() throws(SystemError) {
    defer { number = -1 }
    // The descriptor is gone even after EINTR, so the call must not be repeated.
    guard Glibc.close(number) == 0 else { throw SystemError(errno) }
  }

  package func status() throws(SystemError) -> FileStatus {
    var status = linux_status()
    try systemCall { linux_statx(number, "", linux_at_empty_path, &status) }
    return FileStatus(status)
  }

  package func setMode(_ mode: UInt16) throws(SystemError) {
    guard try systemCall(unless: EBADF, { fchmod(number, mode_t(mode)) }) == nil else { return }
    // The only way for a handle that is just a passage.
    try systemCall { chmod("/proc/self/fd/\(number)", mode_t(mode)) }
  }

  package func setModified(_ time: Timestamp) throws(SystemError) {
    try systemCall { time.withPresentAccessTime { futimens(number, $0) } }
  }

  package func flushOrFail() throws(SystemError) { try systemCall { fsync(number) } }

  package func metadata(of path: BytePath?, following: Bool) -> any Metadata {
    LinuxMetadata(handle: self, path: path, follows: following)
  }

  package var isWritable: Bool { faccessat(number, ".", W_OK | X_OK, AT_EACCESS) == 0 }

  package func read(into buffer: UnsafeMutableRawBufferPointer, at offset: UInt64) throws(SystemError) -> Int {
    var done = 0
    while done < buffer.count {
      let count = try systemCall { pread(number, buffer.baseAddress! + done, buffer.count - done, Int(offset) + done) }
      if count == 0 { break }
      done += count
    }
    return done
  }

  package func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws(SystemError) {
    var done = 0
    while done < bytes.count {
      done += try systemCall { pwrite(number, bytes.baseAddress! + done, bytes.count - done, Int(offset) + done) }
    }
  }

  package func resize(to size: UInt64) throws(SystemError) { try systemCall { ftruncate(number, Int(size)) } }

  package func punchHole(_ range: Range<UInt64>) throws(SystemError) {
    try systemCall { linux_punch_hole(number, Int64(range.lowerBound), Int64(range.count)) }
  }

  package func clone(_ source: any Handle) -> Bool {
    (source as? LinuxHandle).map { linux_clone(number, $0.number) == 0 } == true
  }

  package func nextData(from offset: UInt64) throws(SystemError) -> Range<UInt64>? {
    guard let start = try systemCall(unless: ENXIO, { lseek(number, Int(offset), linux_seek_data) }),
      let end = try systemCall(unless: ENXIO, { lseek(number, start, linux_seek_hole) })
    else { return nil }
    return UInt64(start)..<UInt64(max(end, start + 1))
  }

  package func writeUncached(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws(SystemError) -> Bool {
    guard let turn else { throw .badDescriptor }
    return try turn.withLock { _ in
      Result { () throws(SystemError) in
        let count = try systemCall(unless: EOPNOTSUPP) {
          linux_write_uncached(number, bytes.baseAddress, bytes.count, Int64(offset))
        }
        try write(bytes.part(from: count ?? 0), at: offset + UInt64(count ?? 0))
        return count != nil
      }
    }.get()
  }

  package func startWriteBack() { linux_start_write_back(number) }
  package func dropFromCache() { posix_fadvise(number, 0, 0, POSIX_FADV_DONTNEED) }

  package func fetchAnew() {
    // Pages that are still to be written cannot be dropped.
    linux_finish_write_back(number)
    dropFromCache()
    posix_fadvise(number, 0, 128 << 10, POSIX_FADV_WILLNEED)
  }

  package func reserve(_ range: Range<UInt64>) {
    // On btrfs it would turn compression off, and elsewhere it saves nothing.
    guard let kind = try? volume().kind, kind == .ext4 || kind == .xfs else { return }
    guard linux_reserve(number, Int64(range.lowerBound), Int64(range.count)) != 0 else { return }
    // It has kept what it could get, which is the last of a quota.
    turn?.withLock { _ in try? resize(to: status().size) }
  }

  package func lock(byte: UInt64, _ kind: LockKind, wait: Bool) throws(SystemError) -> Bool {
    let type = kind == .shared ? F_RDLCK : kind == .exclusive ? F_WRLCK : F_UNLCK
    do throws(SystemError) {
      return try systemCall(unless: EAGAIN) { linux_lock_byte(number, Int64(byte), type, wait) } != nil
    } catch {
      // POSIX allows either answer for a lock that is held, and SMB gives this one.
      guard error.code == EACCES, !wait else { throw error }
      return false
    }
  }

  package func open(_ path: BytePath, _ access: Access) throws(SystemError) -> any Handle {
    let (flags, mode): (Int32, UInt16) =
      switch access {
      case .folder(let following): (O_RDONLY | O_DIRECTORY | (following ? 0 : O_NOFOLLOW), 0)
      case .passage: (linux_o_path | O_DIRECTORY, 0)
      case .read(let following): (O_RDONLY | O_NONBLOCK | O_NOCTTY | (following ? 0 : O_NOFOLLOW), 0)
      case .update: (O_RDWR | O_NOFOLLOW, 0)
      case .create(let mode): (O_RDWR | O_CREAT | O_EXCL, mode)
      case .updateOrCreate(let mode): (O_RDWR | O_CREAT | O_NOFOLLOW, mode)
      }
    let opened = try systemCall { path.withCString { openat(number, $0, flags | O_CLOEXEC, mode_t(mode)) } }
    return LinuxHandle(opened, canWrite: flags & O_RDWR != 0)
  }

  package func status(of path: BytePath, following: Bool) throws(SystemError) -> FileStatus? {
    var status = linux_status()
    let flags = following ? 0 : AT_SYMLINK_NOFOLLOW
    let found = try systemCall(unless: ENOENT) { path.withCString { linux_statx(number, $0, flags, &status) } }
    return found == nil ? nil : FileStatus(status)
  }

  package func nextNames() throws(SystemError) -> [Name] {
    let (lengthField, nameField, shortestRecord) = (16, 19, 24)  // of struct linux_dirent64
    let records = UnsafeMutableRawBufferPointer.allocate(byteCount: 16_384, alignment: 8)
    defer { records.deallocate() }
    var names: [Name] = []
    while names.isEmpty {
      // ENOENT is the answer of a folder that has been removed.
      let end = try systemCall(unless: ENOENT) { linux_getdents(number, records.baseAddress, records.count) } ?? 0
      if end == 0 { break }
      var start = 0
      names.reserveCapacity(end / shortestRecord)
      while start < end {
        let path = BytePath(cString: (records.baseAddress! + start + nameField).assumingMemoryBound(to: CChar.self))
        if path.length > Name.longest { throw SystemError(ENAMETOOLONG) }
        if let name = Name(path) { names.append(name) }
        start += Int(records.load(fromByteOffset: start + lengthField, as: UInt16.self))
      }
    }
    return names
  }

  package func makeFolder(_ path: BytePath, mode: UInt16) throws(SystemError) -> Bool {
    try systemCall(unless: EEXIST) { path.withCString { mkdirat(number, $0, mode_t(mode)) } } != nil
  }

  package func makeLink(_ path: BytePath, to target: BytePath) throws(SystemError) {
    try both(target, path) { symlinkat($0, number, $1) }
  }

  package func makeNode(_ path: BytePath, _ node: SpecialNode) throws(SystemError) {
    try systemCall { path.withCString { mknodat(number, $0, node.kind.typeBits | 0o600, dev_t(node.device)) } }
  }

  package func readLink(_ path: BytePath) throws(SystemError) -> BytePath {
    var target = [UInt8](repeating: 0, count: Int(PATH_MAX))
    let count = try systemCall { path.withCString { readlinkat(number, $0, &target, Int(PATH_MAX)) } }
    return BytePath(target[..<count])
  }

  package func setModified(of path: BytePath, _ time: Timestamp) throws(SystemError) {
    try systemCall {
      path.withCString { name in time.withPresentAccessTime { utimensat(number, name, $0, AT_SYMLINK_NOFOLLOW) } }
    }
  }

  package func hardLink(_ path: BytePath, as newPath: BytePath, in folder: any Handle) throws(SystemError) {
    guard let folder = folder as? LinuxHandle else { throw SystemError(EXDEV) }
    try both(path, newPath) { linkat(number, $0, folder.number, $1, 0) }
  }

  package func rename(_ path: BytePath, to newPath: BytePath, in folder: any Handle, replacing: Bool)
    throws(SystemError)
  {
    guard let folder = folder as? LinuxHandle else { throw SystemError(EXDEV) }
    if !replacing {
      do {
        return try both(path, newPath) { linux_rename_exclusive(number, $0, folder.number, $1) }
      } catch {
        // NFS and some FUSE volumes lack the exclusive rename.
        guard error.code == EINVAL || error.code == ENOSYS else { throw error }
        guard try folder.status(of: newPath) == nil else { throw SystemError(EEXIST) }
      }
    }
    try both(path, newPath) { renameat(number, $0, folder.number, $1) }
  }

  package func remove(_ path: BytePath, isFolder: Bool) throws(SystemError) {
    try systemCall(unless: ENOENT) { path.withCString { unlinkat(number, $0, isFolder ? AT_REMOVEDIR : 0) } }
  }

  private typealias CString = UnsafePointer<CChar>

  private func both(_ first: BytePath, _ second: BytePath, _ call: (CString, CString) -> Int32) throws(SystemError) {
    try systemCall { first.withCString { first in second.withCString { call(first, $0) } } }
  }
}

extension Timestamp {
  /// exfat-fuse reports success and sets nothing unless it is given both times.
  fileprivate func withPresentAccessTime(_ call: (UnsafePointer<timespec>) -> Int32) -> Int32 {
    let now = timespec(tv_sec: 0, tv_nsec: (1 << 30) - 1)  // UTIME_NOW
    return call([now, timespec(tv_sec: Int(seconds), tv_nsec: Int(nanoseconds))])
  }
}
