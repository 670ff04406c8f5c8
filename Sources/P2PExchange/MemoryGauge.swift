import P2PSystem

/// The bytes that all sessions hold of one kind, where each alone may hold more than its share of the budget.
final class MemoryGauge: Sendable {
  /// One session's part.
  final class Reading: Sendable {
    private let gauge: MemoryGauge
    private let own = Locked(0)

    init(_ gauge: MemoryGauge) { self.gauge = gauge }

    deinit { _ = isExcessive(holding: 0) }

    /// Whether the sessions together hold too much, and this one more than it is sure of.
    func isExcessive(holding count: Int) -> Bool {
      let total = own.withLock { own in
        gauge.total.withLock { total in
          total += count - exchange(&own, with: count)
          return total
        }
      }
      return total > gauge.limit && count > gauge.guaranteed
    }
  }

  private let limit: Int
  private let guaranteed: Int
  private let total = Locked(0)

  init(limit: Int, guaranteed: Int) { (self.limit, self.guaranteed) = (limit, guaranteed) }
}
