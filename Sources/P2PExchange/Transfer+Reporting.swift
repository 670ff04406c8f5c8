import P2PSystem
import P2PWire

/// The application's callbacks. They may block, so only the library's own threads call them.
package struct TransferObserver: Sendable {
  package var onEntry: (@Sendable (SettledEntry) -> Void)?
  package var onProgress: (@Sendable (Transfer.Tally, _ bytesPerSecond: Double) -> Void)?

  package init() {}
}

extension Transfer {
  private static let progressInterval = Duration.milliseconds(205)

  /// Blocks until the transfer is over and, if it has succeeded, until all of it has been reported.
  @Sendable func reportUntilOver() throws -> TransferCounts {
    var meter = RateMeter(now: .now)
    while true {
      if let summary = try outcome.wait(until: .now + Self.progressInterval) {
        changes.wait { threads.value == 0 ? () : nil }
        deliverReports()
        // `finished` can arrive before the last `received`, and resent chunks may go uncounted. Force progress to 100%.
        if summary.isComplete { tally.withLock { $0.alreadyPresent = max($0.alreadyPresent, $0.total?.bytes ?? 0) } }
        reportProgress(rate: Double(tally.withLock(\.moved)) / max(summary.duration / .seconds(1), 1e-6))
        var followUps = tally.withLock(\.followUps)
        followUps.bottleneck = summary.bottleneck
        return summary + followUps
      }
      reportProgress(rate: meter.note(tally.withLock(\.moved), at: .now))
    }
  }

  /// Of a transfer that has been cut short.
  package var countsSoFar: TransferCounts { tally.withLock { $0.summary + $0.followUps } }

  package func deliverReports() {
    guard tally.withLock({ !$0.reports.isEmpty }) else { return }
    callbackTurn.withLock { _ in
      let reports = tally.withLock { exchange(&$0.reports, with: []) }
      let onEntry = observer.withLock(\.onEntry)
      for report in reports.joined() {
        if case .passed = report.outcome { continue }
        onEntry?(report)
        guard let outcome = report.followUp?() else { continue }
        var sequel = report
        (sequel.outcome, sequel.isFollowUp) = (outcome, true)
        tally.withLock { $0.followUps.add(sequel) }
        onEntry?(sequel)
      }
    }
  }

  /// Skipped while `onEntry` runs, so that a slow callback cannot keep a failure from being noticed.
  private func reportProgress(rate: Double) {
    callbackTurn.withLockIfAvailable { _ in observer.withLock(\.onProgress)?(tally.value, rate) }
  }
}

/// A rate over the last few seconds.
package struct RateMeter {
  private var samples: [(time: Instant, count: UInt64)]

  package init(now: Instant) { samples = [(now, 0)] }

  /// As of a moment between two calls of `note`, however long ago the last one was.
  package func rate(with count: UInt64, at now: Instant) -> Double {
    var copy = self
    return copy.note(count, at: now)
  }

  package mutating func note(_ count: UInt64, at now: Instant) -> Double {
    while samples.count > 1, now - samples[1].time > .seconds(2) { samples.removeFirst() }
    samples.append((now, count))
    return Double(count - samples[0].count) / max((now - samples[0].time) / .seconds(1), 1e-6)
  }
}
