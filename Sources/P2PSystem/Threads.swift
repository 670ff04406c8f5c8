import CLinux
import Glibc

/// The system refuses another thread.
package struct ThreadShortage: Error, CustomStringConvertible {
  package var description: String {
    "cannot start a thread: the limit on processes (ulimit -u) or on memory (ulimit -v) is too low"
  }
}

/// Starts a thread that nobody joins: one stuck in a disk call must not hold up whoever started it.
///
/// The thread takes no signals, so a write to a closed pipe gives `EPIPE` without touching the process's handlers.
package func spawn(_ name: String, _ body: @escaping @Sendable () -> Void) throws(ThreadShortage) {
  final class Start {
    let run: () -> Void
    init(_ run: @escaping () -> Void) { self.run = run }
  }
  let start = Unmanaged.passRetained(
    Start {
      var signals = sigset_t()
      sigfillset(&signals)
      for fault in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP] { sigdelset(&signals, fault) }
      pthread_sigmask(SIG_SETMASK, &signals, nil)
      nameThread(name)
      body()
    })
  var (thread, attributes) = (pthread_t(), pthread_attr_t())
  pthread_attr_init(&attributes)
  defer { pthread_attr_destroy(&attributes) }
  // The default of 8 MiB a thread soon exhausts a limit on address space.
  pthread_attr_setstacksize(&attributes, 2 << 20)
  let result = pthread_create(
    &thread, &attributes,
    { start in
      Unmanaged<Start>.fromOpaque(start!).takeRetainedValue().run()
      return nil
    }, start.toOpaque())
  guard result == 0 else {
    start.release()
    throw ThreadShortage()
  }
  pthread_detach(thread)
}

/// As `top` and profilers show it.
package func nameThread(_ name: String) { linux_name_thread(name) }

/// Runs blocking work on a thread of its own, off Swift's cooperative pool.
///
/// Cancelling the task throws at once and leaves the work behind.
package func offload<Value: Sendable>(_ name: String, _ work: @escaping @Sendable () throws -> Value) async throws
  -> Value
{
  let outcome = Promise<Value>()
  try spawn(name) { outcome.resolve(Result(catching: work)) }
  return try await outcome.value
}
