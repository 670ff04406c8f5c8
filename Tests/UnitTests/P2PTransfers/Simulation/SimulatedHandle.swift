import Glibc
import P2PStorage
import P2PSystem

/// An open file or folder of the simulated disk, for an owner who is not root and has the umask 022.
final class SimulatedHandle: Handle, @unchecked Sendable {
  private let inode: Inode
  private let path: String
  private let disk: SimulatedDisk
  private let program: Program
  private var unlisted: ArraySlice<String>?
  /// How many of the disk's failed write-backs this handle will not be told of.
  private var pastFailures: Int

  init(_ inode: Inode, path: String, on disk: SimulatedDisk, for program: Program) {
    (self.inode, self.path, self.disk, self.program) = (inode, path, disk, program)
    pastFailures = disk.failedWriteBacks.count
  }

  deinit { disk.locks.removeAll { [handle = ObjectIdentifier(self)] in $0.handle == handle } }

  /// `failing` is what a call does all the same before it fails.
  private func begin(_ call: Program.Call, failing: () -> Void = {}) throws(SystemError) {
    guard program.isAlive else { throw SystemError(EIO) }
    if let code = program.onCall(call, inode) {
      failing()
      throw SystemError(code)
    }
    guard program.isAlive else { throw SystemError(EIO) }
  }

  /// The backups, and the name of their folder in the root, are written under a mutex.
  private func meanwhile() { if !path.hasPrefix("\(Name.backupFolder)") { program.meanwhile() } }

  func status() throws(SystemError) -> FileStatus {
    try begin(.look)
    return inode.status
  }

  func setMode(_ mode: UInt16) throws(SystemError) {
    try begin(.setAttributes)
    (inode.mode, inode.changed) = (mode, disk.now())
  }

  func setModified(_ time: Timestamp) throws(SystemError) { try setModified(of: ".", time) }
  func traits() -> VolumeTraits { disk.traits }
  func metadata(of name: BytePath?, following: Bool) -> any Metadata { OwnMetadata(folder: self, name: name ?? ".") }
  var isWritable: Bool { true }

  func inheritance(_ status: FileStatus) -> Inheritance { Inheritance() }
  var isCheapToKeep: Bool { program.hasDescriptorsToSpare }
  var writers: Writers { .absent }
  func close() throws(SystemError) { try begin(.close) { inode.loseUnflushedData(evicted: true) } }

  func flushOrFail() throws(SystemError) {
    try flush([inode])
    try reportFailedWriteBacks { $0 === inode }
  }

  func flushVolume() throws(SystemError) {
    try flush(disk.inodes)
    if disk.traits.hasReliableVolumeFlush { try reportFailedWriteBacks { _ in true } }
  }

  private func reportFailedWriteBacks(where matters: (Inode) -> Bool) throws(SystemError) {
    defer { pastFailures = disk.failedWriteBacks.count }
    if disk.failedWriteBacks[pastFailures...].contains(where: matters) { throw SystemError(EIO) }
  }

