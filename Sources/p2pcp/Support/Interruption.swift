import Glibc
import P2PSystem

/// SIGINT and SIGTERM. A thread takes them, so no code here has to be safe in a signal handler.
enum Interruption {
  private static let taken = Locked<ExitCode?>(nil)

  /// Nil until a signal has come.
  static var exitCode: ExitCode? { taken.value }

  /// Must come before the first thread starts, since threads inherit what is blocked.
  static func holdSignals() {
    var signals = signals
    pthread_sigmask(SIG_BLOCK, &signals, nil)
  }

  /// Runs `work` as a task, cancels it at the first signal, and ends the process a second later, whatever is stuck.
  static func run(_ work: @escaping @Sendable () async -> Void) throws {
    try spawn("signals") {
      let task = Task.detached(operation: work)
      var (signals, number) = (signals, Int32(0))
      sigwait(&signals, &number)
      let code: ExitCode = number == SIGINT ? .interrupted : .terminated
      taken.value = code
      task.cancel()
      Machine.sleep(1)
      _exit(code.rawValue)
    }
  }

  private static var signals: sigset_t {
    var signals = sigset_t()
    sigemptyset(&signals)
    sigaddset(&signals, SIGINT)
    sigaddset(&signals, SIGTERM)
    return signals
  }
}
