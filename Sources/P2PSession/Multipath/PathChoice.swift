import P2PSystem

/// When a session on a relay looks for a direct way, and which it takes. No I/O.
///
///     resting ─► searching ─► moving ─► direct
///        ▲───────────┴───────────┴────────┘
struct PathChoice {
  /// The better comes first: an open port takes further connections without the relay's help.
  enum Kind: Comparable { case plain, punched }

  enum Step: Equatable {
    case wait(until: Instant)
    case search
    case move(Kind)
  }

  private enum Phase {
    case resting(until: Instant)
    case searching(since: Instant, best: (kind: Kind, due: Instant)?)
    case moving(since: Instant)
    case direct(since: Instant)
  }

  private(set) var reason = RelayReason.searching
  private var phase = Phase.resting(until: .longAgo)
  private var setbacks = 0

  /// A firewall may take more frequent tries for a port scan.
  static let pauses = (first: Duration.seconds(1), longest: Duration.seconds(256))
  /// A direct way that ends sooner counts as a failure, since each move sends again what was under way.
  static let provenAfter = Duration.seconds(60)

  mutating func next(at now: Instant) -> Step {
    switch phase {
    case .resting(let due) where now >= due:
      phase = .searching(since: now, best: nil)
      return .search
    case .searching(_, let best?) where now >= best.due:
      phase = .moving(since: now)
      return .move(best.kind)
    case .resting(let due), .searching(_, (_, let due)?): return .wait(until: due)
    case .searching, .moving, .direct: return .wait(until: .never)
    }
  }

  /// A search takes about eight round trips, and an open port answers at most two later than a punched one.
  /// Returns whether the way is worth keeping.
  mutating func noteFound(_ kind: Kind, at now: Instant) -> Bool {
    guard case .searching(let start, let best) = phase, best.map({ kind < $0.kind }) != false else { return false }
    phase = .searching(since: start, best: (kind, kind == .plain ? now : now + min((now - start) / 4, .seconds(1))))
    return true
  }

  /// `obstacle` is nil if the search has failed for want of the relay.
  mutating func noteSearchEnded(obstacle: RelayReason?, at now: Instant) {
    guard case .searching(let start, let best) = phase else { return }
    if let best { return phase = .searching(since: start, best: (best.kind, now)) }
    reason = obstacle ?? reason
    rest(at: now)
  }

  /// For each new control connection.
  mutating func noteControl(isRelayed: Bool, at now: Instant) {
    switch phase {
    case .direct where !isRelayed, .searching where isRelayed:
      break
    case _ where !isRelayed:
      phase = .direct(since: now)
    case .direct(let start), .moving(let start):
      if now - start >= Self.provenAfter { setbacks = 0 }
      reason = .directLost
      rest(at: now)
    default:
      // It may have come from another network, where what has failed so far works.
      if case .resting(let due) = phase { phase = .resting(until: min(due, now + Self.pauses.first * 4)) }
    }
  }

  private mutating func rest(at now: Instant) {
    phase = .resting(until: now + min(Self.pauses.first * (1 << min(2 * setbacks.takeNext(), 16)), Self.pauses.longest))
  }
}
