import P2PExchange
import P2PSystem
import P2PWire

/// The latest pieces of one transfer, in memory. It is all that a neighbour can read: no request reaches a disk.
package final class PieceCache: Sendable {
  private struct State {
    var pieces: [PieceID: [UInt8]] = [:]
    var cost = 0
    /// Those before it have had to make room, or would have to.
    var oldestKept: PieceID = 0
    /// Those before it are no longer asked for, though word of that may still be on its way.
    var oldestNeeded: PieceID = 0
    var memory: MemoryBudget.Quota.Lease?
    var watchers: [Wakeup] = []
    var isClosed = false

    mutating func remove(_ piece: PieceID) {
      if let payload = pieces.removeValue(forKey: piece) { cost -= Limits.cost(ofPiece: payload.count) }
    }
  }

  /// Every connection to a neighbour for this transfer.
  let sockets = SocketGroup()
  private let state = Locked(State())

  var isClosed: Bool { state.withLock(\.isClosed) }
  var hasBeenUsed: Bool { state.withLock { $0.memory != nil } }

  package func put(_ piece: PieceID, _ payload: [UInt8]) {
    let watchers = state.withLock { state -> [Wakeup] in
      guard !state.isClosed else { return [] }
      let memory = state.memory ?? MemoryBudget.shared.shelves.lease()
      state.memory = memory
      state.remove(piece)
      state.pieces[piece] = payload
      state.cost += Limits.cost(ofPiece: payload.count)
      while state.cost > memory.amount, let oldest = state.pieces.keys.min() {
        state.remove(oldest)
        state.oldestKept = max(state.oldestKept, oldest + 1)
      }
      return state.watchers
    }
    for watcher in watchers { watcher.signal() }
  }

  func discard(before oldest: PieceID) {
    state.withLock { state in
      state.oldestNeeded = oldest
      for piece in state.pieces.keys.filter({ $0 < oldest }) { state.remove(piece) }
    }
  }

  /// The first of these that is here. Throws for one that has gone, or that will not be kept.
  func first(of wanted: Set<PieceID>) throws -> (piece: PieceID, payload: [UInt8])? {
    try state.withLock { state in
      for piece in wanted.sorted() where piece >= state.oldestNeeded {
        if let payload = state.pieces[piece] { return (piece, payload) }
        guard piece >= state.oldestKept else { throw SystemError.notFound }
      }
      return nil
    }
  }

  /// Runs `body` with a signal of each new piece.
  func watching(_ body: (Wakeup) throws -> Void) throws {
    let wakeup = try Wakeup()
    try state.withLock { state in
      guard state.watchers.count < Limits.neighbours.connected else { throw CancellationError() }
      state.watchers.append(wakeup)
    }
    defer { state.withLock { $0.watchers.removeAll { $0.descriptor === wakeup.descriptor } } }
    try body(wakeup)
  }

  func close() {
    state.value = State(isClosed: true)
    sockets.close()
  }
}
