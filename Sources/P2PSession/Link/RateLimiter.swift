import P2PSystem

/// Holds all the connections of a session to one rate, in slices of a hundredth of a second.
final class RateLimiter: Sendable {
  let slice: Int
  private let bytesPerSecond: Double
  /// When all that has been charged will have been paid for.
  private let paidUntil = Locked<Seconds>(0)

  /// How much of a pause may be made up for, so that late wake-ups do not lower the rate.
  private static let slack: Seconds = 0.05

  init(bytesPerSecond: Int) {
    self.bytesPerSecond = Double(bytesPerSecond)
    slice = min(max(bytesPerSecond / 100, 16), 256 << 10)
  }

  /// Returns the moment from which these bytes may be sent.
  @discardableResult
  func charge(_ count: Int) -> Seconds {
    let now = Machine.now
    return paidUntil.withLock { paidUntil in
      let start = paidUntil == 0 ? now : max(paidUntil, now - Self.slack)
      paidUntil = start + Double(count) / bytesPerSecond
      return start
    }
  }

  /// How long from now until a further `count` bytes would be paid for.
  func delay(after count: Int) -> Seconds { max(paidUntil.value - Machine.now, 0) + Double(count) / bytesPerSecond }
}
