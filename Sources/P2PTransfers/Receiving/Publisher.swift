import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's last chore. Each round takes all that is ready through the one order that survives a power cut:
///
///     flush the data ► note it in the manifests ► rename ► flush the names ► acknowledge
final class Publisher: Chore, @unchecked Sendable {
  private typealias Checkpoint = (arrival: Arrival, records: [Manifest.Record])

  private let receiver: FileReceiver
  private let destination: Destination
  private let window = Budget.shared.entries.ticket()
  private var lastRound: Seconds?
  private var resumedBytes: UInt64 = 0
  /// The present round's results, held back until its names are flushed.
  private var settled: [(slot: Slot, outcome: Outcome, size: UInt64, isFolder: Bool)] = []
  private var names: Flush
  /// Between the start of a round and its end. If it is still set later, a flush may have failed.
  private var isInRound = false
  /// The present step's.
  private var proceed: () throws -> Void = {}

  /// The most that a kill can cost is this much of the link's time, and one flush.
  static let checkpointInterval: Seconds = 0.5

  private var transfer: Transfer { receiver.transfer }

  /// Accepts the transfer.
  init(_ receiver: FileReceiver, destination: Destination) {
    self.receiver = receiver
    self.destination = destination
    names = Flush(destination)
    grantCredit(for: 0)
  }

