import P2PSecurity
import P2PSystem

/// Looks for a shorter way to the peer of a session that runs through a tunnel, and moves the session there.
final class ShortcutFinder: Sendable {
  private let found = Locked<Connection?>(nil)

  /// A tiny transfer is over by then.
  private static let firstPause = Duration.milliseconds(50)
  /// A firewall may take more frequent tries for a port scan.
  private static let longestPause = Duration.seconds(30)

  var hasConnection: Bool { found.value != nil }

  /// One that has reached the peer, and is to be the next control connection.
  func takeConnection() -> Connection? { found.withLock { $0.take() } }

  /// Blocks for as long as the session lasts, since one that loses its shortcut returns to the tunnel.
  func search(
    among shortcuts: SessionSettings.Shortcuts, for session: Session, context: TLSContext, isInTunnel: () -> Bool
  ) {
    var pause = Self.firstPause
    while (try? session.closed.wait(until: .now + pause)) == nil {
      pause = min(pause * 2, Self.longestPause)
      for address in isInTunnel() ? shortcuts.addresses() : [] where !session.isClosing {
        guard let connection = try? session.dial(Route(address: address), context: context, by: .now + .seconds(2))
        else { continue }
        found.value = connection
        session.interruptControl()
        pause = max(pause, .seconds(5))
        break
      }
    }
  }
}
