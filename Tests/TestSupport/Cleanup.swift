import Glibc
import P2PSystem

/// Runs what a `deinit` must not wait for: it may be on one of the few threads that all the tests' tasks share.
package enum Cleanup {
  private static let changes = ChangeSignal()
  private static let running: Locked<Int> = {
    atexit { Cleanup.waitForAll() }
    return Locked(0)
  }()

  package static func start(_ work: @escaping @Sendable () -> Void) {
    @Sendable func run() {
      work()
      running.withLock { $0 -= 1 }
      changes.notify()
    }
    running.withLock { $0 += 1 }
    do { try spawn("cleanup", run) } catch { run() }
  }

  private static func waitForAll() { changes.wait(until: .now + patience) { running.value == 0 ? () : nil } }
}
