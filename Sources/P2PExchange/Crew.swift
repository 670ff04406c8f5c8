import P2PSystem
import P2PWire

extension Transfer {
  /// Runs work on a thread of its own. An error ends the transfer; `last` runs whatever happens.
  package func start(
    _ name: String, timedBy watches: Stopwatches, _ work: @escaping @Sendable (Stopwatch) throws -> Void,
    last: @escaping @Sendable () -> Void = {}
  ) {
    @Sendable func leave() {
      threads.withLock { $0 -= 1 }
      bell.ring()
    }
    threads.withLock { $0 += 1 }
    do {
      try spawn(name) { [self] in
        do {
          try watches.time { watch in
            watch.assign(to: self)
            try work(watch)
          }
        } catch { abort(error) }
        last()
        deliverReports()
        leave()
      }
    } catch {
      abort(error)
      last()
      leave()
    }
  }

  /// Gives a chore its thread. The chore that settles entries `reports` them, so a slow callback slows it down.
  package func start(
    _ name: String, _ chore: any Chore, timedBy watches: Stopwatches, reports: Bool = false,
    last: @escaping @Sendable () -> Void = {}
  ) {
    start(
      name, timedBy: watches,
      { [self] watch in
        func look() throws -> Void? {
          guard !isOver else { return () }
          watch.lap(.disk)
          let hasWorked = try chore.step(now: Machine.now) { [self] in
            watch.lap(.disk)
            try proceed()
          }
          watch.lap(nil)
          if reports { deliverReports() }
          return hasWorked ? () : nil
        }
        while !isOver { try bell.wait(until: Machine.now + 0.1, for: look) }
      }, last: last)
  }

  /// Waits for the outcome and for the last callback. Cancelling the task ends the transfer.
  package func completion() async throws -> Counts {
    defer { observer.value = Observer() }
    do {
      return try await offload("report", reportUntilOver)
    } catch {
      abort(error)
      // The threads save what they can. One that is stuck in a disk call or a callback is left behind.
      await bell.linger(for: Task.isCancelled ? 0.1 : 1) { [threads] in threads.value == 0 }
      throw error
    }
  }
}
