import P2PSystem

/// A transfer's work on the disk, in steps that never wait for the peer or for each other.
///
/// In use each worker has a thread. In the simulation one thread takes the steps of all, in any order.
package protocol DiskWorker: AnyObject, Sendable {
  /// That of its thread.
  var name: String { get }
  var signal: WorkSignal { get }
  var reportsEntries: Bool { get }
  /// Returns false if there was nothing to do. A long step calls `noteProgress` between its disk calls.
  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool
  /// How soon it may have something to do again without its `signal` saying so.
  var timerInterval: Duration { get }
}

extension DiskWorker {
  package var timerInterval: Duration { .forever }
  package var reportsEntries: Bool { false }
}

/// Wakes one worker. To notify its `changes` does so only if it has a thread already.
package final class WorkSignal: Sendable {
  package let changes: ChangeSignal
  let startThread = Locked<(@Sendable () -> Void)?>(nil)

  package init(_ changes: ChangeSignal = ChangeSignal()) { self.changes = changes }

  package func wake() {
    startThread.withLock { $0.take() }?()
    changes.notify()
  }
}
