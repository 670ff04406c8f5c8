import P2PCodec
import P2PSystem
import P2PWire

/// One transfer's share of the private folder where files wait until they are whole and flushed.
///
///     .p2pcp/lock             its bytes are locks: 0 to replace a file, 1 to be here, one for each KEY, 2^57 to wait
///     .p2pcp/KEY.part         a large file; KEY is the XXH3-128 of its path
///     .p2pcp/KEY.manifest     what of it is safe
///     .p2pcp/KEY.N.scraps/    one transfer's small files, links and pipes, worthless once it has ended; KEY is random
///
/// The locks die with the process, and all of them together cost one descriptor. The last to leave removes the folder.
package final class Stage: Sendable {

  /// Names a partial file or a transfer's temporary folders, and the byte that locks them.
  struct Key: Hashable {
    let text: String

    private static let hexDigits = Set("0123456789abcdefABCDEF".utf8)

    init(_ bytes: [UInt8]) { text = bytes.hex }
    init(_ path: BytePath) { self.init(Checksum(of: Array(path.bytes)).bytes) }

    init?(of name: Name) {
      // Each transfer reads every name in the stage, so this does without `Character`s.
      let digits = name.bytes.prefix { $0 != .dot }
      guard digits.count == 32, digits.allSatisfy(Self.hexDigits.contains) else { return nil }
      text = String(decoding: digits, as: UTF8.self).lowercased()
    }

    var byte: UInt64 { UInt64(text.prefix(14), radix: 16)! + 2 }
    var part: BytePath { BytePath(text + ".part") }
    var manifest: BytePath { BytePath(text + ".manifest") }
  }

  private struct OpenFile { weak var file: StagedFile? }

  let folder: any Handle
  let traits: VolumeTraits
  /// The permission bits that a new file really gets, after the umask or a default ACL.
  let creatableMode: UInt16
  /// The partial files that were there when this transfer came.
  let inherited: Set<Key>
  let times: Times
  let flushes: Bool
  /// As in `RoomCheck`.
  let soonFree = Locked<UInt64>(0)
  /// The files that keep their handles until they are flushed.
  private let openFiles = Locked<[ObjectIdentifier: OpenFile]>([:])
  private let isSwept = Locked(false)
  /// The partial files that this transfer is waiting for: how each looked last, and when it was seen to change.
  private let awaited = Locked<[Key: (status: FileStatus?, changed: Instant?)]>([:])
  private let top: any Handle
  /// Nil once the transfer has left.
  private let locks: Locked<(any Handle)?>
  /// Locks of one descriptor never exclude each other, so this transfer's own are also noted here.
  private let held = Locked<Set<Key>>([])
  /// Several, because threads that create files in one folder wait for each other.
  private let temporaryFolders: [any Handle]
  private let ownKey: Key
  private let nextTemporary = Locked(1)

  private static let (replacingByte, presenceByte): (UInt64, UInt64) = (0, 1)
  /// Past the bytes of all keys.
  private static let waitingByte: UInt64 = 1 << 57

  init(in top: any Handle, temporaryFolders count: Int = 4, times: Times? = nil, flushes: Bool = true) throws {
    let (folder, locks) = try Self.enter(top)
    (self.top, self.folder, self.locks, traits) = (top, folder, Locked(locks), try top.traits())
    (self.times, self.flushes) = (times ?? Times(traits: traits, wereRefused: Locked(false)), flushes)
    if traits.isNative, case let mode = try folder.status().mode, mode & 0o077 != 0 {
      try folder.setMode(mode & 0o2000 | 0o700)
    }
    let key = Key(Machine.randomBytes(16))
    try locks.lock(byte: key.byte, .exclusive, wait: false)
    temporaryFolders = try (0..<count).map { index in
      let name = BytePath("\(key.text).\(index).scraps")
      try folder.makeFolder(name, mode: 0o777)
      return try folder.open(name, .folder(following: false))
    }
    creatableMode = try temporaryFolders.first?.status().mode ?? 0
    ownKey = key
    inherited = Set(try folder.namesByKey().filter { !$0.value.allSatisfy(\.isTemporaryFolder) }.keys)
  }

  private static func enter(_ top: any Handle) throws -> (folder: any Handle, locks: any Handle) {
    // Whoever is leaving may remove the folder between any two of these calls.
    for _ in 0..<100 {
      try top.makeFolder(Name.stage.path, mode: 0o700)
      do {
        let folder = try top.open(Name.stage.path, .folder(following: false))
        let locks = try folder.open("lock", .updateOrCreate(mode: 0o600))
        try locks.lock(byte: presenceByte, .shared, wait: true)
        if try folder.status(of: "lock")?.identity == locks.status().identity { return (folder, locks) }
      } catch {
        guard error == .notFound else { throw error }
      }
    }
    throw SystemError.notFound
  }

  /// Removes this transfer's temporary files, and the stage too unless it holds partial files or another transfer.
  /// `noteProgress` only hears of the progress.
  func leave(sweeping: Bool = true, _ noteProgress: () throws -> Void = {}) throws {
    for open in openFiles.value.values { _ = open.file?.takeHandle() }
    for key in held.value {
      trimPart(key)
      release(key)
    }
    if sweeping { try sweep(alsoOwn: true) { try? noteProgress() } }
    guard try closeLocks() else { return }
    // NFS and FUSE keep a removed file under a hidden name until a moment after it is closed.
    for _ in 0..<(traits.isNative ? 1 : 10) {
      guard (try? top.remove(Name.stage.path, isFolder: true)) == nil, !traits.isNative, try folder.namesByKey().isEmpty
      else { return }
      Machine.sleep(.milliseconds(10))
    }
  }

  /// Returns whether this transfer was the last one here.
  private func closeLocks() throws -> Bool {
    defer { locks.value = nil }
    try lock(Self.presenceByte, .none)
    guard try lock(Self.presenceByte, .exclusive) else { return false }
    // On a full disk it could not be made again, and without it nothing can be discarded.
    if try folder.namesByKey().isEmpty { try folder.remove("lock") }
    return true
  }

  @discardableResult
  private func lock(_ byte: UInt64, _ kind: LockKind, wait: Bool = false) throws -> Bool {
    guard let file = locks.value else { throw SystemError.badDescriptor }
    return try file.lock(byte: byte, kind, wait: wait)
  }

  /// Frees what transfers that have died hold in vain, to make room before the first write.
  func sweepOnce(_ noteProgress: () throws -> Void) throws {
    guard isSwept.withLock({ $0.turnOn() }) else { return }
    try sweep(alsoOwn: false, noteProgress)
    for key in inherited where (try? folder.status(of: key.part))?.hasRoomAhead == true {
      guard try claim(key) else { continue }
      trimPart(key)
      release(key)
      try noteProgress()
    }
  }

  private func sweep(alsoOwn: Bool, _ noteProgress: () throws -> Void) throws {
    try folder.forEachName { name in
      guard let key = Key(of: name), name.isTemporaryFolder, try key == ownKey ? alsoOwn : claim(key) else { return }
      defer { if key != ownKey { release(key) } }
      guard let temporaryFolder = try? folder.open(name.path, .folder(following: false)) else { return }
      try temporaryFolder.forEachName { temporaryFile in
        try temporaryFolder.remove(temporaryFile.path)
        try noteProgress()
      }
      try folder.remove(name.path, isFolder: true)
    }
  }

  /// Returns false if somebody is at work on it.
  func claim(_ key: Key) throws -> Bool {
    guard !held.withLock({ $0.contains(key) }), try lock(key.byte, .exclusive) else { return false }
    awaited.withLock { $0[key] = nil }
    return held.withLock { $0.insert(key).inserted }
  }

  /// When the holder of a key was last seen to write. Nil if no two calls have seen a difference.
  func lastProgress(on key: Key) -> Instant? {
    // To open it makes a network volume ask its server.
    let status = try? folder.open(key.part, .read(following: false)).status()
    return awaited.withLock { awaited in
      let changed = awaited[key].flatMap { $0.status == status ? $0.changed : .now }
      awaited[key] = (status, changed)
      return changed
    }
  }

  func release(_ key: Key) {
    _ = try? lock(key.byte, .none)
    held.withLock { $0.remove(key) }
  }

  /// Returns whether the file may keep its handle.
  func admitOpenFile(_ file: StagedFile) -> Bool {
    openFiles.withLock { files in
      guard flushes, files.count < Flush.few else { return false }
      files[ObjectIdentifier(file)] = OpenFile(file: file)
      return true
    }
  }

  func forgetOpenFile(_ file: ObjectIdentifier) { openFiles.withLock { $0[file] = nil } }

  /// Lets the holders of locks, in any process, see that somebody waits for one.
  func announceWaiting() { _ = try? lock(Self.waitingByte, .shared) }

  var hasWaitingWriter: Bool {
    defer { _ = try? lock(Self.waitingByte, .none) }
    return (try? lock(Self.waitingByte, .exclusive)) == false
  }

  /// So that a power cut cannot take the stage, or a name in it, from under a flushed file.
  func flushNames() throws {
    try folder.flush()
    try top.flush()
  }

  /// Keeps other transfers from slipping between the look at a file and its replacement.
  func whileReplacing<Result>(_ body: () throws -> Result) throws -> Result {
    try lock(Self.replacingByte, .exclusive, wait: true)
    defer { _ = try? lock(Self.replacingByte, .none) }
    return try body()
  }

  /// A name for something that is not worth resuming. Nothing is made yet.
  package func temporaryFile(isReused: Bool = false) -> StagedFile {
    let number = nextTemporary.withLock { $0.takeNext() }
    let folder = temporaryFolders[number / 256 % temporaryFolders.count]
    // ext4 searches a block of a folder name by name, so it should hold few. Linux keeps up to 31 bytes inline.
    let digits = Array(String(number).utf8)
    let name = BytePath(digits + repeatElement(.dash, count: 31 - digits.count))
    return StagedFile(name, in: folder, of: self, isReused: isReused)
  }
}

extension Name {
  fileprivate var isTemporaryFolder: Bool { bytes.suffix(7).elementsEqual(".scraps".utf8) }
}