  private func flush(_ inodes: [Inode]) throws(SystemError) {
    try begin(.flush) { for inode in inodes { inode.loseUnflushedData(evicted: inode.number % 3 == 0) } }
    for inode in inodes { inode.flush(includingData: !disk.ignoresDataFlush) }
    if inodes.count > 1 || !path.isEmpty { meanwhile() }
  }

  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: UInt64) throws(SystemError) -> Int {
    try begin(.read)
    guard inode.kind == .file else { throw SystemError(EISDIR) }
    let start = min(Int(offset), inode.bytes.count)
    let count = min(buffer.count, inode.bytes.count - start)
    inode.bytes.withUnsafeBytes { buffer.copyMemory(from: $0.part(from: start, count: count)) }
    meanwhile()
    return count
  }

  func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws(SystemError) {
    meanwhile()
    try begin(.write) { inode.write(bytes.part(from: 0, count: bytes.count * 2 / 3), at: Int(offset)) }
    inode.write(bytes, at: Int(offset))
    if program.failsWriteBack(inode) {
      inode.loseUnflushedData(evicted: true)
      disk.failedWriteBacks.append(inode)
    }
    disk.touch(inode)
    meanwhile()
  }

  func resize(to size: UInt64) throws(SystemError) {
    try begin(.write)
    inode.resize(to: Int(size))
    disk.touch(inode)
  }

  func punchHole(_ range: Range<UInt64>) throws(SystemError) {
    try begin(.write)
    guard disk.punchesHoles else { throw SystemError(EOPNOTSUPP) }
    inode.punchHole(range)
    disk.touch(inode)
  }

  func nextData(from offset: UInt64) throws(SystemError) -> Range<UInt64>? {
    try begin(.look)
    return inode.allocated.ranges.first { $0.upperBound > offset }?.clamped(to: offset..<UInt64.max)
  }

  var freeSpace: UInt64? { nil }

  func writeUncached(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws(SystemError) -> Bool {
    try write(bytes, at: offset)
    return false
  }

  func startWriteBack() {}
  func dropFromCache() {}
  func fetchAnew() {}
  func reserve(_ range: Range<UInt64>) {}

  func lock(byte: UInt64, _ kind: LockKind, wait: Bool) throws(SystemError) -> Bool {
    try begin(.lock)
    let handle = ObjectIdentifier(self)
    let isTaken = disk.locks.contains {
      $0.inode == inode.number && $0.byte == byte && $0.handle != handle && $0.program.isAlive
        && ($0.isExclusive || kind == .exclusive)
    }
    if kind != .none, isTaken {
      if wait { throw SystemError(EDEADLK) }
      return false
    }
    disk.locks.removeAll { $0.byte == byte && $0.handle == handle }
    guard kind != .none else { return true }
    disk.locks.append(
      .init(inode: inode.number, byte: byte, isExclusive: kind == .exclusive, handle: handle, program: program))
    return true
  }

  func open(_ name: BytePath, _ access: Access) throws(SystemError) -> any Handle {
    try begin(.open)
    let found: Inode
    switch (access, self[name]) {
    case (.create, .some): throw SystemError(EEXIST)
    case (.create(let mode), nil), (.updateOrCreate(let mode), nil): found = try make(.file, name, mode: mode)
    case (_, nil): throw SystemError(ENOENT)
    case (.folder, let inode?), (.passage, let inode?):
      guard inode.kind == .folder else { throw SystemError(ENOTDIR) }
      found = inode
    case (_, let inode?):
      let isReading = if case .read = access { true } else { false }
      if inode.kind == .link { throw SystemError(ELOOP) }
      if inode.kind == .folder, !isReading { throw SystemError(EISDIR) }
      if inode.mode & (isReading ? 0o400 : 0o200) == 0 { throw SystemError(EACCES) }
      found = inode
    }
    return SimulatedHandle(found, path: name == "." ? path : path + name.text + "/", on: disk, for: program)
  }

  func status(of name: BytePath, following: Bool) throws(SystemError) -> FileStatus? {
    try begin(.look)
    return self[name]?.status
  }

  func nextNames() throws(SystemError) -> [Name] {
    try begin(.look)
    let names = unlisted ?? inode.listing.map(\.key)[...]
    unlisted = names.dropFirst(7)
    return names.prefix(7).map(Name.init(known:))
  }

  func makeFolder(_ name: BytePath, mode: UInt16) throws(SystemError) -> Bool {
    try begin(.make)
    guard self[name] == nil else { return false }
    _ = try make(.folder, name, mode: mode)
    return true
  }

  func makeLink(_ name: BytePath, to target: BytePath) throws(SystemError) {
    try begin(.make)
    guard self[name] == nil else { throw SystemError(EEXIST) }
    let link = try make(.link, name, mode: 0)
    link.mode = 0o777
    link.write(Array(target.bytes), at: 0)
  }

  func clone(_: any Handle) -> Bool { false }
  func makeNode(_: BytePath, _: SpecialNode) throws(SystemError) { throw .notSupported }

  func readLink(_ name: BytePath) throws(SystemError) -> BytePath {
    try begin(.look)
    return BytePath(try existing(name).bytes)
  }

  func setModified(of name: BytePath, _ time: Timestamp) throws(SystemError) {
    try begin(.setAttributes)
    let inode = try existing(name)
    (inode.modified, inode.changed) = (time, disk.now())
    meanwhile()
  }

  func hardLink(_ name: BytePath, as newName: BytePath, in folder: any Handle) throws(SystemError) {
    try begin(.rename)
    guard let target = folder as? SimulatedHandle else { throw SystemError(EXDEV) }
    guard disk.hasHardLinks, try existing(name).kind != .folder else { throw SystemError(EPERM) }
    guard target[newName] == nil else { throw SystemError(EEXIST) }
    try target.checkWritable()
    disk.change(target.inode, [(newName.text, try existing(name))])
    target.meanwhile()
  }

  func rename(_ name: BytePath, to newName: BytePath, in folder: any Handle, replacing: Bool) throws(SystemError) {
    try begin(.rename)
    guard let target = folder as? SimulatedHandle else { throw SystemError(EXDEV) }
    let moved = try existing(name)
    if let taken = target[newName] {
      guard replacing, taken.kind != .folder else { throw SystemError(replacing ? EISDIR : EEXIST) }
    }
    try target.checkWritable()
    if target.inode === inode {
      disk.change(inode, [(name.text, nil), (newName.text, moved)])
    } else {
      disk.change(inode, [(name.text, nil)])
      disk.change(target.inode, [(newName.text, moved)])
      if moved.kind == .folder { inode.flushesTogether(with: target.inode) }
    }
    program.onRename(target.path + newName.text, moved)
    target.meanwhile()
  }

  func remove(_ name: BytePath, isFolder: Bool) throws(SystemError) {
    try begin(.remove)
    guard let found = self[name] else { return }
    guard (found.kind == .folder) == isFolder else { throw SystemError(isFolder ? ENOTDIR : EISDIR) }
    guard found.names.isEmpty else { throw SystemError(ENOTEMPTY) }
    try checkWritable()
    program.onRemove(path + name.text, found)
    disk.change(inode, [(name.text, nil)])
  }

  private struct OwnMetadata: Metadata {
    let folder: SimulatedHandle
    let name: BytePath

    func attributeNames() throws(SystemError) -> [BytePath] { Array(try inode(for: .look).extendedAttributes.keys) }

    func attribute(_ name: BytePath) throws(SystemError) -> [UInt8] {
      guard let value = try inode(for: .look).extendedAttributes[name] else { throw SystemError(ENODATA) }
      return value
    }

    func setAttribute(_ name: BytePath, to value: [UInt8]?) throws(SystemError) {
      try inode(for: .setAttributes).extendedAttributes[name] = value
    }

    func setOwner(_: UInt32?, group _: UInt32?) throws(SystemError) { throw .notPermitted }
    func setMode(_ mode: UInt16) throws(SystemError) { try inode(for: .setAttributes).mode = mode }

    private func inode(for call: Program.Call) throws(SystemError) -> Inode {
      try folder.begin(call)
      let inode = try folder.existing(name)
      if call == .setAttributes { inode.changed = folder.disk.now() }
      return inode
    }
  }

  private subscript(name: BytePath) -> Inode? { name == "." ? inode : inode.names[name.text] }

  private func existing(_ name: BytePath) throws(SystemError) -> Inode {
    guard let found = self[name] else { throw SystemError(ENOENT) }
    return found
  }

  private func checkWritable() throws(SystemError) {
    guard inode.links > 0 else { throw SystemError(ENOENT) }
    guard inode.mode & 0o200 != 0 else { throw SystemError(EACCES) }
  }

  private func make(_ kind: FileStatus.Kind, _ name: BytePath, mode: UInt16) throws(SystemError) -> Inode {
    try checkWritable()
    let made = disk.make(kind, mode: mode & ~0o022)
    disk.change(inode, [(name.text, made)])
    return made
  }
}

extension BytePath {
  fileprivate var text: String { withCString(String.init(cString:)) }
}
