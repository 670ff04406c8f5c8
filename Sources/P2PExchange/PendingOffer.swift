import P2PSystem
import P2PWire

/// An offer that the application has not accepted. It keeps the entries that the sender announces ahead.
package final class PendingOffer: Receiving {
  private struct State {
    var gate = EntryGate()
    var entries: [Entry] = []
    var successor: (any Receiving)?
  }

  package let proposal: Proposal
  package let transfer: Transfer
  private let state = Locked(State())

  init(_ proposal: Proposal, _ transfer: Transfer) { (self.proposal, self.transfer) = (proposal, transfer) }

  /// Passes on what has come, and whatever a thread that still holds this offer brings.
  func handOver(to receiver: any Receiving) throws {
    try state.withLock { state in
      try receiver.handle(.entries(state.entries))
      if state.gate.hasEnded { try receiver.handle(.endOfEntries) }
      (state.entries, state.successor) = ([], receiver)
    }
  }

  package func handle(_ message: SenderMessage) throws {
    try state.withLock { state in
      if let successor = state.successor { return try successor.handle(message) }
      switch message {
      case .entries(let entries):
        try state.gate.admit(entries)
        state.entries += entries
      case .endOfEntries: try state.gate.end()
      case .endOfStream: throw Fault.violation("a stream ends before it is accepted")
      default: break
      }
    }
  }

  /// Nothing has been asked for yet.
  package func store(_: UnsafeRawBufferPointer, as _: ChunkHeader, _: ActivityTimer) {}
}
