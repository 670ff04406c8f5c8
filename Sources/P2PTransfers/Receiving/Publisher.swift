import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's last worker. Each round commits all that is ready in one `DurableWrite`, and then acknowledges it.
final class Publisher: DiskWorker, @unchecked Sendable {
  private let receiver: FileReceiver
  private let destination: Destination
  private let window = MemoryBudget.shared.entries.lease()
  private var lastRound: Instant?
  private var resumedBytes: UInt64 = 0
  /// The present round's results, held back until its names are flushed.
  private var settled: [(location: EntryLocation, outcome: Outcome, size: UInt64, isFolder: Bool)] = []
  private let write: DurableWrite
  /// Between the start of a round and its end. If it is still set later, a flush may have failed.
  private var isInRound = false
  /// The present step's.
  private var noteProgress: () throws -> Void = {}

  var timerInterval: Duration { (lastRound ?? .longAgo) + DurableWrite.checkpointInterval - Instant.now }
  private var transfer: Transfer { receiver.transfer }

  /// Accepts the transfer.
  init(_ receiver: FileReceiver, destination: Destination) {
    (self.receiver, self.destination) = (receiver, destination)
    write = DurableWrite(to: destination)
    grantCredit(for: 0)
  }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    self.noteProgress = noteProgress
    let isTime = now - (lastRound ?? now) >= DurableWrite.checkpointInterval
    if isTime || lastRound == nil { lastRound = now }
    let (actions, checkpoints, isComplete) = receiver.state.withLock {
      state -> ([PublishAction], [Checkpoint], Bool) in
      let isComplete = state.actions.isEmpty && state.gate.hasEnded && state.gate.outstanding == 0
      guard !isComplete, isTime || state.hasBatch else { return ([], [], isComplete) }
      defer { (state.actions, state.queuedWeight) = ([], 0) }
      return (state.actions, isTime ? state.takeCheckpoints(includingFinished: false) : [], false)
    }
    if isComplete {
      destination.leave(noteProgress)
      transfer.finish(
        isDurable: destination.rules.flushes, resumedBytes: resumedBytes, keptTimes: destination.keepsTimes)
    }
    guard !actions.isEmpty || !checkpoints.isEmpty else { return isComplete }

    isInRound = true
    let prepared = try actions.map(prepare)
    try commit(checkpoints) {
      for (index, action) in prepared.enumerated() {
        try noteProgress()
        // A round can be long, so a folder that is moved away during it is noticed too.
        if index % 256 == 0 { destination.forgetOpenFolders() }
        try carryOut(action)
      }
    }
    isInRound = false
    acknowledge()
    return true
  }

  /// After a transfer has been cut short: saves what has been written, so that a rerun need not send it.
  func windDown() {
    if !isInRound, case .failure = transfer.outcome.result {
      try? commit(receiver.state.withLock { $0.takeCheckpoints(includingFinished: true) }, isLast: true) {}
    }
    destination.leave()
  }

  private func commit(_ checkpoints: [Checkpoint], isLast: Bool = false, rename: () throws -> Void) throws {
    for (incoming, records) in checkpoints {
      if let partial = incoming.partial { write.add(records, of: partial, for: incoming.location.folder.target) }
    }
    try write.commit(isLast: isLast, noteProgress) {
      for (incoming, _) in checkpoints { receiver.state.withLock { receiver.release(incoming, &$0) } }
      if !checkpoints.isEmpty { transfer.changes.notify() }
      try rename()
    }
  }

  /// Gives a staged file its last touches, and adds it to the flush.
  private func prepare(_ action: PublishAction) throws -> PublishAction {
    switch action {
    case .file(let incoming, let isFinished, _, _):
      guard let file = incoming.file else { break }
      try noteProgress()
      do {
        if !isFinished { try file.finish(size: incoming.info.size, incoming.info.attributes) }
      } catch {
        let outcome = try EntryFailure(error, at: incoming.location.path).outcome
        return .decided(incoming.location, outcome, size: incoming.info.size, partial: incoming.partial)
      }
      write.add(file, for: incoming.location.folder.target)
    case .link(let location, let link, _):
      write.add(link, for: location.folder.target)
    case .present, .decided, .endOfFolder:
      break
    }
    return action
  }

  private func carryOut(_ action: PublishAction) throws {
    switch action {
    case .file(let incoming, _, let isSame, let resumed):
      guard let file = incoming.file else { break }
      let (location, folder) = (incoming.location, incoming.location.folder)
      try settle(location, size: incoming.info.size) {
        folder.wasWritten = true
        return try write.publish(
          file, of: incoming.partial, as: location.name, in: folder.target, over: incoming.existing, isSame: isSame)
      }
      resumedBytes.increase(by: resumed)
      if incoming.partial != nil { receiver.update(incoming) { $0.records = [] } }
    case .link(let location, let link, let existing):
      try settle(location, size: 0) {
        location.folder.wasWritten = true
        return try write.publish(link, as: location.name, in: location.folder.target, over: existing)
      }
    case .present(let location, let existing, let attributes):
      try settle(location, size: existing.kind == .file ? existing.size : 0) {
        try destination.retouch(location.name, in: location.folder.target, existing, to: attributes)
        write.add(existing: location.name, in: location.folder.target)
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
      outcome = try EntryFailure(error, at: location.path).outcome
    }
    write.add(namesIn: location.folder.target)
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
      write.add(namesIn: folder.target)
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
    settled = []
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
