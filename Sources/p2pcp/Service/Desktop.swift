internal import CSystemd
import P2PSystem

/// Notifications through the session bus. They wait in line, so that a slow bus holds up no transfer.
enum Desktop {
  private typealias Notice = (summary: String, body: String)

  /// More would only bury the screen.
  private static let mostWaiting = 4
  /// The first is being shown.
  private static let waiting = Locked<[Notice]>([])
  private static let changes = ChangeSignal()

  /// Both texts must be safe for a terminal.
  static func notify(_ summary: String, body: String) {
    guard ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"].contains(where: { Machine.environment($0) != nil }) else {
      return
    }
    let markup = body.replacing("&", with: "&amp;").replacing("<", with: "&lt;").replacing(">", with: "&gt;")
    waiting.withLock { waiting in
      guard waiting.count < mostWaiting, !waiting.isEmpty || (try? spawn("notify", showAll)) != nil else { return }
      waiting.append((summary, markup))
    }
  }

  /// Gives those that wait a moment, before the process ends.
  static func finish() async {
    await changes.waitIgnoringCancellation(for: .milliseconds(300)) { waiting.value.isEmpty }
  }

  @Sendable private static func showAll() {
    var next = waiting.value.first
    while let notice = next {
      systemd_notify_desktop(notice.summary, notice.body)
      next = waiting.withLock { waiting in
        waiting.removeFirst()
        return waiting.first
      }
    }
    changes.notify()
  }
}
