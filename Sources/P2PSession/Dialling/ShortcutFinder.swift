import P2PSecurity
import P2PSystem

/// Looks for a shorter way to the peer of a session that runs through a tunnel, and moves the session there.
enum ShortcutFinder {
  /// A tiny transfer is over by then.
  private static let firstPause = Duration.milliseconds(50)
  /// A firewall may take more frequent tries for a port scan.
  private static let longestPause = Duration.seconds(30)

  /// Blocks for as long as the session lasts, since one that loses its shortcut returns to the tunnel.
  static func search(
    among shortcuts: SessionSettings.Shortcuts, for session: Session, context: TLSContext, isInTunnel: () -> Bool
  ) {
    var pause = firstPause
    while (try? session.closed.wait(until: .now + pause)) == nil {
      pause = min(pause * 2, longestPause)
      for address in isInTunnel() ? shortcuts.addresses() : [] where !session.isClosing {
        let path = Path.plain(Route(address: address))
        guard let connection = try? session.dial(path, context: context, by: .now + .seconds(2)) else { continue }
        session.move(to: connection)
        pause = max(pause, .seconds(5))
        break
      }
    }
  }
}
