import CLinux
import Glibc

/// A file or folder on a real disk.
package final class LinuxHandle: Handle, @unchecked Sendable {
  /// Changed only by `close`, whose caller is the handle's last user.
  private(set) var number: Int32

  private static let descriptorLimit = getdtablesize()
  private static let casefold: Int32 = 0x4000_0000
  /// The major and the minor version.
  private static let kernel: (Int, Int) = {
    var system = utsname()
    uname(&system)
    let release = withUnsafeBytes(of: system.release) { String(decoding: $0, as: UTF8.self) }
    let numbers = release.split { !$0.isNumber }.compactMap { Int($0) } + [0, 0]
    return (numbers[0], numbers[1])
  }()

  /// The working folder, through which paths that the user gave are opened.
  package static var workingFolder: any Handle { LinuxHandle(AT_FDCWD) }

  private init(_ number: Int32) { self.number = number }

  deinit { if number >= 0 { Glibc.close(number) } }

  /// Handles that pass this test can never take more than a quarter of the descriptors.
  package var isCheapToKeep: Bool { number < Self.descriptorLimit / 4 }

  package var isOpenForWriting: Bool? {
    guard let traits = try? traits(), !traits.isRemote else { return nil }
    if linux_try_read_lease(number) == 0 { return traits.isFUSE ? nil : false }
    return errno == EAGAIN ? true : nil
  }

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
    try systemCall { time.withAccessTimeOmitted { futimens(number, $0) } }
  }

  package func flushOrFail() throws(SystemError) { try systemCall { fsync(number) } }

  package func flushVolume() throws(SystemError) {
    try systemCall { linux_syncfs(number) }
    // Until Linux 5.17 syncfs drops the error of the journal's commit.
    if Self.kernel < (5, 17) { try flush() }
  }

  package func traits() throws(SystemError) -> VolumeTraits {
    let (ext4, xfs, btrfs, f2fs, tmpfs, overlay): (Int64, Int64, Int64, Int64, Int64, Int64) =
      (0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x0102_1994, 0x794C_7630)
    let (fuse, nfs, cifs, smb2): (Int64, Int64, Int64, Int64) = (0x6573_5546, 0x6969, 0xFF53_4D42, 0xFE53_4D42)
    var type: Int64 = 0
    var flags: Int32 = 0
    try systemCall { linux_volume_type(number, &type) }
    linux_inode_flags(number, &flags)
    let isNative = [ext4, xfs, btrfs, f2fs, tmpfs, overlay].contains(type)
    // Before Linux 5.8 syncfs reports no failed write-back, and on overlayfs none of the volume underneath.
    let isReliable = type == tmpfs || [ext4, xfs, btrfs, f2fs].contains(type) && Self.kernel >= (5, 8)
    var traits = VolumeTraits(
      isNative: isNative, hasReliableVolumeFlush: isReliable, mayFoldNames: !isNative || flags & Self.casefold != 0)
    (traits.isFUSE, traits.isRemote) = (type == fuse, [nfs, cifs, smb2].contains(type))
    return traits
  }

  package func metadata(of path: BytePath?, following: Bool) -> any Metadata {
    LinuxMetadata(handle: self, path: path, follows: following)
  }

  package var isWritable: Bool { faccessat(number, ".", W_OK | X_OK, AT_EACCESS) == 0 }

  package func inheritance(_ status: FileStatus) -> Inheritance {
    let (compressed, noDump, encrypted, noCopyOnWrite): (Int32, Int32, Int32, Int32) = (0x4, 0x40, 0x800, 0x80_0000)
    // A volume that lacks one of these features fails the call, and passes nothing on.
    var inheritance = Inheritance()
    if mode_t(status.mode) & S_ISGID != 0 { inheritance.group = status.group }
    if (try? metadata.attributeNames())?.isEmpty != true {
      for name: BytePath in ["system.posix_acl_default", "security.selinux"] {
        inheritance.attributes[name] = (try? metadata.attribute(name)).flatMap { $0.isEmpty ? nil : $0 }
      }
    }
    linux_inode_flags(number, &inheritance.flags)
    inheritance.flags &= compressed | noDump | encrypted | noCopyOnWrite | Self.casefold
    linux_project(number, &inheritance.project)
    return inheritance
  }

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

  package func startWriteBack(_ range: Range<UInt64>) {
    linux_start_write_back(number, Int64(range.lowerBound), Int64(range.count))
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
    return LinuxHandle(try systemCall { path.withCString { openat(number, $0, flags | O_CLOEXEC, mode_t(mode)) } })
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
      path.withCString { name in time.withAccessTimeOmitted { utimensat(number, name, $0, AT_SYMLINK_NOFOLLOW) } }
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
  fileprivate func withAccessTimeOmitted(_ call: (UnsafePointer<timespec>) -> Int32) -> Int32 {
    let omit = timespec(tv_sec: 0, tv_nsec: (1 << 30) - 2)  // UTIME_OMIT
    return call([omit, timespec(tv_sec: Int(seconds), tv_nsec: Int(nanoseconds))])
  }
}
