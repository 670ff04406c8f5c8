import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Gathers the files that come in order, each from its ring, so that receiving and writing each have a core.
final class OrderedWriter: DiskWorker, @unchecked Sendable {
  private struct Job {
    let incoming: IncomingFile
    let ordered: OrderedFile
    let file: StagedFile
    /// How many of its bytes are there. Nil until those of an earlier run have been checked.
    var length: UInt64?
  }

  let name = "write"
  private let receiver: FileReceiver
  private let context: ReceiveContext
  private var jobs: [Job] = []
  private var lastSweep = Instant.longAgo
  private lazy var buffer = Buffer(size: Limits.chunkSizes.upperBound)

  init(_ receiver: FileReceiver, _ context: ReceiveContext) { (self.receiver, self.context) = (receiver, context) }

  var signal: WorkSignal { receiver.writerSignal }
  var timerInterval: Duration { jobs.isEmpty ? .forever : DurableWrite.checkpointInterval }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    for incoming in receiver.state.withLock({ $0.unwritten.popFirst(.max) }) {
      guard let ordered = incoming.location.ordered, let file = incoming.file else { continue }
      jobs.append(Job(incoming: incoming, ordered: ordered, file: file))
    }
    // Bytes that come slowly are written too, however few they are.
    let isSweep = now - lastSweep >= DurableWrite.checkpointInterval
    if isSweep { lastSweep = now }
    var hasWorked = false
    for var job in exchange(&jobs, with: []) {
      try noteProgress()
      let progress = Result { try advance(&job, isSweep: isSweep, noteProgress) }
      if case .success(let progress) = progress, progress != .done {
        jobs.append(job)
        if progress == .waiting { continue }
      } else {
        try receiver.finishWork(on: job.incoming) { _ = try progress.get() }
      }
      hasWorked = true
    }
    return hasWorked
  }

  private func advance(_ job: inout Job, isSweep: Bool, _ noteProgress: @escaping () throws -> Void) throws
    -> IncomingFile.Progress
  {
    if let withdrawal = job.ordered.withdrawal { throw EntryFailure(outcome: withdrawal.outcome) }
    guard let length = job.length else {
      try job.file.checkRoom()
      job.incoming.partial?.outdated?.remove()
      let length = try job.incoming.partial?.keptPart()?.provenLength(noteProgress) ?? 0
      job.length = length
      receiver.update(job.incoming) { $0.resumedBytes = length }
      receiver.noteAlreadyPresent(Int(length))
      job.ordered.start(at: length)
      return .moved
    }
    guard let input = job.ordered.state.withLock(\.input), let bytes = try input.available(evenIfFew: isSweep) else {
      return .waiting
    }
    guard bytes.isEmpty else {
      input.consume(try write(bytes, at: input.offset, to: &job, holding: length))
      return .moved
    }
    job.ordered.state.withLock { $0.input = nil }
    receiver.transfer.changes.notify()
    guard length < job.ordered.plan.size ?? 0 else { return try finish(job, size: length, noteProgress) }
    receiver.change { $0.round.unsaved.append((job.ordered, length)) }
    return .moved
  }

  /// Returns how many of the bytes it has dealt with.
  private func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64, to job: inout Job, holding length: UInt64)
    throws -> Int
  {
    if case let known = offset..<min(length, offset + UInt64(bytes.count)), !known.isEmpty {
      let kept = try FileScanner(of: job.file.open(), buffer: buffer, noteProgress: {}).read(known)
      if Checksum(of: kept) == Checksum(of: bytes.part(from: 0, count: known.count)) { return known.count }
      receiver.update(job.incoming) { $0.resumedBytes = min($0.resumedBytes, offset) }
    }
    let range = offset..<offset + UInt64(bytes.count)
    try job.file.write(bytes, at: offset)
    job.length = range.upperBound
    if job.incoming.partial != nil {
      let record = Manifest.Record(range: range, checksum: Checksum(of: bytes))
      receiver.state.withLock { $0.remember(record, of: job.incoming) }
    }
    return bytes.count
  }

  /// Takes the `Decision` again, now that the size and the contents are known.
  private func finish(_ job: Job, size: UInt64, _ noteProgress: @escaping () throws -> Void) throws
    -> IncomingFile.Progress
  {
    let (plan, location, destination) = (job.ordered.plan, job.incoming.location, context.destination)
    var existing = job.incoming.existing
    if let condition = plan.condition {
      existing = try destination.inspect(location.name, in: location.folder.target)
      guard OrderedFile.Plan.condition(for: existing) == condition else {
        throw EntryFailure(outcome: OrderedFile.conditionFailed)
      }
    }
    var file = plan.situation(over: existing)
    if plan.size == nil, size == 0 { file.arrival = .empty }
    (file.size, file.isExact) = (size, destination.rules.onConflict == .skip || existing?.modified == plan.modified)
    if file.mayEqualReference {
      try job.file.open().resize(to: size)
      let isSame = destination.hasSameContents(
        job.file, as: location.name, in: location.folder.target, noteProgress: noteProgress)
      file.likeness = isSame ? .same : .different
      try noteProgress()
    }
    switch Decision(file, destination.rules) {
    case .keep: throw EntryFailure(outcome: .unchanged)
    case .refuse(let outcome): throw EntryFailure(outcome: outcome)
    default: break
    }
    let replaced = existing?.kind == .file && destination.rules.onConflict != .rename ? existing : nil
    let attributes = Attributes(
      mode: replaced.map { $0.mode & 0o777 } ?? job.file.defaultMode, modified: plan.modified ?? .now)
    receiver.update(job.incoming) { state in
      var ready = ReadyFile(job.incoming, state)
      (ready.existing, ready.size, ready.isSame) = (existing, size, file.equalsReference)
      (ready.attributes, ready.hasOwnAccess) = (attributes.with(mode: destination.rules.modes?.files), replaced == nil)
      state.publication = .publish(ready)
      state.receiveState.approve()
    }
    return .done
  }
}
