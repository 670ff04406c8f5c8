import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// How the dialler makes a further connection of a session.
extension Session {
  /// Throws unless the session's peer answers. Anybody else has then seen nothing but the start of a TLS handshake.
  func dial(_ path: Path, context: TLSContext, by deadline: Instant) throws -> Connection {
    guard case .punched(let relay) = path else {
      let largestSegment = core.lifecycle.withLock(\.largestSegment)
      return try requirePeer(
        on: path.connect(context: context, among: sockets, largestSegment: largestSegment, by: deadline) { deadline })
    }
    return try punch(at: meet(at: relay, context: context, by: deadline), context: context)
  }

  /// Proves the session's secret, and has the listener prove it. Returns the count of frames that it has received.
  func join(over connection: Connection, for purpose: Handshake.Purpose) throws -> UInt64 {
    try sockets.holding(connection.socket) {
      try connection.join(proving: secret.key) { .member(session: secret.id, proof: $0, purpose) }
    }
  }

  /// The listener dials from here on, for as long as the connection stays open.
  struct Meeting {
    let connection: Connection
    let theirs: DirectWays
    fileprivate let punch: HolePunch?
  }

  /// Trades addresses with the listener, which tells them to nobody but the session's peer.
  func meet(at relay: RelayRoute, context: TLSContext, by deadline: Instant) throws -> Meeting {
    let connection = try dial(.relayed(relay), context: context, by: deadline)
    let punch = try HolePunch(at: connection, host: nil)
    _ = try join(over: connection, for: .meeting(DirectWays(punching: punch?.addresses ?? [])))
    guard case .ways(let theirs) = try sockets.holding(connection.socket, { try connection.receive() }) else {
      throw Fault.outOfOrder
    }
    return Meeting(connection: connection, theirs: theirs, punch: punch)
  }

  func punch(at meeting: Meeting, context: TLSContext) throws -> Connection {
    var punch = meeting.punch
    punch?.start(dialling: meeting.theirs.punching)
    return try sockets.holding(meeting.connection.socket) {
      while let socket = punch?.nextConnection() {
        let connection = try? sockets.holding(socket) {
          try requirePeer(
            on: Connection(socket, way: .punched, context: context, role: .client, by: .now + HolePunch.patience))
        }
        if let connection { return connection }
      }
      throw SystemError.timedOut
    }
  }

  private func requirePeer(on connection: Connection) throws -> Connection {
    guard connection.tls.peerFingerprint == secret.peer else { throw Fault(.notTrusted, "another key has answered") }
    return connection
  }
}
