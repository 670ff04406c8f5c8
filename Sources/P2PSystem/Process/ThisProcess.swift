import Glibc

/// What affects the whole process, and so is for a program and not for a library.
package enum ThisProcess {
  /// Ignores SIGPIPE, and keeps SIGINT and SIGTERM for `waitForSignal`.
  ///
  /// Must come before the first thread starts, since threads inherit what is blocked.
  package static func holdSignals() {
    signal(SIGPIPE, SIG_IGN)
    var signals = heldSignals
    pthread_sigmask(SIG_BLOCK, &signals, nil)
  }

  /// Returns true for SIGINT, and false for SIGTERM.
  package static func waitForSignal() -> Bool {
    var (signals, number) = (heldSignals, Int32(0))
    sigwait(&signals, &number)
    return number == SIGINT
  }

  /// Skips the libraries' exit handlers, which would free what an abandoned thread may still be using.
  package static func exit(_ code: Int32) -> Never { _exit(code) }

  /// A socket or file that took a closed descriptor's number would get our messages, or be sent as input.
  package static func occupyStandardDescriptors() {
    for number in [STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO] where fcntl(number, F_GETFD) == -1 {
      // Opened the wrong way round, so that using it still fails and no payload is taken for empty or written.
      _ = open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY)
    }
  }

  private static var heldSignals: sigset_t {
    var signals = sigset_t()
    sigemptyset(&signals)
    for number in [SIGINT, SIGTERM] { sigaddset(&signals, number) }
    return signals
  }
}
