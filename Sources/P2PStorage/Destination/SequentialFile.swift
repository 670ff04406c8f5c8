import P2PCodec
import P2PSystem
import P2PWire

/// One file whose bytes come in order, as from a pipe or a browser, under the same rules and in the same order of
/// flushes as any other file. One thread at a time.
package final class SequentialFile {
  package struct Plan: Sendable {
    let folder: [Name]
    let name: Name
    package let size: UInt64?
    let modified: Timestamp?
    /// Present if the source can start again at any offset. Only then is an unfinished file worth keeping.
    package let version: Checksum?
    /// A file that has the same size and time is not taken for the same.
    package var comparesContents = false
    /// A file that may have the same contents is a conflict only once all bytes have come and differ.
    package var defersConflict = false
    /// A file that is newer stays. What has no time of its own counts as made just now.
    package var keepsNewer = false

    /// `names` is the whole way from the receiver's folder.
    package init(_ names: [Name], size: UInt64?, modified: Timestamp?, version: Checksum?) {
      (folder, name) = (names.dropLast(), names[names.count - 1])
      (self.size, self.modified, self.version) = (size, modified, version)
    }

    package var path: BytePath { BytePath(folder + [name]) }

    fileprivate func isMet(by existing: FileStatus?) -> Bool {
      existing?.kind == .file && existing?.size == size && existing?.modified == modified && !comparesContents
    }

    fileprivate func mayEqual(_ existing: FileStatus?) -> Bool {
      defersConflict && existing?.kind == .file && (size == nil || existing?.size == size)
    }
  }

  /// Where the next byte goes.
  package private(set) var offset: UInt64 = 0
  /// What an earlier run had brought.
  package private(set) var resumedBytes: UInt64 = 0
  private let plan: Plan
  private let destination: Destination
  private let folder: TargetFolder
  private let existing: FileStatus?
  /// Nil in a dry run.
  private var file: StagedFile?
  /// Nil once it is closed.
  private var partial: PartialFile?
  /// What has been written since the last checkpoint.
  private var records: [Manifest.Record] = []
  private var lastCheckpoint = Instant.now

  /// Nil if the file is there already; it has then been flushed. `whileWaiting` is called while its name is locked.
  package init?(
    _ plan: Plan, in destination: Destination, whileWaiting: () -> Void = {}, noteProgress: @escaping () throws -> Void
  ) throws {
    (self.plan, self.destination) = (plan, destination)
    folder = try destination.folder(of: plan)
    existing = try destination.inspect(plan.name, in: folder)
    if plan.keepsNewer, let existing, existing.kind == .file, existing.modified > plan.modified ?? .now {
      throw EntryFailure(outcome: .newerAtReceiver)
    }
    if plan.isMet(by: existing) {
      try flushExisting(noteProgress)
      return nil
    }
    if !plan.mayEqual(existing) { try destination.checkReplaceable(existing) }
    guard !destination.rules.isDryRun else { return }

    partial = try claimPartial(whileWaiting, noteProgress)
    partial?.outdated?.remove()
    file = try partial?.file ?? destination.stage(for: folder, noteProgress: noteProgress).temporaryFile()
    var proven: UInt64 = 0
    try partial?.forEachProvenRange(
      buffer: Buffer(size: Limits.chunkSizes.upperBound), noteProgress: noteProgress, wanted: { $0.contains(proven) },
      { proven = $0.upperBound })
    (offset, resumedBytes, lastCheckpoint) = (proven, proven, .now)
  }

  /// At most a chunk at a time.
  package func append(_ bytes: UnsafeRawBufferPointer) throws {
    let range = offset..<offset + UInt64(bytes.count)
    try file?.write(bytes, at: offset)
    if partial != nil { records.append(Manifest.Record(range: range, checksum: Checksum(of: bytes))) }
    offset = range.upperBound
  }

  /// For bytes before `offset` that come again. If the file has others there, `offset` goes back to `start`.
  package func rewind(to start: UInt64, unlessHolding bytes: UnsafeRawBufferPointer) throws {
    guard let file else { return }
    let scanner = FileScanner(of: try file.open(), buffer: Buffer(size: bytes.count), noteProgress: {})
    let kept = try withExtendedLifetime(scanner) { try Checksum(of: scanner.read(start..<start + UInt64(bytes.count))) }
    if kept != Checksum(of: bytes) { (offset, resumedBytes) = (start, min(resumedBytes, start)) }
  }

  package var checkpointDue: Instant { records.isEmpty ? .never : lastCheckpoint + DurableWrite.checkpointInterval }

  package func checkpointIfDue() throws { if Instant.now >= checkpointDue { try checkpoint() } }

  /// Makes what has been written outlast a crash. `isLast` is as for `PartialFile.record`.
  package func checkpoint(isLast: Bool = false) throws {
    guard let partial, !records.isEmpty else { return }
    let write = DurableWrite(to: destination)
    write.add(exchange(&records, with: []), of: partial, for: folder)
    lastCheckpoint = .now
    try write.commit(isLast: isLast) {}
  }

  /// Gives the file its name. Only once this has returned may it be acknowledged.
  package func publish(_ noteProgress: @escaping () throws -> Void) throws -> Outcome {
    guard let file else { return .transferred }
    records = []
    let replaced = existing?.kind == .file && destination.rules.onConflict != .rename ? existing : nil
    // A command that could not even start leaves its pipe empty, and says nothing else.
    if plan.size == nil, offset == 0, replaced?.size ?? 0 > 0, destination.rules.onConflict != .skip {
      throw EntryFailure("nothing came through the pipe, so the file that has contents is not replaced")
    }
    let attributes = Attributes(
      mode: replaced.map { $0.mode & 0o777 } ?? file.defaultMode, modified: plan.modified ?? .now)
    try file.finish(size: offset, attributes.with(mode: destination.rules.modes?.files))
    if try yieldsToExisting(file, noteProgress) { return .unchanged }
    var outcome = Outcome.transferred
    let write = DurableWrite(to: destination)
    let isSame =
      existing != nil && destination.hasSameContents(file, as: plan.name, in: folder, noteProgress: noteProgress)
    try noteProgress()
    if let existing {
      try write.prepare(
        file, toReplace: existing, named: plan.name, in: folder, isSame: isSame, hasOwnAccess: replaced == nil,
        noteProgress)
    }
    write.add(namesIn: folder)
    write.add(file, for: folder)
    try write.commit(noteProgress) {
      try noteProgress()
      destination.forgetOpenFolders()
      outcome = try write.publish(
        file, of: partial.take(), as: plan.name, in: folder, over: existing, isSame: isSame, noteProgress: noteProgress)
      try destination.dropPartial(of: plan.name, in: folder)
    }
    return outcome
  }

  /// For a file that will not be finished now. What is kept gets a last checkpoint.
  package func close(keeping: Bool) {
    if keeping { try? checkpoint(isLast: true) }
    partial.take()?.close(keeping: keeping)
  }

  /// Whether an equal file has the name, and stays. Throws the conflict that `defersConflict` has put off.
  private func yieldsToExisting(_ file: StagedFile, _ noteProgress: @escaping () throws -> Void) throws -> Bool {
    let mustStay = destination.rules.onConflict == .skip
    guard plan.mayEqual(existing), mustStay || existing?.modified == plan.modified else { return false }
    let isSame = destination.hasSameContents(file, as: plan.name, in: folder, noteProgress: noteProgress)
    try noteProgress()
    guard isSame || mustStay else { return false }
    close(keeping: false)
    guard isSame else { throw EntryFailure(outcome: .conflict) }
    try flushExisting(noteProgress)
    return true
  }

  private func flushExisting(_ noteProgress: @escaping () throws -> Void) throws {
    let write = DurableWrite(to: destination)
    write.add(namesIn: folder)
    write.add(existing: plan.name, in: folder)
    try write.commit(noteProgress) {}
  }

  private func claimPartial(_ whileWaiting: () -> Void, _ noteProgress: () throws -> Void) throws -> PartialFile? {
    guard let version = plan.version, let size = plan.size else { return nil }
    let start = Instant.now
    while true {
      let partial = try destination.claimPartial(
        of: plan.name, in: folder, size: size, version: version, waited: .now - start, noteProgress: noteProgress)
      if let partial { return partial }
      whileWaiting()
      try noteProgress()
      Machine.sleep(.milliseconds(50))
    }
  }
}

extension Destination {
  /// Whether the file is there, or a part of this very version. It is for a dry run, and takes no lock.
  package func holds(_ plan: SequentialFile.Plan) throws -> Bool {
    let folder = try folder(of: plan)
    if plan.isMet(by: try inspect(plan.name, in: folder)) { return true }
    // A folder that was new when the file was begun had no stage of its own.
    return sequence(first: folder.volume, next: \.outer).contains { volume in
      let stage = try? volume.top.open(Name.stage.path, .folder(following: false))
      let log = try? stage?.open(Stage.Key(plan.path).manifest, .read(following: false))
      return (try? log.flatMap(Manifest.init(readingFrom:)))?.version == plan.version
    }
  }
}
