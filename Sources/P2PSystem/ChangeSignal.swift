import Glibc

/// Tells waiting threads and tasks that something has changed, and that they should look again.
///
/// A waiter notes `changeCount` before it looks, so a change between the look and the wait is not lost.
package final class ChangeSignal: @unchecked Sendable {
  private let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
  private let condition = UnsafeMutablePointer<pthread_cond_t>.allocate(capacity: 1)
  private var changeCount: UInt64 = 0
  private var tasks: [CheckedContinuation<Void, Never>] = []

  package init() {
    var attributes = pthread_condattr_t()
    pthread_condattr_init(&attributes)
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC)
    pthread_cond_init(condition, &attributes)
    pthread_mutex_init(mutex, nil)
  }

  deinit {
    pthread_cond_destroy(condition)
    condition.deallocate()
    mutex.deallocate()
  }

  package var count: UInt64 { locked { changeCount } }

  @Sendable package func notify() {
    let woken = locked {
      changeCount += 1
      return exchange(&tasks, with: [])
    }
    pthread_cond_broadcast(condition)
    for task in woken { task.resume() }
  }

  /// Blocks the thread until `look` finds something. Returns nil at the deadline.
  ///
  /// Where time alone can change what `look` finds, `interval` says after each look how soon.
  package func wait<Found>(
    until deadline: Instant = .never, for look: () throws -> Found?, every interval: () -> Duration = { .forever }
  ) rethrows -> Found? {
    while true {
      let seen = count
      if let found = try look() { return found }
      var time = timespec(min(deadline, .now + interval()) - SuspendingClock().systemEpoch)
      locked { while changeCount == seen, pthread_cond_timedwait(condition, mutex, &time) == 0 {} }
      if Instant.now >= deadline { return try look() }
    }
  }

  /// Suspends the task until `look` finds something. Throws `CancellationError` if the task is cancelled first.
  package func next<Found>(isolation: isolated (any Actor)? = #isolation, _ look: () throws -> Found?) async throws
    -> Found
  {
    while true {
      let seen = count
      if let found = try look() { return found }
      try Task.checkCancellation()
      await withTaskCancellationHandler {
        await withCheckedContinuation { task in
          let waits = locked {
            if changeCount == seen { tasks.append(task) }
            return changeCount == seen
          }
          if !waits { task.resume() }
        }
      } onCancel: {
        notify()
      }
    }
  }

  /// As `next`, but returns nil at the deadline.
  package func next<Found>(
    until deadline: Instant, isolation: isolated (any Actor)? = #isolation, _ look: () throws -> Found?
  ) async throws -> Found? {
    if let found = try look() { return found }
    let timer = Task {
      try await Task.sleep(until: deadline, clock: .suspending)
      notify()
    }
    defer { timer.cancel() }
    return try await next { () -> Found?? in
      if let found = try look() { return found }
      return Instant.now < deadline ? nil : .some(nil)
    }
  }

  /// Waits a short while for a condition, even in a task that has been cancelled.
  package func waitIgnoringCancellation(for duration: Duration, until holds: @escaping @Sendable () -> Bool) async {
    guard !holds() else { return }
    let waiting = Task { try await next { holds() ? () : nil } }
    let timer = Task {
      try await Task.sleep(for: duration)
      waiting.cancel()
    }
    _ = await waiting.result
    timer.cancel()
  }

  private func locked<Result>(_ body: () -> Result) -> Result {
    pthread_mutex_lock(mutex)
    defer { pthread_mutex_unlock(mutex) }
    return body()
  }
}
