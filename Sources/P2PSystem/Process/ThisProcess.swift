import Glibc

/// What affects the whole process, and so is for a program and not for a library.
package enum ThisProcess {
  package static var id: Int { Int(getpid()) }

  /// Ignores SIGPIPE, and keeps these for `wait`.
  ///
  /// Must come before the first thread starts, since threads inherit what is blocked.
  package static func hold(_ signals: [Signal]) {
    signal(SIGPIPE, SIG_IGN)
    var set = sigset_t(signals)
    pthread_sigmask(SIG_BLOCK, &set, nil)
  }

  /// Nil if none has come in that time.
  package static func wait(for signals: [Signal], within limit: Duration?) -> Signal? {
    var (set, time) = (sigset_t(signals), timespec(limit ?? .zero))
    return Signal(rawValue: limit == nil ? sigwaitinfo(&set, nil) : sigtimedwait(&set, nil, &time))
  }

  /// For good. No other thread may be reading the environment.
  package static func become(user: UInt32, group: UInt32, home: BytePath) throws(SystemError) {
    try systemCall { setgroups(0, nil) }
    try systemCall { setgid(group) }
    try systemCall { setuid(user) }
    try systemCall { home.withCString { setenv("HOME", $0, 1) } }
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
}

package enum Signal: Int32, Sendable {
  case hangup = 1, interrupt = 2, terminate = 15

  /// As `nohup` leaves SIGHUP. One that is held still comes.
  package var isIgnored: Bool {
    var action = sigaction()
    sigaction(rawValue, nil, &action)
    return unsafeBitCast(action.__sigaction_handler.sa_handler, to: Int.self) == unsafeBitCast(SIG_IGN, to: Int.self)
  }
}

extension sigset_t {
  fileprivate init(_ signals: [Signal]) {
    self.init()
    for signal in signals { sigaddset(&self, signal.rawValue) }
  }
}
