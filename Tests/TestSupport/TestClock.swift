extension SuspendingClock.Instant {
  /// A moment of a test's own clock.
  package static func at(_ seconds: Double) -> Self { SuspendingClock().systemEpoch + .seconds(seconds) }
}
