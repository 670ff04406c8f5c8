import P2PSecurity
import P2PSystem

/// A relay: it joins the connections of listeners and their visitors, and never dials or stores anything.
package final class RelayServer: Sendable {
  private let port: Socket
  private let isClosed = Locked(false)

  /// Serves a listening socket on two threads of its own, so that no handshake delays the bytes of others.
  /// `onEvent` must not block.
  package init(
    on port: Socket, token: RelayToken, limits: RelayLimits, bytesPerSecond: Int?,
    onEvent: @escaping @Sendable (RelayEvent) -> Void
  ) throws {
    self.port = port
    let pump = try Pump(bytesPerSecond: bytesPerSecond, onEvent: onEvent)
    nonisolated(unsafe) let lobby = try Lobby(
      on: port, Switchboard(token: token, limits: limits), pump: pump, onEvent: onEvent)
    do {
      try spawn("pump") { [isClosed] in pump.run { isClosed.value } }
      try spawn("lobby") { [isClosed] in lobby.run { isClosed.value } }
    } catch {
      close()
      throw error
    }
  }

  /// Frees the port now, and ends all connections within a second.
  package func close() {
    isClosed.value = true
    port.interrupt()
  }
}
