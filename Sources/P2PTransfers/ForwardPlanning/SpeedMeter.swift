import P2PSystem

/// How fast pieces arrive while any are due. Idle time does not count, so this is what a link can do, not what it does.
struct SpeedMeter: Sendable {
  /// All bytes that have ever arrived.
  private(set) var total = 0
  private var due = 0
  private var lastChange = Instant.longAgo
  private var recent = (bytes: 0.0, seconds: 0.0)

  /// Nil until something has been due.
  var bytesPerSecond: Double? { recent.seconds > 0 ? recent.bytes / recent.seconds : nil }

  mutating func expect(at now: Instant) {
    advance(to: now)
    due += 1
  }

  /// With 0 bytes for a piece that is no longer expected this way.
  mutating func settle(bytes: Int, at now: Instant) {
    advance(to: now)
    due -= 1
    total += bytes
    recent.bytes += Double(bytes)
  }

  /// Lets the past count for a tenth less.
  mutating func fade(at now: Instant) {
    advance(to: now)
    if recent.seconds > 0.001 { recent = (recent.bytes * 0.9, recent.seconds * 0.9) }
  }

  private mutating func advance(to now: Instant) {
    if due > 0 { recent.seconds += (now - lastChange) / .seconds(1) }
    lastChange = now
  }
}
