import P2PSystem
import P2PWire

/// Times the disk calls of one request, which come one at a time. Once it has expired it stays so.
final class DiskTimer: Sendable {
  private struct State {
    var lastProgress = Instant.now
    var isPaused = false
    /// What ends if the running work does not.
    var waiting: (connection: HTTPConnection, web: WebTransfer?)?
    var failure: Fault?
  }

  private let watch: DiskWatch
  private let state = Locked(State())

  init(_ watch: DiskWatch) { self.watch = watch }

  var failure: Fault? { state.withLock { $0.failure } }

  /// If `work` makes no progress for too long, the transfer fails and the connection is closed without waiting for it.
  func run<Value>(for connection: HTTPConnection, in web: WebTransfer? = nil, _ work: () throws -> Value) throws
    -> Value
  {
    state.withLock { ($0.lastProgress, $0.waiting) = (.now, (connection, web)) }
    let result = watch.watch(self) { Result(catching: work) }
    state.withLock { $0.waiting = nil }
    if let failure { throw failure }
    return try result.get()
  }

  /// Long work calls this between its steps, and stops if it throws.
  @Sendable func noteProgress() throws {
    state.withLock { $0.lastProgress = .now }
    if let failure { throw failure }
  }

  /// For a wait that is not the disk's, as for whoever reads the reports.
  func pausing<Value>(_ wait: () -> Value) -> Value {
    state.withLock { $0.isPaused = true }
    defer { state.withLock { ($0.isPaused, $0.lastProgress) = (false, .now) } }
    return wait()
  }

  func expire(after timeout: Duration, with fault: (_ silence: Duration) -> Fault) {
    let expired = state.withLock { state -> State? in
      let silence = Instant.now - state.lastProgress
      guard state.waiting != nil, state.failure == nil, !state.isPaused, silence > timeout else { return nil }
      state.failure = fault(silence)
      return state
    }
    guard let (connection, web) = expired?.waiting, let failure = expired?.failure else { return }
    web?.refuse(because: failure)
    connection.abandon()
  }
}
