import P2PSecurity
import P2PSystem
import P2PWire

/// Looks for a direct way while a session is on a relay, and moves the session there, as its `PathChoice` says.
final class RelayExit: Sendable {
  private struct State {
    var choice = PathChoice()
    var isRunning = false
    /// The number of the latest search, how many of its tries still run, and what they have found.
    var search = 0
    var triesRunning = 0
    var found: [PathChoice.Kind: Connection] = [:]
  }

  private let relay: RelayRoute
  private let context: TLSContext
  private let state = Locked(State())

  init(from relay: RelayRoute, context: TLSContext) { (self.relay, self.context) = (relay, context) }

  /// For each control connection. The first that is relayed starts the thread, without which a session is only slower.
  func note(_ way: Way, for session: Session) {
    if case .relayed(let seen, _) = way, seen == nil || !session.peerState.settings.leavesRelay {
      return session.traffic.withLock { $0.relayReason = seen == nil ? .proxy : .notWanted }
    }
    let mustStart = change(for: session) { state in
      guard way.isRelayed || state.isRunning else { return false }
      state.choice.noteControl(isRelayed: way.isRelayed, at: .now)
      return state.isRunning.turnOn()
    }
    if mustStart { try? spawn("leave relay") { [self] in run(for: session) } }
  }

  private func run(for session: Session) {
    var due = Instant.never
    while true {
      let step = session.sockets.changes.wait { () -> PathChoice.Step?? in
        guard !session.sockets.isClosed else { return .some(nil) }
        let step = state.withLock { $0.choice.next(at: .now) }
        guard case .wait(let time) = step else { return step }
        due = time
        return nil
      } every: {
        due - .now
      }
      switch step ?? nil {
      case .search: startSearch(for: session)
      case .move(let kind):
        guard let connection = state.withLock({ exchange(&$0.found, with: [:]) })[kind] else { break }
        session.move(to: connection)
      case .wait, nil: return
      }
    }
  }

  private func startSearch(for session: Session) {
    let search = state.withLock { state in
      (state.search, state.triesRunning, state.found) = (state.search + 1, 0, [:])
      return state.search
    }
    start(.punched, in: search, for: session) { [self] in
      let meeting: Session.Meeting
      do { meeting = try session.meet(at: relay, context: context, by: .now + Limits.admissionTime) } catch {
        return .failure(Obstacle(reason: nil))
      }
      guard meeting.theirs != DirectWays() else { return .failure(Obstacle(reason: .peerDeclines)) }
      for address in meeting.theirs.listening.worthDialling {
        for route in Route.all(to: address, through: session.peerState.settings.interfaces) {
          start(.plain, in: search, for: session) { [self] in
            Self.unlessBlocked { try session.dial(.plain(route), context: context, by: .now + HolePunch.patience) }
          }
        }
      }
      return Self.unlessBlocked { try session.punch(at: meeting, context: context) }
    }
  }

  private struct Obstacle: Error { let reason: RelayReason? }

  private static func unlessBlocked(_ connect: () throws -> Connection) -> Result<Connection, Obstacle> {
    Result(catching: connect).mapError { _ in Obstacle(reason: .blocked) }
  }

  private func start(
    _ kind: PathChoice.Kind, in search: Int, for session: Session,
    _ attempt: @escaping @Sendable () -> Result<Connection, Obstacle>
  ) {
    @Sendable func end(_ outcome: Result<Connection, Obstacle>) {
      change(for: session) { state in
        guard state.search == search else { return }
        state.triesRunning -= 1
        var obstacle: RelayReason?
        switch outcome {
        case .failure(let failure): obstacle = failure.reason
        case .success(let connection):
          if state.choice.noteFound(kind, at: .now) { state.found[kind] = connection }
        }
        if state.triesRunning == 0 { state.choice.noteSearchEnded(obstacle: obstacle, at: .now) }
      }
    }
    state.withLock { if $0.search == search { $0.triesRunning += 1 } }
    do { try spawn("leave relay") { end(attempt()) } } catch { end(.failure(Obstacle(reason: nil))) }
  }

  private func change<Result>(for session: Session, _ body: (inout State) -> Result) -> Result {
    defer { session.sockets.changes.notify() }
    return state.withLock { state in
      defer { session.traffic.withLock { [reason = state.choice.reason] in $0.relayReason = reason } }
      return body(&state)
    }
  }
}
