import P2PSystem
import P2PWire

extension Transfer {
  /// Runs work on a thread of its own. An error ends the transfer; `last` runs whatever happens.
  package func start(
    _ name: String, timedBy timers: ActivityTimers, _ work: @escaping @Sendable (ActivityTimer) throws -> Void,
    last: @escaping @Sendable () -> Void = {}
  ) {
    @Sendable func leave() {
      threads.withLock { $0 -= 1 }
      changes.notify()
    }
    threads.withLock { $0 += 1 }
    do {
      try spawn(name) { [self] in
        do {
          try timers.time { timer in
            timer.assign(to: self)
            try work(timer)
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

  package var threadCount: Int { threads.value }

  package func start(_ worker: any DiskWorker, timedBy timers: ActivityTimers) {
    start(worker.name, timedBy: timers) { [self] in try run(worker, $0) }
  }

  package func startWhenWoken(_ worker: any DiskWorker, timedBy timers: ActivityTimers) {
    worker.signal.startThread.value = { [self] in start(worker, timedBy: timers) }
    whenOver { [signal = worker.signal] in signal.startThread.value = nil }
  }

  /// Takes a worker's steps until the transfer is over. One that settles entries also reports them, so that a slow
  /// callback slows it down.
  package func run(_ worker: any DiskWorker, _ timer: ActivityTimer) throws {
    func look() throws -> Void? {
      guard !isOver else { return () }
      timer.begin(.disk)
      let hasWorked = try worker.step(now: .now) { [self] in
        timer.begin(.disk)
        try throwIfOver()
      }
      timer.begin(nil)
      if worker.reportsEntries { deliverReports() }
      return hasWorked ? () : nil
    }
    whenOver(worker.signal.changes.notify)
    while !isOver { try worker.signal.changes.wait(for: look, every: { worker.timerInterval }) }
  }

  /// Waits for the outcome and for the last callback. Cancelling the task ends the transfer.
  package func completion() async throws -> TransferCounts {
    defer { observer.value = TransferObserver() }
    do {
      return try await offload("report", reportUntilOver)
    } catch {
      abort(error)
      // The threads save what they can. One that is stuck in a disk call or a callback is left behind.
      await changes.waitIgnoringCancellation(for: Task.isCancelled ? .milliseconds(100) : .seconds(1)) { [threads] in
        threads.value == 0
      }
      throw error
    }
  }
}
