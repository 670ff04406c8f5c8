import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// A listener as the place where neighbours fetch pieces. Sessions that were dialled can name it too.
package final class ForwardingPoint: Sendable {
  private struct State {
    var listener: (port: UInt16, context: TLSContext)?
    var shelves: [[UInt8]: (access: ShelfAccess, shelf: PieceCache)] = [:]
  }

  private let state = Locked(State())

  package init() {}

  package var shelves: [PieceCache] { state.withLock { $0.shelves.values.map(\.shelf) } }

  func open(port: UInt16, context: TLSContext) { state.withLock { $0.listener = (port, context) } }

  /// Tells the sender of an offer that this receiver forwards. It must come before the acceptance.
  package func volunteer(for transfer: Transfer, in session: Session) {
    // A receiver that has needed a relay is nobody's neighbour.
    guard let (port, context) = state.withLock(\.listener), session.traffic.withLock(\.way) == .plain else { return }
    // The port that the sender has dialled may be a router's, which then leads here for the neighbours as well.
    let isReachedThere = HostPort(parsing: session.traffic.withLock(\.addresses.local)).port == String(port)
    let access = ShelfAccess(
      shelf: Machine.randomBytes(16), key: Machine.randomBytes(32), port: isReachedThere ? nil : port)
    let forwarder = Forwarder(transfer, in: session, context: context)
    state.withLock { state in
      state.shelves = state.shelves.filter { !$0.value.shelf.isClosed }
      state.shelves[access.shelf] = (access, forwarder.shelf)
    }
    session.core.incoming.forwarders.add(forwarder)
    forwarder.report(.available(access))
  }

  /// Serves a neighbour on the calling thread, if it proves its ticket.
  func serve(_ connection: Connection, shelf id: [UInt8], holder: Int, proof: [UInt8], whenAdmitted: () -> Void) throws
  {
    guard let (access, shelf) = state.withLock({ $0.shelves[id] }), case let ticket = access.ticket(for: holder),
      connection.peerKnows(ticket.secret, by: proof)
    else {
      return try connection.send(
        .refused(Fault(.notTrusted, "the receiver knows no such ticket"), isPairingOpen: false))
    }
    whenAdmitted()
    try shelf.sockets.holding(connection.socket) {
      try shelf.watching { wakeup in
        try connection.send(.joined(proof: connection.proof(of: ticket.secret), framesReceived: 0))
        var loop = PieceSendLoop(NeighbourConnection(connection), shelf: shelf, wakeup: wakeup)
        try loop.run()
      }
    }
  }
}
