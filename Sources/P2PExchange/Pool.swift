import P2PSystem

/// Lends things out in the order in which they were asked for, and makes no more of them than are ever in use at once.
///
/// A loan that is overdue stops counting against the limit, so that a stuck disk holds up only those who write to it.
package final class Pool<Item>: @unchecked Sendable {
  private struct State {
    var idle: [Item] = []
    /// When each loan began, by the borrower's place in line.
    var loans: [Int: Instant] = [:]
    var nextInLine = 0
    var served = 0
  }

  private let state = Locked(State())
  private let changes = ChangeSignal()
  private let overdueAfter: Duration
  private let make: () -> Item

  init(overdueAfter: Duration = .seconds(3), _ make: @escaping () -> Item) {
    (self.overdueAfter, self.make) = (overdueAfter, make)
  }

  package func borrow<Result>(oneOf limit: Int, _ body: (Item) throws -> Result) rethrows -> Result {
    let place = state.withLock { $0.nextInLine.takeNext() }
    let item = take(at: place, limit: limit)
    changes.notify()
    defer {
      state.withLock { state in
        state.loans[place] = nil
        if state.idle.count < limit { state.idle.append(item) }
      }
      changes.notify()
    }
    return try body(item)
  }

  private func take(at place: Int, limit: Int) -> Item {
    changes.wait {
      state.withLock { state -> Item? in
        let now = Instant.now
        guard state.served == place, state.loans.count < 4 * limit,
          state.loans.values.count(where: { now - $0 < overdueAfter }) < limit
        else { return nil }
        state.served += 1
        state.loans[place] = now
        return state.idle.popLast() ?? make()
      }
    } every: {
      overdueAfter / 4
    }!
  }
}
