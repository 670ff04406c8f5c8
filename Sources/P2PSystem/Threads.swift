import CLinux
import Glibc

/// The system refuses another thread.
package struct ThreadShortage: Error, CustomStringConvertible {
  package init() {}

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
      linux_name_thread(name)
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

/// State behind a lock.
package final class Locked<State>: @unchecked Sendable {
  private let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
  private let state = UnsafeMutablePointer<State>.allocate(capacity: 1)

  package init(_ initial: State) {
    pthread_mutex_init(mutex, nil)
    state.initialize(to: initial)
  }

  deinit {
    state.deinitialize(count: 1).deallocate()
    mutex.deallocate()
  }

  @discardableResult
  package func withLock<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    pthread_mutex_lock(mutex)
    defer { pthread_mutex_unlock(mutex) }
    return try body(&state.pointee)
  }

  package func withLockIfAvailable(_ body: (inout State) -> Void) {
    guard pthread_mutex_trylock(mutex) == 0 else { return }
    defer { pthread_mutex_unlock(mutex) }
    body(&state.pointee)
  }

  package func withLock<Value>(_ field: KeyPath<State, Value>) -> Value { withLock { $0[keyPath: field] } }

  package var value: State {
    get { withLock { $0 } }
    set { withLock { $0 = newValue } }
  }
}

/// A result that is given once and awaited by any number of threads or tasks.
package final class Promise<Value: Sendable>: Sendable {
  private let outcome = Locked<Result<Value, any Error>?>(nil)
  private let changes = ChangeSignal()

  package init() {}

  /// Only the first result counts: it is the cause, and later ones are its consequences.
  ///
  /// If this is the first, `announce` runs before anybody can see it, and nothing that it sets off can overtake it.
  @discardableResult
  package func resolve(_ result: Result<Value, any Error>, announce: () -> Void = {}) -> Bool {
    defer { changes.notify() }
    return outcome.withLock { outcome in
      guard outcome == nil else { return false }
      announce()
      outcome = result
      return true
    }
  }

  package var result: Result<Value, any Error>? { outcome.value }
  package var value: Value { get async throws { try await changes.next { try result?.get() } } }

  /// Waits a short while for the result, even in a task that has been cancelled.
  package func waitIgnoringCancellation(for duration: Seconds) async {
    await changes.waitIgnoringCancellation(for: duration) { self.result != nil }
  }

  package func wait(until deadline: Seconds = .infinity) throws -> Value? {
    try changes.wait(until: deadline) { try result?.get() }
  }
}
