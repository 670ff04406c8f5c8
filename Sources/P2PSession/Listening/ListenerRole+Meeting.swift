import P2PSecurity
import P2PSystem
import P2PWire

extension ListenerRole {
  /// Tells the session's peer where this end may be reached without the relay, and dials the peer until it has found a
  /// way or given up. Each connection that comes of it goes to `take`, as a stranger's would.
  func meet(_ theirs: DirectWays, on connection: Connection, for session: Session, take: (Socket) -> Void) throws {
    let count = meetings.withLock { $0.takeNext() }
    defer { meetings.withLock { $0 -= 1 } }
    guard count <= 2 * Limits.streams else { throw Fault(.limit, "a session has too many meetings at once") }
    guard case .relayed(let seen, _) = connection.way else { throw Fault.outOfOrder }

    var punch = try? HolePunch(at: connection, host: port.address)
    // A router may forward the port, and a cloud passes every port of its public address on.
    let forwarded = punch == nil ? nil : seen?.ip.map { SocketAddress($0, port: port.address.port) }
    let listening = seen == nil ? [] : port.address.offered(seenAs: forwarded, on: port.interfaces)
    let ours = DirectWays(listening: listening, punching: punch?.addresses ?? [])
    let obstacle: RelayReason? = seen == nil ? .proxy : ours == DirectWays() ? .bound : nil
    session.traffic.withLock {
      $0.relayReason = obstacle ?? ($0.relayReason == .notTried ? .searching : $0.relayReason)
    }
    expectMove(within: HolePunch.patience * 2)
    try session.sockets.holding(connection.socket) {
      try connection.send(.joined(proof: connection.proof(of: session.secret.key), framesReceived: 0), .ways(ours))
      punch?.start(dialling: theirs.punching)
      var isBlocked = true
      while let socket = punch?.nextConnection() {
        isBlocked = false
        take(socket)
      }
      if isBlocked, obstacle == nil { session.traffic.withLock { $0.relayReason = .blocked } }
    }
  }
}
