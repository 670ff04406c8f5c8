import P2PSystem

/// SIGINT and SIGTERM, and for a listener SIGHUP. A thread takes them, so no code here has to be safe in a signal handler.
enum Interruption {
  private static let held = Locked<[Signal]>([])
  private static let hasHangup = Locked(false)
  private static let hangups = ChangeSignal()
  private static let taken = Locked<ExitCode?>(nil)

  /// From the signal until the process is ended. A handler of the cancellation may ask for more.
  static let grace = Locked(Duration.seconds(1))

  /// Nil until a signal has come.
  static var exitCode: ExitCode? { taken.value }

  /// Must come before the first thread starts.
  static func hold(reloads: Bool) {
    held.value = [.interrupt, .terminate] + (reloads ? [.hangup] : [])
    ThisProcess.hold(held.value)
  }

  /// Several that come while nobody waits are one.
  static func nextHangup() async throws {
    try await hangups.next { hasHangup.withLock { exchange(&$0, with: false) } ? () : nil }
  }

  /// Runs `work` as a task, cancels it at the first signal, and ends the process after `grace`, whatever is stuck.
  static func run(_ work: @escaping @Sendable () async -> Void) throws {
    try spawn("signals") {
      let task = Task.detached(operation: work)
      let code = waitForEnd()
      taken.value = code
      task.cancel()
      Machine.sleep(grace.value)
      ThisProcess.exit(code.rawValue)
    }
  }

  /// A terminal that is closed sends SIGHUP too, and must not leave a listener behind that nobody sees. One that has
  /// outlived its terminal, or runs under `nohup`, is meant to stay.
  private static func waitForEnd() -> ExitCode {
    let signals = held.value
    var hasTerminal: Bool { signals.contains(.hangup) && !Signal.hangup.isIgnored && Terminal.openControlling() != nil }
    // In looks and not in seconds, since the process may have been stopped meanwhile.
    var looksLeft = 0
    while true {
      looksLeft = hasTerminal ? 2 : max(looksLeft - 1, 0)
      let isAttached = looksLeft > 0
      guard let signal = ThisProcess.wait(for: signals, within: isAttached ? .seconds(1) : nil) else { continue }
      guard signal == .hangup else { return signal == .interrupt ? .interrupted : .terminated }
      if isAttached {
        // A shell that leaves signals its jobs first.
        Machine.sleep(.milliseconds(300))
        guard hasTerminal else { return .terminated }
      }
      hasHangup.value = true
      hangups.notify()
    }
  }
}
