import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's last chore. Each round takes all that is ready through the one order that survives a power cut:
///
///     flush the data ► note it in the manifests ► rename ► flush the names ► acknowledge
final class Publisher: DiskWorker, @unchecked Sendable {
  private typealias Checkpoint = (incoming: IncomingFile, records: [Manifest.Record])

  private let receiver: FileReceiver
  private let destination: Destination
  private let window = MemoryBudget.shared.entries.lease()
  private var lastRound: Seconds?
  private var resumedBytes: UInt64 = 0
  /// The present round's results, held back until its names are flushed.
  private var settled: [(location: EntryLocation, outcome: Outcome, size: UInt64, isFolder: Bool)] = []
  private var names: Flush
  /// Between the start of a round and its end. If it is still set later, a flush may have failed.
  private var isInRound = false
  /// The present step's.
  private var noteProgress: () throws -> Void = {}

  /// The most that a kill can cost is this much of the link's time, and one flush.
  static let checkpointInterval: Seconds = 0.5

  var timerInterval: Seconds { (lastRound ?? 0) + Self.checkpointInterval - Machine.now }
  private var transfer: Transfer { receiver.transfer }

  /// Accepts the transfer.
  init(_ receiver: FileReceiver, destination: Destination) {
    self.receiver = receiver
    self.destination = destination
    names = Flush(destination)
    grantCredit(for: 0)
  }

  func step(now: Seconds, noteProgress: @escaping () throws -> Void) throws -> Bool {
    self.noteProgress = noteProgress
    let isTime = now - (lastRound ?? now) >= Self.checkpointInterval
    if isTime || lastRound == nil { lastRound = now }
    let (actions, checkpoints, isComplete) = receiver.state.withLock {
      state -> ([PublishAction], [Checkpoint], Bool) in
      let isComplete = state.actions.isEmpty && state.gate.hasEnded && state.gate.outstanding == 0
      guard !isComplete, isTime || state.hasBatch else { return ([], [], isComplete) }
      defer { (state.actions, state.queuedWeight) = ([], 0) }
      return (state.actions, isTime ? takeCheckpoints(&state) { !$0.receiveState.isOver } : [], false)
    }
    if isComplete {
      destination.leave(noteProgress)
      transfer.finish(
        isDurable: destination.rules.flushes, resumedBytes: resumedBytes, keptTimes: destination.keepsTimes)
    }
    guard !actions.isEmpty || !checkpoints.isEmpty else { return isComplete }

    isInRound = true
    var data = Flush(destination)
    let prepared = try actions.map { action in
      try noteProgress()
      return try prepare(action, &data)
    }
    try flush(&data, thenRecord: checkpoints)
    for (index, action) in prepared.enumerated() {
      try noteProgress()
      // A round can be long, so a folder that is moved away during it is noticed too.
      if index % 256 == 0 { destination.forgetOpenFolders() }
      try carryOut(action)
    }
    try names.run(noteProgress)
    isInRound = false
    acknowledge()
    return true
  }

  /// After a transfer has been cut short: saves what has been written, so that a rerun need not send it.
  func windDown() {
    if !isInRound, case .failure = transfer.outcome.result {
      var data = Flush(destination)
      try? flush(&data, thenRecord: receiver.state.withLock { takeCheckpoints(&$0) { _ in true } }, isLast: true)
    }
    destination.leave()
  }

  private func takeCheckpoints(_ state: inout FileReceiver.State, where include: (IncomingFile) -> Bool) -> [Checkpoint]
  {
    defer { state.unrecorded = [] }
    return state.unrecorded.filter { !$0.records.isEmpty && include($0) }.map { incoming in
      defer { incoming.records = [] }
      incoming.receiveState.hold()
      return (incoming, incoming.records)
    }
  }

  /// The records were taken before the flush, so the manifest is never ahead of the disk.
  private func flush(_ data: inout Flush, thenRecord checkpoints: [Checkpoint], isLast: Bool = false) throws {
    for (incoming, _) in checkpoints {
      if let file = incoming.file { data.add(file, for: incoming.location.folder.target) }
    }
    try data.run(noteProgress)
    for (incoming, records) in checkpoints {
      try? noteProgress()
      do {
        try incoming.partial?.record(records, flushes: destination.rules.flushes, isLast: isLast)
      } catch {
        throw Fault(writing: "\"\(incoming.location.path)\"", error)
      }
      receiver.state.withLock { receiver.release(incoming, &$0) }
    }
    if !checkpoints.isEmpty { transfer.changes.notify() }
  }

