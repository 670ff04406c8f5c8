import P2PSystem
import P2PWire

/// The threads of one transfer, and the application's callbacks that they call.
struct Crew {
  var threads = 0
  let observer = Locked(Observer())
}

struct Observer: Sendable {
  var onEntry: (@Sendable (EntryReport) -> Void)?
  var onProgress: (@Sendable (TransferProgress) -> Void)?
}

extension Transfer {
  /// Runs work on a thread of its own. An error ends the transfer; `last` runs whatever happens.
  func start(
    _ name: String, timedBy watches: Stopwatches, _ work: @escaping @Sendable (Stopwatch) throws -> Void,
    last: @escaping @Sendable () -> Void = {}
  ) {
    @Sendable func leave() {
      crew.withLock { $0.threads -= 1 }
      bell.ring()
    }
    crew.withLock { $0.threads += 1 }
    do {
      try spawn(name) { [self] in
        do { try watches.time(work) } catch { abort(error) }
        last()
        deliverReports()
        leave()
      }
    } catch {
      abort(error)
      leave()
    }
  }

  /// Gives a chore its thread. The chore that settles entries `reports` them, so a slow callback slows it down.
  func start(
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

  /// Waits for the outcome, and reports progress meanwhile. Cancelling the task ends the transfer.
  func completion() async throws -> TransferSummary {
    let observer = crew.value.observer
    let ticker = observer.value.onProgress == nil ? nil : Task { await reportProgress() }
    do {
      let summary = try await outcome.value
      try await bell.next { crew.value.threads == 0 ? () : nil }
      ticker?.cancel()
      await ticker?.value
      deliverReports()
      // The receiver's last word can overtake its receipts for chunks, and a chunk that came twice may get none.
      if summary.isComplete { tally.withLock { $0.spared = max($0.spared, $0.total?.bytes ?? 0) } }
      observer.value.onProgress?(progress(rate: Double(tally.value.moved) / max(summary.duration.seconds, 1e-6)))
      return summary
    } catch {
      abort(error)
      ticker?.cancel()
      await ticker?.value
      // The threads save what they can. One that is stuck in a disk call is left behind.
      await bell.linger(for: Task.isCancelled ? 0.1 : 1) { [crew] in crew.value.threads == 0 }
      throw error
    }
  }

  private func deliverReports() {
    guard tally.withLock({ !$0.reports.isEmpty }) else { return }
    crew.value.observer.withLock { observer in
      let reports = tally.withLock { tally in
        defer { tally.reports = [] }
        return tally.reports
      }
      if let onEntry = observer.onEntry { reports.forEach(onEntry) }
    }
  }

  private func reportProgress() async {
    var meter = RateMeter(now: Machine.now)
    while (try? await Task.sleep(for: .milliseconds(205))) != nil {
      let progress = progress(rate: meter.note(tally.withLock(\.moved), at: Machine.now))
      crew.value.observer.withLock { $0.onProgress?(progress) }
    }
  }

  private func progress(rate: Double) -> TransferProgress {
    tally.withLock { tally in
      TransferProgress(
        bytes: Int(min(tally.moved + tally.spared, tally.total?.bytes ?? .max)),
        totalBytes: tally.total.map { Int($0.bytes) }, files: tally.filesSettled,
        totalFiles: tally.total.map { Int($0.files) }, bytesPerSecond: rate, isAccepted: tally.start != nil)
    }
  }
}

/// A rate over the last few seconds.
struct RateMeter {
  private var samples: [(time: Seconds, count: UInt64)]

  init(now: Seconds) { samples = [(now, 0)] }

  mutating func note(_ count: UInt64, at now: Seconds) -> Double {
    while samples.count > 1, now - samples[1].time > 2 { samples.removeFirst() }
    samples.append((now, count))
    return Double(count - samples[0].count) / max(now - samples[0].time, 1e-6)
  }
}
