import P2PSystem
import P2PWire

/// A file that is being written out of sight.
///
/// A failed write-back is sure to be reported only to a handle that was open at the time. So a few files keep their
/// handle until they are flushed. The others are opened for each write, so that any number can be under way: they
/// rely on a flush of the volume where that is reliable, and elsewhere are flushed before each close.
package final class StagedFile: @unchecked Sendable {
  private struct State {
    /// The file is made only once: to make it again after somebody removed it would leave holes.
    var isMade: Bool
    var mayHaveHoles: Bool
    /// The file is shorter than this only if another program has cut it.
    var length: UInt64 = 0
    var kept: (any Handle)?
    var needsVolumeFlush = false
    var isFinished = false
    var roomCheck: RoomCheck?
    var bulk = BulkWriter()
  }

  let path: BytePath
  let folder: any Handle
  let stage: Stage
  /// An earlier run has written to it, so its holes may hold anything.
  let isReused: Bool
  private let state: Locked<State>

  private static var wasCut: EntryFailure {
    EntryFailure("another program truncated its unfinished copy at the receiver")
  }

  init(_ path: BytePath, in folder: any Handle, of stage: Stage, isReused: Bool = false) {
    (self.path, self.folder, self.stage, self.isReused) = (path, folder, stage, isReused)
    state = Locked(State(isMade: isReused, mayHaveHoles: isReused))
  }

  deinit { _ = takeHandle() }

  /// The permissions that a file gets from a program with no wishes of its own.
  package var defaultMode: UInt16 { stage.creatableMode & 0o666 }
  package var place: (folder: any Handle, path: BytePath) { (folder, path) }

  /// Makes the finished file in one go: the way of every small file.
  package func create(
    _ bytes: UnsafeRawBufferPointer, _ attributes: Attributes, _ archiveMetadata: ArchiveMetadata? = nil
  ) throws {
    try change(creatingWith: attributes.mode, isLast: true) { file in
      try file.write(bytes, at: 0)
      if archiveMetadata != nil || attributes.mode & ~(stage.creatableMode & 0o777) != 0 {
        try file.setMode(attributes.mode, after: archiveMetadata, on: stage.traits)
      }
      try stage.times.set { try file.setModified(attributes.modified) }
    }
  }

  package func createLink(to target: BytePath, modified: Timestamp, _ archiveMetadata: ArchiveMetadata? = nil) throws {
    try folder.makeLink(path, to: target)
    guard stage.traits.mayFollowLinks else {
      return try finishUnopened(Attributes(mode: 0o777, modified: modified), archiveMetadata)
    }
    // Whatever was set might be set on its target.
    state.withLock { $0.needsVolumeFlush = true }
  }

  package func create(_ node: SpecialNode, _ attributes: Attributes, _ archiveMetadata: ArchiveMetadata?) throws {
    try folder.makeNode(path, node)
    try finishUnopened(attributes, archiveMetadata)
  }

  /// Makes this a further name of a file that has been flushed. Returns false if that name now has another file.
  package func createHardLink(to original: BytePath, in home: any Handle, _ identity: FileIdentity) throws -> Bool {
    try home.hardLink(original, as: path, in: folder)
    return try folder.status(of: path)?.identity == identity
  }

  /// Gives this the contents of another file, and shares its blocks where the volume can.
  package func copy(_ source: any Handle, size: UInt64, buffer: Buffer, noteProgress: @escaping () throws -> Void)
    throws
  {
    guard try !clone(source) else { return }
    state.withLock { $0.mayHaveHoles = true }
    if try !source.status().isSparse { expect(size: size) }
    try FileScanner(of: source, buffer: buffer, noteProgress: noteProgress).readData(in: 0..<size, grain: 4096) {
      try write($1, at: $0)
    }
  }

  /// Returns false where the volume cannot share the other file's blocks.
  package func clone(_ source: any Handle) throws -> Bool {
    var isCloned = false
    try change { isCloned = $0.clone(source) }
    if isCloned { state.withLock { $0.mayHaveHoles = true } }
    return isCloned
  }

  /// For what cannot be opened, and so is flushed only with its volume.
  private func finishUnopened(_ attributes: Attributes, _ archiveMetadata: ArchiveMetadata?) throws {
    if let archiveMetadata, let status = try folder.status(of: path) {
      let metadata = folder.metadata(of: path)
      let mode = try archiveMetadata.apply(to: metadata, status, mode: attributes.mode)
      if status.kind != .link { try metadata.setMode(mode) }
    }
    try stage.times.set { try folder.setModified(of: path, attributes.modified) }
    state.withLock { $0.needsVolumeFlush = true }
  }

  /// For a file without holes: makes the first write fail unless it has room. It has `held` of that already, and
  /// publishing it will free `replaced`.
  package func expect(size: UInt64, held: UInt64 = 0, replacing replaced: UInt64 = 0) {
    guard size > Limits.largeFile else { return }
    let check = RoomCheck(need: size - min(size, held), replacing: replaced, soonFree: stage.soonFree)
    state.withLock { ($0.roomCheck, $0.bulk.unreserved) = (check, 0..<(held == 0 ? size : 0)) }
  }

  package func checkRoom() throws { try state.withLock { $0.roomCheck }?.run(in: folder) }

  package func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws {
    let range = offset..<offset + UInt64(bytes.count)
    try checkRoom()
    try change { file in
      try checkLength(of: file)
      try state.withLock { $0.bulk.step(for: range, in: file) }.write(bytes, at: offset, to: file)
      noteLength(range.upperBound)
    }
  }

  /// With `keepingHoles`, pages of zeros are left out.
  package func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64, keepingHoles: Bool) throws {
    guard keepingHoles, !isReused else { return try write(bytes, at: offset) }
    state.withLock { $0.mayHaveHoles = true }
    try change { file in
      try checkLength(of: file)
      let page = 4096
      var (start, end) = (0, 0)
      func writeRun() throws {
        try file.write(bytes.part(from: start, count: end - start), at: offset + UInt64(start))
        if end > start { noteLength(offset + UInt64(end)) }
      }
      while end < bytes.count {
        let next = min(bytes.count, end + page - (Int(offset) + end) % page)
        if bytes.part(from: end, count: next - end).isAllZero {
          try writeRun()
          start = next
        }
        end = next
      }
      try writeRun()
    }
  }

  package func writeHole(_ range: Range<UInt64>) throws {
    guard isReused else { return state.withLock { $0.mayHaveHoles = true } }
    try change { file in
      guard (try? file.punchHole(range)) == nil else { return }
      let zeros = Buffer(size: 1 << 20)
      let end = min(range.upperBound, try file.status().size)
      for offset in stride(from: range.lowerBound, to: end, by: zeros.bytes.count) {
        try file.write(zeros.prefix(min(zeros.bytes.count, Int(end - offset))).readOnly, at: offset)
      }
    }
  }

  /// After the last `write`.
  package func finish(size: UInt64, _ attributes: Attributes, _ archiveMetadata: ArchiveMetadata? = nil) throws {
    try change(isLast: true) { file in
      let (length, mayHaveHoles) = state.withLock { ($0.length, $0.mayHaveHoles) }
      let status = try status(of: file, atLeast: min(length, size))
      // A cut just before a write shows only as a hole. Other volumes may make holes of zeros by themselves.
      if status.isSparse, !mayHaveHoles, stage.traits.hasReliableVolumeFlush, try file.nextData(from: 0) != 0..<size {
        throw Self.wasCut
      }
      if status.size != size { try file.resize(to: size) }
      // A rerun could not open it again under such a mode, so the long part of the flush comes first.
      if attributes.mode & 0o600 != 0o600, size > Limits.largeFile { try Flush.failingTheTransfer { try file.flush() } }
      try file.setMode(attributes.mode, after: archiveMetadata, on: stage.traits)
      try stage.times.set { try file.setModified(attributes.modified) }
    }
  }

  /// For a file that has been made, to check its contents or to correct its size.
  package func open() throws -> any Handle {
    if !state.withLock(\.isMade) { try change { _ in } }
    let file = try folder.open(path, .update)
    // What is proven of an earlier run's bytes holds only for as long as they stay.
    if isReused { noteLength(try file.status().size) }
    return file
  }

  package func openToRead() throws(SystemError) -> any Handle { try folder.open(path, .read(following: false)) }

  package func remove() { try? folder.remove(path) }

  /// Returns false if the name is taken.
  func move(toFree name: Name, in target: any Handle) throws -> Bool {
    do {
      try folder.rename(path, to: name.path, in: target, replacing: false)
      return true
    } catch {
      guard error == .exists else { throw error }
      return false
    }
  }

  /// Covers all that has been written, unless `takeNeedForVolumeFlush` says otherwise.
  func flush() throws { try state.withLock { $0.kept }?.flushOrFail() }

  /// Whether something has been written since the last call that only a flush of the volume can vouch for.
  func takeNeedForVolumeFlush() -> Bool { state.withLock { exchange(&$0.needsVolumeFlush, with: false) } }

  /// After the flush. Returns whether there was a handle to close.
  func closeIfFinished() throws -> Bool {
    guard state.withLock({ $0.isFinished }), let file = takeHandle() else { return false }
    if state.withLock({ $0.bulk.hasWrittenMuch }) { file.dropFromCache() }
    try file.close()
    return true
  }

  func takeHandle() -> (any Handle)? {
    guard let handle = state.withLock({ $0.kept.take() }) else { return nil }
    stage.forgetOpenFile(ObjectIdentifier(self))
    return handle
  }

  /// The one way to write to the file: no failure of what `body` does can go unseen.
  private func change(creatingWith mode: UInt16 = 0o600, isLast: Bool = false, _ body: (any Handle) throws -> Void)
    throws
  {
    let (file, isKept) = try state.withLock { state -> (any Handle, Bool) in
      if let kept = state.kept { return (kept, true) }
      let file = try folder.open(path, state.isMade ? .update : .create(mode: mode))
      state.isMade = true
      if file.isCheapToKeep, stage.admitOpenFile(self) { state.kept = file }
      return (file, state.kept != nil)
    }
    try body(file)
    let isReliable = stage.traits.hasReliableVolumeFlush
    if !isKept {
      try Flush.failingTheTransfer {
        if stage.flushes, !isReliable { try file.flushOrFail() }
        try file.close()
      }
    }
    state.withLock { state in
      if !isKept, isReliable { state.needsVolumeFlush = true }
      if isLast { state.isFinished = true }
    }
  }

  private func noteLength(_ length: UInt64) { state.withLock { $0.length = max($0.length, length) } }

  /// Before each write, which would hide a cut by making the file long again.
  private func checkLength(of file: any Handle) throws {
    if case let length = state.withLock({ $0.length }), length > 0 { _ = try status(of: file, atLeast: length) }
  }

  /// Goes by the name, since what has the name is what will be published.
  private func status(of file: any Handle, atLeast length: UInt64) throws -> FileStatus {
    for isFlushed in [false, true] {
      guard let status = try folder.status(of: path) else { throw SystemError.notFound }
      if status.size >= length { return status }
      // On a network volume the missing writes may still be under way, or have failed.
      if !isFlushed { try Flush.failingTheTransfer { try file.flush() } }
    }
    throw Self.wasCut
  }
}

extension Handle {
  /// Volumes such as exFAT have no modes, and say so with an error.
  func setMode(_ mode: UInt16, after archiveMetadata: ArchiveMetadata? = nil, on traits: VolumeTraits) throws {
    let mode = try archiveMetadata?.apply(to: metadata, status(), mode: mode) ?? mode
    do { try setMode(mode) } catch {
      guard traits.lacksFeature(error) else { throw error }
    }
  }
}

extension VolumeTraits {
  /// Whether a failure to set a mode or a time is the volume's way of saying that it allows none.
  func lacksFeature(_ error: SystemError) -> Bool {
    !isNative && [.notPermitted, .accessDenied, .notImplemented, .notSupported].contains(error)
  }
}
