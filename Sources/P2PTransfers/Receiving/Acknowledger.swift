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
  private let verifies: Bool
  private let window = MemoryBudget.shared.entries.lease()

  init(_ receiver: FileReceiver, _ context: ReceiveContext) {
    (self.receiver, features, verifies) = (receiver, context.terms.features, context.terms.verifies)
  }

  mutating func add(_ location: EntryLocation, _ outcome: Outcome, size: UInt64, isFolder: Bool) {
    settlements.append(Settlement(location.id, outcome.told(to: features)))
    reports.append(SettledEntry(outcome, size: size, isFolder: isFolder, about: location))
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
