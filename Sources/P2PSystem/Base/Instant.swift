/// A moment on the clock that stands still while the machine sleeps, so a closed laptop runs into no deadline.
package typealias Instant = SuspendingClock.Instant

extension Instant {
  /// The deadline of a wait that has none.
  package static let never = SuspendingClock().systemEpoch + .forever
  /// When something last happened that has not happened yet.
  package static let longAgo = SuspendingClock().systemEpoch - .forever
}

extension Duration {
  /// Longer than any wait, and short enough that sums with it cannot overflow.
  package static let forever = seconds(1 << 40)
}
