import P2PSystem

/// SIGINT and SIGTERM. A thread takes them, so no code here has to be safe in a signal handler.
enum Interruption {
  private static let taken = Locked<ExitCode?>(nil)

  /// From the signal until the process is ended. A handler of the cancellation may ask for more.
  static let grace = Locked(Duration.seconds(1))

  /// Nil until a signal has come.
  static var exitCode: ExitCode? { taken.value }

  /// Runs `work` as a task, cancels it at the first signal, and ends the process after `grace`, whatever is stuck.
  static func run(_ work: @escaping @Sendable () async -> Void) throws {
    try spawn("signals") {
      let task = Task.detached(operation: work)
      let code: ExitCode = ThisProcess.waitForSignal() ? .interrupted : .terminated
      taken.value = code
      task.cancel()
      Machine.sleep(grace.value)
      ThisProcess.exit(code.rawValue)
    }
  }
}
