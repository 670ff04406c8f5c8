import P2PSystem
import P2PWire

/// Notes what one thread is doing. From these come the compression level, `limited_by`, and the word of a stalled disk.
final class Stopwatch: Sendable {
  private let state = Locked<(activity: Load.Activity?, since: Seconds, load: Load)>((nil, 0, Load()))

  /// Nil is time that counts for nothing.
  func lap(_ next: Load.Activity?) {
    let now = Machine.now
    state.withLock { state in
      if let activity = state.activity { state.load[activity] += now - state.since }
      (state.activity, state.since) = (next, now)
    }
  }

  var reading: (load: Load, diskStall: Seconds) {
    var (activity, since, load) = state.value
    guard let activity else { return (load, 0) }
    let running = Machine.now - since
    load[activity] += running
    return (load, activity == .disk ? running : 0)
  }
}

/// The stopwatches of threads that do the same job.
final class Stopwatches: Sendable {
  private let state = Locked<(running: [Stopwatch], retired: Load)>(([], Load()))

  func time(_ work: (Stopwatch) throws -> Void) rethrows {
    let watch = Stopwatch()
    state.withLock { $0.running.append(watch) }
    defer {
      state.withLock { state in
        state.running.removeAll { $0 === watch }
        state.retired += watch.reading.load
      }
    }
    try work(watch)
  }

  var reading: (load: Load, diskStall: Seconds) {
    let (running, retired) = state.value
    return running.map(\.reading).reduce(into: (retired, 0)) { sum, reading in
      sum.0 += reading.load
      sum.1 = max(sum.1, reading.diskStall)
    }
  }
}
