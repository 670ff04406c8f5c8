/// Holds any number of connections to one rate, in slices of a hundredth of a second.
package final class RateLimiter: Sendable {
  package let slice: Int
  private let bytesPerSecond: Double
  /// When all that has been charged will have been paid for.
  private let paidUntil = Locked(Instant.longAgo)

  /// How much of a pause may be made up for, so that late wake-ups do not lower the rate.
  private static let slack = Duration.milliseconds(50)

  package init(bytesPerSecond: Int) {
    self.bytesPerSecond = Double(bytesPerSecond)
    slice = min(max(bytesPerSecond / 100, 16), 256 << 10)
  }

  /// Returns the moment from which these bytes may be sent.
  @discardableResult
  package func charge(_ count: Int) -> Instant {
    let now = Instant.now
    return paidUntil.withLock { paidUntil in
      let start = paidUntil == .longAgo ? now : max(paidUntil, now - Self.slack)
      paidUntil = start + .seconds(Double(count) / bytesPerSecond)
      return start
    }
  }

  /// When a further `count` bytes would be paid for.
  package func time(after count: Int) -> Instant {
    max(paidUntil.value, .now) + .seconds(Double(count) / bytesPerSecond)
  }
}