  func step(now: Seconds, proceed: @escaping () throws -> Void) throws -> Bool {
    self.proceed = proceed
    let isTime = now - (lastRound ?? now) >= Self.checkpointInterval
    if isTime || lastRound == nil { lastRound = now }
    let (conclusions, checkpoints, isComplete) = receiver.state.withLock {
      state -> ([Conclusion], [Checkpoint], Bool) in
      let isComplete = state.conclusions.isEmpty && state.gate.hasEnded && state.gate.outstanding == 0
      guard !isComplete, isTime || state.hasBatch else { return ([], [], isComplete) }
      defer { (state.conclusions, state.concludedWeight) = ([], 0) }
      return (state.conclusions, isTime ? takeCheckpoints(&state) { !$0.assembly.isOver } : [], false)
    }
    if isComplete {
      destination.leave(proceed)
      transfer.finish(
        isDurable: destination.rules.flushes, resumedBytes: resumedBytes, keptTimes: destination.keepsTimes)
    }
    guard !conclusions.isEmpty || !checkpoints.isEmpty else { return isComplete }

    isInRound = true
    var data = Flush(destination)
    let prepared = try conclusions.map { conclusion in
      try proceed()
      return try prepare(conclusion, &data)
    }
    try flush(&data, thenRecord: checkpoints)
    for (index, conclusion) in prepared.enumerated() {
      try proceed()
      // A round can be long, so a folder that is moved away during it is noticed too.
      if index % 256 == 0 { destination.forgetOpenFolders() }
      try carryOut(conclusion)
    }
    try names.run(proceed)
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

  private func takeCheckpoints(_ state: inout FileReceiver.State, where include: (Arrival) -> Bool) -> [Checkpoint] {
    defer { state.unrecorded = [] }
    return state.unrecorded.filter { !$0.records.isEmpty && include($0) }.map { arrival in
      defer { arrival.records = [] }
      arrival.assembly.hold()
      return (arrival, arrival.records)
    }
  }

  /// The records were taken before the flush, so the manifest is never ahead of the disk.
  private func flush(_ data: inout Flush, thenRecord checkpoints: [Checkpoint], isLast: Bool = false) throws {
    for (arrival, _) in checkpoints {
      if let file = arrival.file { data.add(file, for: arrival.slot.folder.target) }
    }
    try data.run(proceed)
    for (arrival, records) in checkpoints {
      try? proceed()
      do {
        try arrival.partial?.record(records, flushes: destination.rules.flushes, isLast: isLast)
      } catch {
        throw Fault(writing: "\"\(arrival.slot.path)\"", error)
      }
      receiver.state.withLock { receiver.release(arrival, &$0) }
    }
    if !checkpoints.isEmpty { transfer.bell.ring() }
  }

  /// Gives a staged file its last touches, and adds it to the flush.
  private func prepare(_ conclusion: Conclusion, _ data: inout Flush) throws -> Conclusion {
    switch conclusion {
    case .file(let arrival):
      guard let file = arrival.file else { break }
      do {
        if !arrival.isFinished { try file.finish(size: arrival.info.size, arrival.info.attributes) }
      } catch {
        let outcome = try Refusal(error, at: arrival.slot.path).outcome
        return .decided(arrival.slot, outcome, size: arrival.info.size, partial: arrival.partial)
      }
      data.add(file, for: arrival.slot.folder.target)
    case .link(let slot, let link, _):
      data.add(link, for: slot.folder.target)
    case .present, .decided, .endOfFolder:
      break
    }
    return conclusion
  }

  private func carryOut(_ conclusion: Conclusion) throws {
    switch conclusion {
    case .file(let arrival):
      guard let file = arrival.file else { break }
      let (slot, isSame) = (arrival.slot, arrival.isSameAsExisting)
      try settle(slot, size: arrival.info.size) {
        slot.folder.wasWritten = true
        do {
          let outcome = try destination.publish(
            file, as: slot.name, in: slot.folder.target, over: arrival.existing, isSame: isSame)
          if outcome == .unchanged { names.add(existing: slot.name, in: slot.folder.target) }
          arrival.partial?.close(keeping: false)
          return outcome
        } catch {
          // Once a permission is put right, a rerun can use it. A name that another writer has won needs no second copy.
          arrival.partial?.close(keeping: error is SystemError)
          throw error
        }
      }
      resumedBytes.increase(by: arrival.resumedBytes)
      if arrival.partial != nil { receiver.state.withLock { _ in arrival.records = [] } }
    case .link(let slot, let link, let existing):
      try settle(slot, size: 0) {
        slot.folder.wasWritten = true
        return try destination.publish(link, as: slot.name, in: slot.folder.target, over: existing)
      }
    case .present(let slot, let existing, let attributes):
      try settle(slot, size: existing.kind == .file ? existing.size : 0) {
        try destination.retouch(slot.name, in: slot.folder.target, existing, to: attributes)
        names.add(existing: slot.name, in: slot.folder.target)
        return .unchanged
      }
    case .decided(let slot, let outcome, let size, let partial):
      partial?.close(keeping: outcome.isFailure)
      try settle(slot, size: size) { outcome }
    case .endOfFolder(let folder, let entries):
      folder.finalEntries = entries
      try closeIfSettled(folder)
    }
  }

  private func settle(_ slot: Slot, size: UInt64, isFolder: Bool = false, _ action: () throws -> Outcome) throws {
    var outcome: Outcome
    do {
      outcome = try action()
      if !outcome.isFailure { try destination.dropPartial(of: slot.name, in: slot.folder.target) }
    } catch {
      outcome = try Refusal(error, at: slot.path).outcome
    }
    names.add(namesIn: slot.folder.target)
    settled.append((slot, outcome, size, isFolder))
    slot.folder.settledEntries += 1
    try closeIfSettled(slot.folder)
  }

  private func closeIfSettled(_ folder: OpenFolder) throws {
    guard folder.settledEntries == folder.finalEntries, let slot = folder.slot else { return }
    if folder.target.isTopOfVolume {
      destination.leaveVolume(at: folder.target, proceed: proceed)
      transfer.bell.ring()
    }
    try settle(slot, size: 0, isFolder: true) {
      let isEmpty = folder.settledEntries == 0
      if let refusal = folder.refusal { return isEmpty ? refusal : .passed }
      if folder.target.isNew { slot.folder.wasWritten = true }
      guard let attributes = folder.attributes else { return .passed }
      if destination.wouldChangeMode(of: folder.target, attributes) { return .transferred }
      try destination.close(folder.target, attributes, wasWritten: folder.wasWritten)
      names.add(namesIn: folder.target)
      return folder.target.backup.map(Outcome.replaced) ?? (folder.target.isNew && isEmpty ? .transferred : .passed)
    }
  }

  private func acknowledge() {
    for page in settled.map({ Settlement($0.slot.id, $0.outcome) }).pages(of: 100) {
      transfer.tellSender(.settled(page))
    }
    grantCredit(for: settled.reduce(0) { $0 + $1.slot.weight })
    for (slot, outcome, size, isFolder) in settled {
      transfer.count(outcome, size: size, isFolder: isFolder) { slot.path }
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
