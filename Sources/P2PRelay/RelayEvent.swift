import P2PSystem
import P2PWire

/// What a relay has to tell. None names a room, since that is a listener's secret.
package enum RelayEvent: Equatable, Sendable {
  case waiting(SocketAddress, listeners: Int)
  case left(SocketAddress, listeners: Int)
  /// At most one in a second.
  case refused(SocketAddress, RelayFrame.Refusal)
  /// A pair of connections has ended.
  case carried(bytes: Int, visitor: SocketAddress, listener: SocketAddress)
}
