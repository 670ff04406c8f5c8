import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// One link at the dialling end, with a thread for each of its streams.
final class DialledLink: Sendable {
  private struct State {
    /// How many streams are kept up, by whether they send.
    var kept: [Bool: Int] = [:]
    var running = 0
    var carriesControl = false
    var isRetired = false
  }

  let id: LinkID
  let path: Path
  private let context: TLSContext
  private let state = Locked(State())

  /// The link that `connection` has taken.
  init(_ connection: Connection, path: Path, context: TLSContext) {
    (id, self.path, self.context) = (connection.link, path, context)
  }

  /// No stream is opened any more. Should the link work again, it is found as a new one.
  var isRetired: Bool { state.withLock(\.isRetired) }

  func retire() { state.withLock { $0.isRetired = true } }

  /// Keeps the link from retiring when its streams fail. Returns false if it has retired already.
  func takeControl() -> Bool {
    state.withLock { state in
      state.carriesControl = true
      return !state.isRetired
    }
  }

  func streamCount(sending: Bool) -> Int { state.withLock { $0.kept[sending] ?? 0 } }

  func addStreams(_ count: Int, sending: Bool, for session: Session) {
    state.withLock { $0.kept[sending, default: 0] += count }
    for _ in 0..<count { startStream(sending: sending, for: session) }
  }

  /// Without its streams a session is only slower: the control connection carries what they would.
  private func startStream(sending: Bool, for session: Session) {
    try? spawn(sending ? "send" : "receive") { [self] in keepStream(sending: sending, for: session) }
  }

  /// Keeps one stream up for as long as the session and the link last, or until another thread has had to take over.
  private func keepStream(sending: Bool, for session: Session) {
    let isReplaced = Locked(false)
    @Sendable func replace() {
      isReplaced.value = true
      startStream(sending: sending, for: session)
    }
    var pause = Duration.zero
    while session.closed.result == nil, !isReplaced.value, !isRetired {
      let start = Instant.now
      let hasRun = !session.core.isConnected || runStream(sending: sending, for: session, whenStuck: replace)
      if case .punched = path, !hasRun {
        // Routers that have let one connection through may let no more, and each try is work for the relay.
        pause = min(pause * 2 + .milliseconds(200), .seconds(30))
      } else {
        let isPrompt = !session.core.isConnected || start.duration(to: .now) > .seconds(2)
        pause = min((isPrompt ? .zero : pause * 2) + .milliseconds(20), .seconds(2))
      }
      _ = try? session.closed.wait(until: .now + pause)
    }
  }

  /// Returns false if it could not be opened.
  private func runStream(sending: Bool, for session: Session, whenStuck: @escaping @Sendable () -> Void) -> Bool {
    let stream = session.streams.unusedID()
    guard let connection = try? open(stream, sending: sending, for: session) else {
      state.withLock { if $0.running == 0, !$0.carriesControl { $0.isRetired = true } }
      return false
    }
    state.withLock { $0.running += 1 }
    defer { state.withLock { $0.running -= 1 } }
    try? session.runStream(stream, on: connection, sending: sending, whenStuck: whenStuck)
    return true
  }

  private func open(_ stream: StreamID, sending: Bool, for session: Session) throws -> Connection {
    let connection = try session.dial(path, context: context, by: .now + Limits.silence)
    do {
      _ = try session.join(over: connection, for: .stream(stream, diallerSends: sending))
    } catch {
      // The listener may already have put chunks on this stream. Reporting it lost has them queued again.
      if !sending { session.core.control.post(.streamLost(stream)) }
      throw error
    }
    return connection
  }
}
