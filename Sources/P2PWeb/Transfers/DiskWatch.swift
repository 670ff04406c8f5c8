import P2PExchange
import P2PSystem
import P2PWire

/// Gives the disk calls that are made for browsers, in one direction, the deadline that a peer's have.
///
/// No call can be taken back. Its thread is left behind, and all else that waits for it is ended.
final class DiskWatch: Sendable {
  /// Those of the receivers' workers.
  let timers = ActivityTimers()
  private let end: Transfer.End
  private let timeout: Duration
  private let running = Locked<[ObjectIdentifier: DiskTimer]>([:])

  init(at end: Transfer.End, timeout: Duration) { (self.end, self.timeout) = (end, timeout) }

  /// The calls that have passed their deadline and still not returned.
  var stuckCalls: Int { running.value.values.count { $0.failure != nil } + overdue.count }
  private var overdue: [ActivityTimer.Stall] { timers.running.compactMap(\.stall).filter { $0.duration > timeout } }

  /// Each stuck call keeps a thread and descriptors, so no more are risked once there are many.
  func requireRoom() throws {
    guard stuckCalls >= WebLimits.diskUsers else { return }
    throw Refusal(.unavailable, "The \(end)'s disk does not answer. Try later.")
  }

  func expireOverdueCalls() {
    func fault(after silence: Duration) -> Fault {
      Fault(.lost, "the \(end)'s disk has not answered for \(silence.components.seconds) s", hint: Hint.resume)
    }
    for timer in running.value.values { timer.expire(after: timeout, with: fault) }
    for stall in overdue { stall.transfer.abort(fault(after: stall.duration)) }
  }

  func watch<Result>(_ timer: DiskTimer, during work: () throws -> Result) rethrows -> Result {
    running.withLock { $0[ObjectIdentifier(timer)] = timer }
    defer { running.withLock { $0[ObjectIdentifier(timer)] = nil } }
    return try work()
  }
}
