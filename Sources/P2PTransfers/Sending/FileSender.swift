import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Sends files and folders: remembers each entry until it is settled, and reads what the receiver wants of it.
package final class FileSender: Sending {
  /// An entry that is announced and not settled. Its variables are guarded by the lock of `state` until it is.
  final class Item: SettledEntry.Subject, @unchecked Sendable {
    private let folders: FolderCache
    let folder: FolderNode
    let name: Name
    let weight: UInt64
    let isFolder: Bool
    let isNamed: Bool
    let hasGone: Bool
    let isSpared: Locked<Bool>?
    var file: SourceFile?
    /// False after a revision, until the receiver has spoken of the new attempt. It ignores one that comes when it has
    /// begun to publish.
    var isKnownToReceiver = true
    let other: (@Sendable () -> SourceName)?
    let extras: [UInt8]?
    var attempt: UInt64 = 0
    /// Its file has changed or gone, and the `EntrySender` has yet to say so.
    var hasFailed = false

    init(name: Name, weight: UInt64, _ step: borrowing Walk.Step, through folders: FolderCache) {
      (folder, self.name, self.weight, file) = (step.folder, name, weight, step.file)
      (isNamed, isFolder, other, extras) = (step.isNamed, step.entry.isFolder, step.other, step.entry.block)
      (hasGone, isSpared, self.folders) = (step.hasGone, step.isSpared, folders)
    }

    var source: SourceName? { file?.name ?? other?() }
    var path: BytePath { folder.path(of: name) }
    var sourcePath: BytePath? { source?.wholePath ?? name.path }

    func read(after outcome: Outcome, _ body: (any ReadableFile) throws -> Void) throws {
      try file?.read(through: folders, body)
    }
  }

  /// What the `EntrySender` must look at the disk for.
  enum SourceRequest {
    case commit(Attempt)
    case report(Attempt, SourceFile.ReadFailure)
    case lookFor(Name, beside: EntryID)
  }

  package struct State {
    var items: [EntryID: Item] = [:]
    package var work = WorkQueue()
    /// Wanted of sparse files, and not yet split into data and holes.
    var unmapped = Queue<Extent>()
    var requests = Queue<SourceRequest>()
    /// For the `DigestSender`.
    var questions = Queue<(Attempt, Question)>()
    var credit = Limits.initialCredit
    var settledWeight: UInt64 = 0
    var hasAnnouncedAll = false
    /// The workers that are at the disk.
    var readers = 0

    /// The file of this attempt, unless it has been overtaken.
    package func file(_ attempt: Attempt) -> SourceFile? {
      guard let item = items[attempt.entry], item.attempt == attempt.number, !item.hasFailed else { return nil }
      return item.file
    }

    fileprivate func noteReceiverKnows(_ attempt: Attempt) {
      guard attempt.number > 0, let item = items[attempt.entry], item.attempt == attempt.number else { return }
      item.isKnownToReceiver = true
    }
  }

  package let transfer: Transfer
  let folders: FolderCache
  /// What the receiver understands.
  let features: Features
  package let state = Locked(State())
  /// Notified when there are extents to take.
  let work: ChangeSignal
  let digestSignal = WorkSignal()
  /// Set if the transfer is one file, to make a stream of it for a receiver that wants it in order.
  private let stream: (@Sendable (Transfer) -> any Sending)?

  /// Set if sources go once they are acknowledged.
  private let removal: SourceRemoval.Voter?

  /// Set if other transfers read the same files.
  private let reader: SharedReading.Reader?

  /// Far more than a full window of entries can give rise to.
  private static let longestQueue = 1 << 20

  package init(
    _ transfer: Transfer, folders: FolderCache, work: ChangeSignal, features: Features = .supported,
    removal: SourceRemoval.Voter? = nil, reader: SharedReading.Reader? = nil,
    stream: (@Sendable (Transfer) -> any Sending)? = nil
  ) {
    (self.features, self.reader) = (features, reader)
    (self.transfer, self.folders, self.work, self.removal, self.stream) = (transfer, folders, work, removal, stream)
  }

  package var awaited: BottleneckKind { state.withLock(\.readers) > 0 ? .source : .destination }

  package func inOrder() throws -> any Sending {
    guard let stream else { throw Fault.violation("several files are wanted as one stream") }
    return stream(transfer)
  }

  package func handle(_ message: ReceiverMessage) throws {
    if case .ask(let attempt, _) = message { state.withLock { $0.noteReceiverKnows(attempt) } }
    switch message {
    case .credit(let credit): state.withLock { $0.credit = max($0.credit, credit) }
    case .want(let extents): return try want(extents)
    case .ask(let attempt, .commit): try queue(.commit(attempt))
    case .ask(let attempt, .retry): return report(.changed, with: attempt)
    case .ask(let attempt, let question): return try queueDigest(question, about: attempt)
    case .lookFor(let name, let entry):
      try demand(removal != nil && name.isMark, else: "a name is asked for outside a move")
      try queue(.lookFor(name, beside: entry))
    case .settled(let settlements): try settle(settlements)
    case .alreadyPresent(let bytes): return transfer.tally.withLock { $0.alreadyPresent = bytes }
    case .late(let results): transfer.count(results.map(SettledEntry.init))
    case .remarks(let reusedBytes, let notKept):
      return transfer.tally.withLock { ($0.summary.reusedBytes, $0.summary.notKept) = (Int(reusedBytes), notKept) }
    case .finished(let receipt):
      let isComplete = state.withLock { $0.hasAnnouncedAll && $0.items.isEmpty }
      try demand(isComplete, else: "the receiver has finished with entries left")
      transfer.finish(receipt)
    case .acceptInOrder, .consumed, .abort, .snapshot: throw Fault.violation("a message about a stream concerns files")
    }
    transfer.changes.notify()
  }

  private func queue(_ request: SourceRequest) throws {
    try state.withLock { state in
      try demand(state.requests.count < Self.longestQueue, else: "too much is asked at once")
      state.requests.append(request)
    }
  }

  func queueDigest(_ question: Question, about attempt: Attempt) throws {
    try state.withLock { state in
      try demand(state.questions.count < Self.longestQueue, else: "too much is asked at once")
      state.questions.append((attempt, question))
    }
    digestSignal.wake()
  }

  func whileReading<Result>(_ body: () throws -> Result) rethrows -> Result {
    state.withLock { $0.readers += 1 }
    defer { state.withLock { $0.readers -= 1 } }
    return try body()
  }

  /// Does nothing for an attempt that has been overtaken, and reports one whose file has changed.
  func reading(_ attempt: Attempt, _ body: (SourceFile) throws -> Void) throws {
    do { try whileReading { try file(attempt).map(body) } } catch let failure as SourceFile.ReadFailure {
      report(failure, with: attempt)
    }
  }

  private func want(_ extents: [Extent]) throws {
    let needsMapping = try state.withLock { state in
      try demand(state.work.count + state.unmapped.count < Self.longestQueue, else: "too much is wanted at once")
      for extent in extents {
        state.noteReceiverKnows(extent.attempt)
        guard let status = state.file(extent.attempt)?.status else { continue }
        try demand(extent.range.upperBound <= status.size, else: "bytes past the end of a file are wanted")
        let wanted = Extent(extent.attempt, extent.range)
        if status.isSparse { state.unmapped.append(wanted) } else { state.work.append(wanted) }
      }
      return !state.unmapped.isEmpty
    }
    if needsMapping { transfer.changes.notify() }
    work.notify()
  }

  private func settle(_ settlements: [Settlement]) throws {
    let items = try state.withLock { state in
      try settlements.map { settlement in
        guard let item = state.items.removeValue(forKey: settlement.entry) else {
          throw Fault.violation("an entry is settled that was not open")
        }
        state.settledWeight += item.weight
        return item
      }
    }
    transfer.count(zip(settlements, items).map { report($0.outcome, of: $1) })
  }

  private func report(_ told: Outcome, of item: Item) -> SettledEntry {
    var outcome = told
    // An earlier round of this same transfer has counted it.
    if item.hasGone, case .skipped = told { outcome = .passed }
    if case .passed = told, item.isSpared?.value == true {
      outcome = .skipped(
        "its source holds no file, and the receiver is too old to tell if that is right, so nothing is deleted in it")
    }
    var entry = SettledEntry(outcome, size: item.file?.status.size ?? 0, isFolder: item.isFolder, about: item)
    entry.grew = item.file?.grew == true
    if let removal, outcome.hasArrived, !item.hasFailed, !item.isFolder, let source = item.source {
      let doubt = doubt(about: item, outcome)
      entry.followUp = { [folders, now = Instant.now] in
        doubt ?? removal.acknowledge(source, settledAt: now, through: folders)
      }
    }
    return entry
  }

  /// Why the receiver's word does not show that there is a second and complete copy, if it does not.
  private func doubt(about item: Item, _ outcome: Outcome) -> Outcome? {
    guard item.isKnownToReceiver else { return SourceRemoval.changed }
    let wasThere = outcome.told(to: []) == .unchanged
    // A receiver tells the source itself from a copy by the version that was first announced.
    if wasThere, item.attempt > 0 || item.file?.grew == true { return SourceRemoval.changed }
    guard !features.contains(.safeguards),
      wasThere || (try? item.extras.flatMap { try Extras(block: $0).ownership })?.attributes.isEmpty == false
    else { return nil }
    return .failed(
      "the receiver runs a p2pcp that is too old to show that it has a whole copy of its own, so the sender keeps it")
  }

  package func take(bytes: Int) -> [Extent] {
    let (extents, needsMapping) = state.withLock { state in
      var work = exchange(&state.work, with: WorkQueue())
      defer { state.work = work }
      return (work.take(bytes: bytes) { state.file($0) != nil }, !state.unmapped.isEmpty)
    }
    if needsMapping { transfer.changes.notify() }
    return extents
  }

  func file(_ attempt: Attempt) -> SourceFile? { state.withLock { $0.file(attempt) } }

  /// For a receiver in this process. Returns false unless `body` has had the file, and returns true.
  package func lend(_ attempt: Attempt, to body: (any Handle) throws -> Bool) -> Bool {
    var result = false
    let isRead = try? file(attempt)?.read(through: folders) { result = try ($0 as? any Handle).map(body) == true }
    return result && isRead == true
  }

  package func putBack(_ extents: [Extent]) { state.withLock { $0.work.putBack(extents) } }

  package func read(_ extents: [Extent], into buffer: UnsafeMutableRawBufferPointer) -> [Extent] {
    let files = state.withLock { state in extents.map { state.file($0.attempt) } }
    var filled = 0
    return zip(extents, files).compactMap { extent, file in
      guard let file else { return nil }
      guard extent.kind != .hole else { return extent }
      do {
        let room = buffer.part(from: filled, count: extent.payloadSize)
        let isUntouched = try file.read(through: folders) { handle in
          guard let reader, handle is any Handle else { return try handle.fill(room, from: extent.range.lowerBound) }
          try reader.fill(room, with: extent, of: file.status, from: handle)
        }
        filled += room.count
        return Extent(
          extent.attempt, extent.range, isUntouched && extent.range == 0..<file.status.size ? .sealed : .data)
      } catch {
        report(error as? SourceFile.ReadFailure ?? .changed, with: extent.attempt)
        return nil
      }
    }
  }

  func report(_ failure: SourceFile.ReadFailure, with attempt: Attempt) {
    state.withLock { state in
      guard state.file(attempt) != nil else { return }
      state.items[attempt.entry]?.hasFailed = true
      state.requests.append(.report(attempt, failure))
    }
    transfer.changes.notify()
  }
}
