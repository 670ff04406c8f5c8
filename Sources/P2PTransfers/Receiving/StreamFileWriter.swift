import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Makes a file of a stream, under the same rules and in the same order of flushes as any other file.
struct StreamFileWriter: Sendable {
  let transfer: Transfer
  let proposal: Proposal
  let destination: Destination
  let incoming: IncomingTransfers
  let sizeLimit: SizeLimit?
  /// As for the `ReceivePlanner`.
  let mayBecomeFree: @Sendable () -> Bool

  private var name: Name { proposal.names[0] }

  func run(_ timer: ActivityTimer) throws {
    var (size, resumed) = (proposal.size ?? 0, UInt64(0))
    let outcome: Outcome
    do {
      defer { destination.leave { timer.begin(.disk) } }
      timer.begin(.disk)
      outcome = try receive(size: &size, resumed: &resumed, timer)
    } catch {
      outcome = try Refusal(error, at: proposal.streamPath).outcome
    }
    transfer.finishStream(
      outcome, at: proposal.streamPath, size: size, isDurable: destination.rules.flushes, resumedBytes: resumed,
      keptTimes: destination.keepsTimes)
  }

  private func receive(size: inout UInt64, resumed: inout UInt64, _ timer: ActivityTimer) throws -> Outcome {
    func noteProgress() throws {
      timer.begin(.disk)
      try transfer.throwIfOver()
    }
    let folder = try proposal.folder.reduce(destination.root) { try destination.enter($1, in: $0, nil) }
    let existing = try destination.inspect(name, in: folder)
    var (data, names) = (Flush(destination), Flush(destination))
    names.add(namesIn: folder)
    if let existing, existing.kind == .file, existing.size == proposal.size, existing.modified == proposal.modified,
      !proposal.comparesContents
    {
      names.add(existing: name, in: folder)
      try names.run(noteProgress)
      return .unchanged
    }
    try destination.checkReplaceable(existing)
    guard !destination.rules.isDryRun else { return .transferred }

    let stage = try destination.stage(for: folder, noteProgress: noteProgress)
    let partial = try claimPartial(on: stage, timer)
    partial?.outdated?.remove()
    let file = partial?.file ?? stage.temporaryFile()
    data.add(file, for: folder)
    resumed = try partial.map { try provenPrefix(of: $0, noteProgress) } ?? 0
    size = try fill(file, partial: partial, from: resumed, flushing: data, timer)

    let now = Machine.wallTime
    let modified =
      proposal.modified ?? Timestamp(seconds: Int64(now), nanoseconds: UInt32((now - now.rounded(.down)) * 999e6))
    try file.finish(size: size, Attributes(mode: file.defaultMode, modified: modified))
    try data.run(noteProgress)
    let isSame = existing != nil && destination.hasSameContents(file, as: name, in: folder, noteProgress: noteProgress)
    try noteProgress()
    destination.forgetOpenFolders()
    let outcome = try destination.publish(file, as: name, in: folder, over: existing, isSame: isSame)
    if outcome == .unchanged { names.add(existing: name, in: folder) }
    partial?.close(keeping: false)
    try destination.dropPartial(of: name, in: folder)
    try names.run(noteProgress)
    return outcome
  }

  /// Only a stream that can start again at any offset is worth keeping.
  private func claimPartial(on stage: Stage, _ timer: ActivityTimer) throws -> PartialFile? {
    guard let version = proposal.version, let size = proposal.size, size > Limits.largeFile else { return nil }
    let start = Machine.now
    while true {
      let mayWait = ReceivePlanner.keepsWaitingForLock(after: Machine.now - start, mayBecomeFree)
      if let partial = try PartialFile(for: proposal.streamPath, size: size, version: version, on: stage) {
        return partial
      }
      guard mayWait else { throw ReceivePlanner.nameIsLocked }
      try transfer.throwIfOver()
      timer.begin(.disk)
      Machine.sleep(0.05)
    }
  }

  private func provenPrefix(of partial: PartialFile, _ noteProgress: @escaping () throws -> Void) throws -> UInt64 {
    let scanner = FileScanner(
      of: try partial.file.open(), buffer: Buffer(size: Limits.chunkSizes.upperBound), noteProgress: noteProgress)
    var end: UInt64 = 0
    try partial.forEachRecord { record in
      try noteProgress()
      guard record.range.contains(end), (try? Checksum(of: scanner.read(record.range))) == record.checksum else {
        return
      }
      end = record.range.upperBound
    }
    return end
  }

  /// Writes the stream to its end, and returns its size.
  private func fill(
    _ file: StagedFile, partial: PartialFile?, from start: UInt64, flushing data: Flush, _ timer: ActivityTimer
  )
    throws -> UInt64
  {
    let stream = StreamReceiver(transfer, from: start, incoming: incoming, sizeLimit: sizeLimit)
    var (records, lastCheckpoint): ([Manifest.Record], Seconds) = ([], Machine.now)
    func checkpoint(isLast: Bool = false) throws {
      let batch = records
      (records, lastCheckpoint) = ([], Machine.now)
      try data.run()
      try partial?.record(batch, flushes: destination.rules.flushes, isLast: isLast)
    }
    defer { if !records.isEmpty { try? checkpoint(isLast: true) } }
    while true {
      timer.begin(nil)
      let due = records.isEmpty ? .infinity : lastCheckpoint + Publisher.checkpointInterval
      let bytes = try transfer.changes.wait(until: due, for: stream.available)
      timer.begin(.disk)
      if Machine.now >= due { try checkpoint() }
      guard let bytes else { continue }
      if bytes.isEmpty { break }
      let range = stream.offset..<stream.offset + UInt64(bytes.count)
      try file.write(bytes, at: range.lowerBound)
      if partial != nil { records.append(Manifest.Record(range: range, checksum: Checksum(of: bytes))) }
      stream.consume(bytes.count)
    }
    records = []
    try demand(proposal.size ?? stream.offset == stream.offset, else: "a stream has another size than was offered")
    return stream.offset
  }
}
