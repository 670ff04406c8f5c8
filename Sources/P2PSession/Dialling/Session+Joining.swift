import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// How the dialler makes a further connection of a session.
extension Session {
  /// Throws unless the session's peer answers. Anybody else has then seen nothing but the start of a TLS handshake.
  func dial(_ route: Route, context: TLSContext, by deadline: Instant) throws -> Connection {
    let socket = try route.open(largestSegment: core.lifecycle.withLock(\.largestSegment))
    return try sockets.holding(socket) {
      try socket.finishConnecting(by: deadline)
      let connection = try Connection(socket, context: context, role: .client, by: deadline)
      guard connection.tls.peerFingerprint == secret.peer else { throw Fault(.notTrusted, "another key has answered") }
      return connection
    }
  }

  /// Proves the session's secret, and has the listener prove it. Returns the count of frames that it has received.
  func join(over connection: Connection, for purpose: Handshake.Purpose) throws -> UInt64 {
    try sockets.holding(connection.socket) {
      try connection.join(proving: secret.key) { .member(session: secret.id, proof: $0, purpose) }
    }
  }
}
