import P2PSecurity
import P2PSystem
import P2PWire

/// Gives one neighbour the pieces that it asks for, each as soon as it is on the shelf.
struct PieceSendLoop {
  private var neighbour: NeighbourConnection
  private let shelf: PieceCache
  private let wakeup: Wakeup
  private var wanted: Set<PieceID> = []

  init(_ neighbour: NeighbourConnection, shelf: PieceCache, wakeup: Wakeup) {
    (self.neighbour, self.shelf, self.wakeup) = (neighbour, shelf, wakeup)
  }

  /// Ends only by throwing, which is also how the neighbour learns that a piece has gone.
  mutating func run() throws {
    neighbour.connection.tls.widenForWriting()
    // So that a piece which is asked for late, and is older, does not queue behind many.
    neighbour.connection.socket.limitUnsentBytes(to: 128 << 10)
    var lastSent = Instant.now
    while true {
      wakeup.clear()
      try takeRequests()
      if let (piece, payload) = try shelf.first(of: wanted) {
        wanted.remove(piece)
        try neighbour.send(.piece(piece, size: payload.count), payload: payload)
      } else if neighbour.wait(orUntil: wakeup, by: lastSent + Limits.heartbeatInterval) {
        continue
      } else {
        try neighbour.send(.idle)
      }
      lastSent = .now
    }
  }

  private mutating func takeRequests() throws {
    while let frame = try neighbour.nextFrame() {
      guard case .ask(let pieces) = frame else { throw Fault.violation("a neighbour that fetches sends pieces") }
      wanted.formUnion(pieces)
      try demand(wanted.count <= 2 * Limits.piecesInWindow, else: "too many pieces are asked for")
    }
  }
}
