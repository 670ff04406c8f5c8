import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Holds a round's results back until its names are flushed, and then tells them and grants credit for more entries.
struct Acknowledger {
  /// Of the entries that the round has settled.
  var weight: UInt64 = 0
  var resumedBytes: UInt64 = 0
  private var settlements: [Settlement] = []
  private var reports: [SettledEntry] = []
  private let receiver: FileReceiver
  private let features: Features
  private let destination: Destination
  private let verifies: Bool
  private let window = MemoryBudget.shared.entries.lease()

  init(_ receiver: FileReceiver, _ context: ReceiveContext) {
    (self.receiver, features, destination) = (receiver, context.terms.features, context.destination)
    verifies = context.terms.verifies
  }

  mutating func add(_ location: EntryLocation, _ outcome: Outcome, size: UInt64, isFolder: Bool) {
    settlements.append(Settlement(location.id, outcome.told(to: features)))
    var report = SettledEntry(outcome, size: size, isFolder: isFolder) { location.path }
    let difference: Difference? = if case .differs(let kind, _) = outcome { kind } else { nil }
    if outcome.hasArrived || difference != nil, !isFolder {
      report.read = { [destination] body in
        guard difference == nil || difference == .attributes else { throw SystemError.notFound }
        let name = if case .renamed(let other, _) = outcome { other } else { location.name }
        guard let status = try destination.lookUp(name, in: location.folder.target) else { throw SystemError.notFound }
        if status.kind == .file { try body(destination.open(existing: name, in: location.folder.target)) }
      }
    }
    reports.append(report)
    weight += location.weight
  }

  mutating func send() {
    // A verification fetches the start of every file that is announced, and all of that must fit the cache.
    let (window, weight) = (verifies ? Limits.initialCredit : UInt64(window.amount), exchange(&weight, with: 0))
    receiver.transfer.count(exchange(&reports, with: []))
    for page in exchange(&settlements, with: []).pages(of: 100) { receiver.sender.tell(.settled(page)) }
    let credit = receiver.state.withLock { state in
      state.round.window = window
      state.gate.settle(weight, window: window)
      return state.gate.credit
    }
    receiver.sender.tell(.credit(credit))
  }
}
