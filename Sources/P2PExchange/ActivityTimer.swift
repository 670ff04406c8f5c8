import P2PSystem
import P2PWire

/// Notes what one thread is doing. From these come the compression level, `limited_by`, and the word of a stalled disk.
package final class ActivityTimer: Sendable {
  /// A disk call that has not returned yet.
  package struct Stall {
    package let transfer: Transfer
    package let chunk: UInt64?
    package let duration: Duration
  }

  /// Sees to the chunk with this serial, and to a new thread for the work of a stuck one.
  package typealias Replacement = @Sendable (_ chunk: UInt64) -> Void

  private let state = Locked<(activity: Load.Activity?, since: Instant, load: Load)>((nil, .longAgo, Load()))
  private let assignment = Locked<(transfer: Transfer, chunk: UInt64?)?>(nil)
  private let replacement: Locked<(action: Replacement?, isDone: Bool)>

  init(replacement: Replacement? = nil) { self.replacement = Locked((replacement, false)) }

  /// Another thread has taken over, so this one should end.
  package var isReplaced: Bool { replacement.withLock(\.isDone) }

  /// Says whose disk calls follow.
  package func assign(to transfer: Transfer, chunk: UInt64? = nil) { assignment.value = (transfer, chunk) }

  /// Nil is time that counts for nothing.
  package func begin(_ next: Load.Activity?) {
    let now = Instant.now
    state.withLock { state in
      if let activity = state.activity { state.load[activity] += now - state.since }
      (state.activity, state.since) = (next, now)
    }
  }

  package var load: Load {
    var (activity, since, load) = state.value
    if let activity { load[activity] += Instant.now - since }
    return load
  }

  package var stall: Stall? {
    guard case (.disk?, let since, _) = state.value, let (transfer, chunk) = assignment.value else { return nil }
    return Stall(transfer: transfer, chunk: chunk, duration: .now - since)
  }

  /// A thread that serves all transfers must not stay stuck in the disk call of one that has ended.
  package func replaceIfStuck() {
    guard let stall, let chunk = stall.chunk, stall.duration > .seconds(1), stall.transfer.isOver else { return }
    replacement.withLock { $0.isDone.turnOn() ? $0.action : nil }?(chunk)
  }
}

/// The timers of threads that do the same job.
package final class ActivityTimers: Sendable {
  private let state = Locked<(running: [ActivityTimer], retired: Load)>(([], Load()))

  package init() {}

  package func time(ifStuck replacement: ActivityTimer.Replacement? = nil, _ work: (ActivityTimer) throws -> Void)
    rethrows
  {
    let timer = ActivityTimer(replacement: replacement)
    state.withLock { $0.running.append(timer) }
    defer {
      state.withLock { state in
        state.running.removeAll { $0 === timer }
        state.retired += timer.load
      }
    }
    try work(timer)
  }

  package var running: [ActivityTimer] { state.withLock(\.running) }

  package var load: Load {
    let (running, retired) = state.value
    return running.reduce(into: retired) { $0 += $1.load }
  }
}
