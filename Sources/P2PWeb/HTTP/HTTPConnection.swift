import P2PSystem

/// One client's socket, and how long the client has kept the server waiting.
final class HTTPConnection: Sendable {
  enum Phase {
    /// Its first byte, which tells TLS from plain HTTP, has yet to come.
    case new
    /// A `Daemon` reads and writes it.
    case served
    /// The daemon has done with it. To close it while bytes still come would reset it, and lose the last answer.
    case lingering
  }

  private struct State {
    var phase = Phase.new
    var isAdmitted = false
    var isAbandoned = false
    /// Nil while it is the client that waits, as for the disk or for the answer to `--ask`.
    var quietSince: Instant? = .now
  }

  let socket: Socket
  let address: String
  private let opened = Instant.now
  private let state = Locked(State())

  init(_ socket: Socket) {
    (self.socket, address) = (socket, socket.remoteAddress?.host ?? "")
    // Behind megabytes in the kernel, a slow reader would seem idle, and a download would seem done too soon.
    socket.limitUnsentBytes(to: 2 * WebLimits.block)
  }

  var phase: Phase {
    get { state.withLock { $0.phase } }
    set { state.withLock { ($0.phase, $0.quietSince) = (newValue, .now) } }
  }

  var isAdmitted: Bool { state.withLock { $0.isAdmitted } }

  /// For a client that has shown the secret.
  func admit() { state.withLock { $0.isAdmitted = true } }

  /// Has it closed, and its place given to another, although its thread is stuck.
  func abandon() { state.withLock { $0.isAbandoned = true } }

  /// Does the server's part, which is no idle time of the client's.
  func working<Result>(_ body: () -> Result) -> Result {
    state.withLock { $0.quietSince = nil }
    defer { state.withLock { $0.quietSince = .now } }
    return body()
  }

  /// Since when it has been of no use. Nothing that a stranger sends counts as use.
  var uselessSince: Instant { state.withLock { $0.isAdmitted ? $0.quietSince ?? .never : opened } }

  func isOverdue(idleTime: Duration) -> Bool {
    let state = state.value
    if state.isAbandoned { return true }
    let quiet = Instant.now - (state.quietSince ?? .now)
    if state.phase == .lingering { return quiet > WebLimits.lingerTime }
    return state.isAdmitted ? quiet > idleTime : Instant.now - opened > WebLimits.admissionTime
  }
}
