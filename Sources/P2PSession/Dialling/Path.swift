import P2PSecurity
import P2PSystem
import P2PWire

/// How the dialler makes each connection of one link.
enum Path: Hashable, CustomStringConvertible {
  case plain(Route)
  case relayed(RelayRoute)
  /// Each takes a meeting at the relay, and so a session.
  case punched(RelayRoute)

  /// The one that `connection` has taken, if that was a plain one or by way of `relay`.
  init?(of connection: Connection, relay: RelayRoute?) {
    switch (connection.way, connection.remoteAddress, relay) {
    case (.plain, let address?, _): self = .plain(Route(address: address, interface: connection.socket.boundInterface))
    case (.relayed, _, let relay?): self = .relayed(relay)
    case (.punched, _, let relay?): self = .punched(relay)
    default: return nil
    }
  }

  var route: Route? { if case .plain(let route) = self { route } else { nil } }

  var description: String {
    switch self {
    case .plain(let route): route.description
    case .relayed(let relay), .punched(let relay): "the relay \(relay.url.address)"
    }
  }

  /// A punched path starts at its relay too. Closing `sockets` ends the waits.
  func connect(
    context: TLSContext, among sockets: SocketGroup, largestSegment: Int?, by deadline: Instant,
    shakingHandsBy handshakeDeadline: () -> Instant
  ) throws -> Connection {
    switch self {
    case .plain(let route):
      let socket = try route.open(largestSegment: largestSegment)
      return try sockets.holding(socket) {
        try socket.finishConnecting(by: deadline)
        return try Connection(socket, context: context, role: .client, by: handshakeDeadline())
      }
    case .relayed(let relay), .punched(let relay):
      return try relay.connect(
        context: context, among: sockets, largestSegment: largestSegment, by: handshakeDeadline())
    }
  }
}
