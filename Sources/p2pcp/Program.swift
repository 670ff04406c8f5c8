import Glibc
import P2PSystem

/// The life of the process: one command runs as one task, which a signal cancels.
@main
enum Program {
  static let version = "1.0.0"

  static func main() {
    occupyStandardDescriptors()
    raiseDescriptorLimit()
    signal(SIGPIPE, SIG_IGN)
    Interruption.holdSignals()

    let words = (1..<max(1, Int(CommandLine.argc))).compactMap { CommandLine.unsafeArgv[$0] }
    let invocation = Invocation(words.map { BytePath(cString: $0) })
    let console = Console(invocation.style)
    let outcome = Promise<ExitCode>()
    let task = Task.detached {
      do {
        outcome.resolve(.success(try await invocation.run(console)))
      } catch {
        outcome.resolve(.success(console.report(Failure(error))))
      }
    }
    Interruption.onSignal { task.cancel() }

    let code = console.close(after: (try? outcome.wait()) ?? .failed)
    // Not `exit`: the libraries' exit handlers would free what an abandoned thread may still be using.
    _exit((code == .success ? code : Interruption.exitCode ?? code).rawValue)
  }

  /// A socket or file that took a closed descriptor's number would get our messages, or be sent as input.
  private static func occupyStandardDescriptors() {
    for number in [STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO] where fcntl(number, F_GETFD) == -1 {
      // Opened the wrong way round, so that using it still fails and no payload is taken for empty or written.
      _ = open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY)
    }
  }

  private static func raiseDescriptorLimit() {
    let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
    var limit = rlimit()
    guard getrlimit(resource, &limit) == 0 else { return }
    limit.rlim_cur = limit.rlim_max
    setrlimit(resource, &limit)
  }
}
