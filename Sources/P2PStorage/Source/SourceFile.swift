import P2PCodec
import P2PSystem
import P2PWire

/// One version of a regular file. It is opened for each reading and checked after it, so it holds no descriptor.
package final class SourceFile: Sendable {
  package enum ReadFailure: Error {
    case changed
    case vanished
    case unreadable(SystemError)
    /// Its size is wrong, and it is too long for a `BufferedFile`.
    case unmeasurable
  }

  package let status: FileStatus
  let folder: FolderNode
  let path: BytePath
  /// Guarded by the lock of `tail`, without which no growth is found.
  private nonisolated(unsafe) var hasGrown = false
  /// A checksum of this version's last bytes, once known. A file that still has them, and more, may have only grown.
  private let tail: Locked<Checksum?>?
  private let buffered: BufferedFile?
  /// The digest of a reading that ended when the file had just this length. If a later reading agrees, these bytes were
  /// all of the file at that moment, however it has grown since. Nothing less shows that a growing file was never
  /// edited ahead of the reading.
  private let proof: Digest?

  /// A write within one tick of the kernel's clock may leave the times as they were.
  private static let clockTick = Duration.milliseconds(10)

  private init(
    _ path: BytePath, in folder: FolderNode, status: FileStatus, tail: Checksum?, buffered: BufferedFile? = nil,
    proof: Digest? = nil
  ) {
    (self.path, self.folder, self.proof) = (path, folder, proof)
    self.status = buffered?.fileStatus ?? status
    self.buffered = buffered
    self.tail = tail != nil || status.size > Limits.chunkSizes.lowerBound ? Locked(tail) : nil
  }

  /// A file that a walk has come upon. One that seems to hold nothing is looked into, since nobody will ask for its
  /// bytes. A wrong size of any other file shows when it is read.
  convenience init(_ path: BytePath, in folder: FolderNode, status: FileStatus, through folders: FolderCache) throws {
    var buffered: BufferedFile?
    if status.size == 0 || status.isSparse && status.size <= Limits.chunkSizes.lowerBound {
      let parent = try folders.open(folder)
      do {
        buffered = try BufferedFile(ifMisreported: parent.open(path, .read(following: folders.followsLinks)))
      } catch let error as SystemError where error == .accessDenied {
        // An empty file on an ordinary disk, such as another user's lock, is known to be empty without being read.
        guard try parent.open(path.folder, .passage).traits().isNative else { throw error }
      }
    }
    self.init(path, in: folder, status: status, tail: nil, buffered: buffered)
  }

  /// Whether the file has grown since the walk came upon it.
  package var grew: Bool { proof != nil || tail?.withLock { _ in hasGrown } == true }
  /// A `BufferedFile` is no version of anything on a disk, so it has no status here.
  package var name: SourceName { SourceName(path, in: folder, status: buffered == nil ? status : nil) }

  var info: FileInfo {
    var info = FileInfo(attributes: Attributes(status), size: status.size, version: nil, isSparse: status.isSparse)
    if info.isLarge { info.version = status.versionKey }
    return info
  }

  /// Runs `body` on the open file, then makes sure that what it read belongs to this version.
  ///
  /// Returns false if the file has grown meanwhile. What was read is then right only if it has the `digest`.
  @discardableResult
  package func read(through folders: FolderCache, _ body: (any ReadableFile) throws -> Void) throws -> Bool {
    if let buffered {
      try body(buffered)
      return true
    }
    return try opened(through: folders) { file in
      let age = Timestamp.now - status.changed
      if age > .zero - Self.clockTick { Machine.sleep(Self.clockTick - age) }
      try body(file)
      let knownTail = tail?.value
      let newTail = tail != nil && knownTail == nil ? try Self.tail(of: file, size: status.size) : nil
      let hasNoMore = try knownTail != nil || file.isEmpty(from: status.size)
      var now = try file.status()
      func isUnchanged(_ now: FileStatus) -> Bool {
        folders.ownRemovals?.isUnchanged(now, since: status) ?? now.isSameVersion(as: status)
      }
      if knownTail != nil, now.size == status.size, !isUnchanged(now) {
        // An append moves the times first, and the size a moment later.
        Machine.sleep(Self.clockTick)
        now = try file.status()
      }
      if isUnchanged(now) {
        guard hasNoMore else { throw ReadFailure.changed }
        if let newTail { tail?.value = newTail }
        return true
      }
      guard now.identity == status.identity, now.size > status.size, let knownTail,
        try Self.tail(of: file, size: status.size) == knownTail
      else { throw ReadFailure.changed }
      tail?.withLock { _ in hasGrown = true }
      return false
    }
  }

  /// As that of a `Handle`. The reading tells of any failure.
  package func fetchAnew(through folders: FolderCache) { try? opened(through: folders) { $0.fetchAnew() } }

  /// Of bytes that have really been the whole file at some moment. Throws if a file that grows is not `proven`.
  package func digest(through folders: FolderCache, buffer: Buffer, noteProgress: @escaping () throws -> Void) throws
    -> Digest
  {
    // This saves the long reading of a file that grows.
    guard try tail == nil || read(through: folders, { _ in }) || proof != nil else { throw ReadFailure.changed }
    var digest: Digest?
    let isUntouched = try read(through: folders) {
      digest = try FileScanner(of: $0, buffer: buffer, noteProgress: noteProgress).digest(size: status.size)
    }
    guard let digest, isUntouched || digest == proof else { throw ReadFailure.changed }
    return digest
  }

  /// The version that a file which grows has at the end of one more reading.
  package func proven(through folders: FolderCache, buffer: Buffer, noteProgress: @escaping () throws -> Void) throws
    -> SourceFile
  {
    guard buffered == nil else { return self }
    return try opened(through: folders) { file in
      let (digest, size) = try FileScanner(of: file, buffer: buffer, noteProgress: noteProgress).digestToEnd()
      var now = try file.status()
      guard now.identity == status.identity else { throw ReadFailure.changed }
      now.size = size
      return SourceFile(path, in: folder, status: now, tail: try Self.tail(of: file, size: size), proof: digest)
    }
  }

  /// Takes over what another walk's reading of this version has shown, so that growth is told from change here too.
  package func learn(from other: SourceFile) {
    if let known = other.tail?.value { tail?.withLock { $0 = $0 ?? known } }
  }

  /// For a reader who has been told the length, and so can get no second attempt: a file that has been written to
  /// lately may be a log, and is `proven` ahead.
  package func currentForOneReading(through folders: FolderCache, noteProgress: @escaping () throws -> Void) throws
    -> SourceFile
  {
    let file = try current(through: folders)
    guard Timestamp.now - file.status.modified < .seconds(60) else { return file }
    return try file.proven(through: folders, buffer: Buffer(size: 1 << 20), noteProgress: noteProgress)
  }

  /// The version that has the name now.
  package func current(through folders: FolderCache) throws -> SourceFile {
    try opened(through: folders) { file in
      let status = try file.status()
      guard status.kind == .file, !folders.hides(nil, status) else { throw ReadFailure.vanished }
      let buffered = try BufferedFile(ifMisreported: file)
      let tail = buffered == nil ? try? Self.tail(of: file, size: status.size) : nil
      return SourceFile(path, in: folder, status: status, tail: tail, buffered: buffered)
    }
  }

  private func opened<Result>(through folders: FolderCache, _ body: (any Handle) throws -> Result) throws -> Result {
    do {
      return try body(folders.open(folder).open(path, .read(following: folders.followsLinks)))
    } catch let error as SystemError {
      throw [.notFound, .notAFolder].contains(error) ? ReadFailure.vanished : ReadFailure.unreadable(error)
    } catch is FileScanner.Truncated {
      throw ReadFailure.changed
    }
  }

  private static func tail(of file: any Handle, size: UInt64) throws -> Checksum {
    let count = min(size, 4096)
    return try withUnsafeTemporaryAllocation(byteCount: Int(count), alignment: 8) { bytes in
      let bytes = bytes.part(from: 0, count: Int(count))
      try file.fill(bytes, from: size - count)
      return Checksum(of: bytes.readOnly)
    }
  }
}

extension Outcome {
  static let vanished = Outcome.skipped("it vanished at the sender")
  package static let postponed = Outcome.skipped("it is being written, and will be sent later")

  package var isLeftToLaterRound: Bool { self == .vanished || self == .postponed }
}

extension SourceFile.ReadFailure {
  static let unmeasurableCause =
    "it reports a wrong size, and only \(BufferedFile.budget >> 20) MiB of such files fit at a time; pipe it to `send -`"

  /// How the entry ends if there is no further attempt. Throws for a cause that would strike the other entries too.
  var outcome: Outcome {
    get throws {
      switch self {
      case .unreadable(let error) where error.isShortage:
        throw Fault(.limit, "the sender cannot open its files: \(error)")
      case .changed: .failed("it changed at the sender each of the \(Limits.attempts) times that it was read")
      case .vanished: .vanished
      case .unreadable(let error): .failed("the sender cannot read it: \(error)")
      case .unmeasurable: .failed("the sender cannot read it: \(Self.unmeasurableCause)")
      }
    }
  }
}
