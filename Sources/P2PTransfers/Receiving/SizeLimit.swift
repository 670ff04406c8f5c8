import P2PSystem
import P2PWire

/// Holds one transfer to what is left of its session's limit on size.
package final class SizeLimit: Sendable {
  private let limit: UInt64
  private let session: Locked<UInt64>
  /// The sum of what has been announced, and the most that has been charged: a sender's total can run ahead.
  private let own = Locked<(announced: UInt64, charged: UInt64)>((0, 0))

  package init(limit: Int, spentBySession: Locked<UInt64>) {
    self.limit = UInt64(clamping: limit)
    session = spentBySession
  }

  func add(_ bytes: UInt64) throws {
    own.withLock { $0.announced.increase(by: bytes) }
    try reach(own.withLock(\.announced))
  }

  package func reach(_ total: UInt64) throws {
    try own.withLock { own in
      guard total > own.charged else { return }
      try session.withLock { spent in
        guard spent + total - own.charged <= limit else {
          throw Fault(
            .limit, "the transfer is larger than the receiver's limit of \(Int(clamping: limit).asSize)",
            hint: Hint.raiseSizeLimit)
        }
        spent += total - own.charged
      }
      own.charged = total
    }
  }

  /// For a transfer that will be offered again.
  package func refund() {
    own.withLock { own in
      session.withLock { $0 -= own.charged }
      own = (0, 0)
    }
  }
}
