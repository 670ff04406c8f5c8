import P2PSystem

/// How a connection has come about.
enum Way: Equatable {
  /// To a port that is open.
  case plain
  /// By both ends dialling each other at once, after a meeting at a relay.
  case punched
  /// `seen` is this end's address as the relay sees it, and nil behind a proxy. A listener is also told its `visitor`'s.
  case relayed(seen: SocketAddress?, visitor: SocketAddress? = nil)

  var isRelayed: Bool { if case .relayed = self { true } else { false } }
}

/// Why a session is on a relay.
package enum RelayReason: Sendable {
  case notTried, searching
  /// By this end's options.
  case notWanted
  case proxy
  /// This end listens only where nobody else can reach it.
  case bound
  /// The other end names no address: it has a proxy, or listens only where nobody else can reach it.
  case peerDeclines
  case blocked
  /// There was a direct way.
  case directLost
}