  /// Gives a staged file its last touches, and adds it to the flush.
  private func prepare(_ action: PublishAction, _ data: inout Flush) throws -> PublishAction {
    switch action {
    case .file(let incoming):
      guard let file = incoming.file else { break }
      do {
        if !incoming.isFinished { try file.finish(size: incoming.info.size, incoming.info.attributes) }
      } catch {
        let outcome = try Refusal(error, at: incoming.location.path).outcome
        return .decided(incoming.location, outcome, size: incoming.info.size, partial: incoming.partial)
      }
      data.add(file, for: incoming.location.folder.target)
    case .link(let location, let link, _):
      data.add(link, for: location.folder.target)
    case .present, .decided, .endOfFolder:
      break
    }
    return action
  }

  private func carryOut(_ action: PublishAction) throws {
    switch action {
    case .file(let incoming):
      guard let file = incoming.file else { break }
      let (location, isSame) = (incoming.location, incoming.isSameAsExisting)
      try settle(location, size: incoming.info.size) {
        location.folder.wasWritten = true
        do {
          let outcome = try destination.publish(
            file, as: location.name, in: location.folder.target, over: incoming.existing, isSame: isSame)
          if outcome == .unchanged { names.add(existing: location.name, in: location.folder.target) }
          incoming.partial?.close(keeping: false)
          return outcome
        } catch {
          // Once a permission is put right, a rerun can use it. A name that another writer has won needs no second copy.
          incoming.partial?.close(keeping: error is SystemError)
          throw error
        }
      }
      resumedBytes.increase(by: incoming.resumedBytes)
      if incoming.partial != nil { receiver.state.withLock { _ in incoming.records = [] } }
    case .link(let location, let link, let existing):
      try settle(location, size: 0) {
        location.folder.wasWritten = true
        return try destination.publish(link, as: location.name, in: location.folder.target, over: existing)
      }
    case .present(let location, let existing, let attributes):
      try settle(location, size: existing.kind == .file ? existing.size : 0) {
        try destination.retouch(location.name, in: location.folder.target, existing, to: attributes)
        names.add(existing: location.name, in: location.folder.target)
        return .unchanged
      }
    case .decided(let location, let outcome, let size, let partial):
      partial?.close(keeping: outcome.isFailure)
      try settle(location, size: size) { outcome }
    case .endOfFolder(let folder, let entries):
      folder.finalEntries = entries
      try closeIfSettled(folder)
    }
  }

  private func settle(_ location: EntryLocation, size: UInt64, isFolder: Bool = false, _ action: () throws -> Outcome)
    throws
  {
    var outcome: Outcome
    do {
      outcome = try action()
      if !outcome.isFailure { try destination.dropPartial(of: location.name, in: location.folder.target) }
    } catch {
      outcome = try Refusal(error, at: location.path).outcome
    }
    names.add(namesIn: location.folder.target)
    settled.append((location, outcome, size, isFolder))
    location.folder.settledEntries += 1
    try closeIfSettled(location.folder)
  }

  private func closeIfSettled(_ folder: OpenFolder) throws {
    guard folder.settledEntries == folder.finalEntries, let location = folder.location else { return }
    if folder.target.isTopOfVolume {
      destination.leaveVolume(at: folder.target, noteProgress: noteProgress)
      transfer.changes.notify()
    }
    try settle(location, size: 0, isFolder: true) {
      let isEmpty = folder.settledEntries == 0
      if let refusal = folder.refusal { return isEmpty ? refusal : .passed }
      if folder.target.isNew { location.folder.wasWritten = true }
      guard let attributes = folder.attributes else { return .passed }
      if destination.wouldChangeMode(of: folder.target, attributes) { return .transferred }
      try destination.close(folder.target, attributes, wasWritten: folder.wasWritten)
      names.add(namesIn: folder.target)
      return folder.target.backup.map(Outcome.replaced) ?? (folder.target.isNew && isEmpty ? .transferred : .passed)
    }
  }

  private func acknowledge() {
    for page in settled.map({ Settlement($0.location.id, $0.outcome) }).pages(of: 100) {
      transfer.tellSender(.settled(page))
    }
    grantCredit(for: settled.reduce(0) { $0 + $1.location.weight })
    for (location, outcome, size, isFolder) in settled {
      transfer.count(outcome, size: size, isFolder: isFolder) { location.path }
    }
    (settled, names) = ([], Flush(destination))
  }

  private func grantCredit(for weight: UInt64) {
    let window = UInt64(window.amount)
    let credit = receiver.state.withLock { state in
      state.window = window
      state.gate.settle(weight, window: window)
      return state.gate.credit
    }
    transfer.tellSender(.credit(credit))
  }
}

extension Outcome {
  fileprivate var isFailure: Bool {
    if case .failed = self { true } else { self == .conflict }
  }
}
