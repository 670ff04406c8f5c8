internal import CSystemd
import P2PSystem

/// systemd, if it has started this process.
enum ServiceManager {
  /// `status` is what `systemctl status` shows, and is safe for a terminal.
  static func tellReady(status: String) {
    if Machine.environment("NOTIFY_SOCKET") != nil { systemd_notify("READY=1\nSTATUS=\(status)") }
  }
}
