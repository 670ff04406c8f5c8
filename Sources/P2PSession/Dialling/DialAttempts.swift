import P2PDiscovery
import P2PSecurity
import P2PSystem
import P2PWire

/// Where and for how long an `DialAttempts` is run.
struct DialPlan: Sendable {
  let target: PeerAddress
  let serviceType: String
  let context: TLSContext
  /// Where the peer has been during this session.
  var knownAddresses: [SocketAddress]
  /// Where the peer was on an earlier day. Another machine may have been given that address since.
  var rememberedAddress: SocketAddress?
  /// It is tried beside the addresses, and is only a guess unless it is the target.
  var relay: RelayRoute?
  let deadline: Instant
  /// Whether an address that has failed is tried again, until the deadline.
  let persists: Bool
  /// The peer's key is known, so it can be told from others even if a collision has renamed it.
  var knowsKey = false
  var browses = true
  var largestSegment: Int?
  /// The interfaces to dial through; none is any.
  var interfaces: [String] = []
  /// The session's links, and what else the peer has announced.
  var otherRoutes: [Route] = []
  /// A listener that does not serve this is passed over, in case the peer runs another that does.
  var purpose: SessionPurpose?
  /// Whether such a listener is taken if no other turns up soon, so that it can say itself why it refuses.
  var settlesForAnyListener = true
}

/// Tries all the addresses of a peer at once, each as soon as it is known, and keeps the first that passes a test.
///
/// Discovery gives addresses and never identity, so an address that fails the test does not end the race.
final class DialAttempts<Value: Sendable>: Sendable {
  private struct Candidate {
    let path: Path
    /// The address is only remembered, or advertised under another name, so a wrong key there is no cause for alarm.
    var isGuess: Bool
    /// Set if only this key shows that the address is the peer's.
    var requiredKey: Fingerprint?
    /// The final answer that came from this address.
    var fault: Fault?
    var running = 0
    var tries = 0
    var lastStart = Instant.longAgo
    var failure = "no answer"
  }

  private struct State {
    var candidates: [Candidate] = []
    var winner: Value?
    /// The first listener that has passed the test, but does not serve the purpose.
    var passedOver: (value: Value, key: Fingerprint, time: Instant)?
    /// Of listeners that a collision has renamed, which are not tried for as long as the peer's key is unknown.
    var renamed: Set<SocketAddress> = []
    /// An answer that trying again will not change, and when it came.
    var verdict: (fault: Fault, time: Instant)?
    var isLookingUp = false
    var nextLookUp = Instant.longAgo
    var lastStep = Instant.longAgo
    var isBrowsing = false
    var lacksDaemon = false
  }

  private let plan: DialPlan
  private let test: @Sendable (Connection) throws -> Value
  private let start = Instant.now
  private let state = Locked(State())
  private let sockets = SocketGroup()
  private let owner: SocketGroup
  private var changes: ChangeSignal { owner.changes }

  /// How long a name may take to be answered, and how long once somebody else has answered in its place.
  private let patience = (unanswered: Duration.seconds(5), answered: Duration.seconds(2))
  private static var mostCandidates: Int { 48 }

  /// `test` throws a `Fault` for a final answer, and anything else for a connection that merely failed.
  /// `owner` stops the race by being closed.
  init(_ plan: DialPlan, for owner: SocketGroup, test: @escaping @Sendable (Connection) throws -> Value) {
    (self.plan, self.owner, self.test) = (plan, owner, test)
  }

  /// `otherwise` may bring a winner from elsewhere, and is asked whenever the owner's signal changes.
  func run(otherwise: () -> Value? = { nil }) throws -> Value {
    if let winner = otherwise() { return winner }
    defer { sockets.close() }
    add(plan.knownAddresses + [plan.target.address].compactMap { $0 })
    add(routes: plan.otherRoutes, isGuess: true)
    add([plan.rememberedAddress].compactMap { $0 }, isGuess: true)
    if let relay = plan.relay {
      state.withLock { $0.candidates.append(Candidate(path: .relayed(relay), isGuess: plan.target.relay == nil)) }
    }
    let browser = plan.browses ? try plan.target.advertisedName.map(browse) : nil
    defer { browser?.stop() }
    return try changes.wait {
      if owner.isClosed { throw CancellationError() }
      if let winner = otherwise() { return winner }
      return try state.withLock { state in
        if state.winner == nil { try advance(&state, now: .now) }
        return state.winner
      }
    } every: {
      state.withLock(timeUntilNextStep)
    }!
  }

  private func timeUntilNextStep(_ state: inout State) -> Duration {
    let (unanswered, answered) = patience
    let answers = [state.verdict?.time, state.passedOver?.time].map { ($0 ?? start) + answered }
    let steps = [plan.deadline, start + unanswered, state.nextLookUp] + answers
    // A step that is due and has not been taken waits for an event, such as the end of a look-up.
    return (steps + state.candidates.map(nextTry)).filter { $0 > state.lastStep }.min().map { $0 - .now } ?? .forever
  }

  private func advance(_ state: inout State, now: Instant) throws {
    state.lastStep = now
    let fallback = plan.settlesForAnyListener ? state.passedOver : nil
    guard now < plan.deadline else {
      guard let fallback else { throw failure(state) }
      return state.winner = fallback.value
    }
    if let key = state.passedOver?.key {
      let routes = routes(to: Array(exchange(&state.renamed, with: [])))
      Self.add(routes, isGuess: true, requiredKey: key, to: &state)
    }
    if plan.target.needsLookUp, !state.isLookingUp, now >= state.nextLookUp {
      (state.isLookingUp, state.nextLookUp) = (true, plan.persists ? now + .seconds(2) : .never)
      try spawn("look up", lookUp)
    }
    for (index, candidate) in state.candidates.enumerated() where now >= nextTry(candidate) {
      state.candidates[index].running += 1
      state.candidates[index].tries += 1
      state.candidates[index].lastStart = now
      try spawn("dial") { [self] in attempt(candidate, at: index) }
    }

    // A guess stops being one when the name turns out to lead to the same address, which may be after its answer.
    if state.verdict == nil, let fault = state.candidates.first(where: { !$0.isGuess && $0.fault != nil })?.fault {
      state.verdict = (fault, now)
    }
    let isRunning = state.candidates.contains { $0.running > 0 }
    let mayFindAnother = isRunning || state.isBrowsing || state.isLookingUp
    if let fallback {
      if !mayFindAnother || now >= fallback.time + patience.answered { state.winner = fallback.value }
    } else if let verdict = state.verdict {
      guard mayFindAnother, now < verdict.time + patience.answered else { throw verdict.fault }
    } else if !plan.persists {
      let isFoundElsewhere = state.candidates.compactMap(\.path.route?.address).contains {
        $0 != plan.rememberedAddress && !plan.knownAddresses.contains($0)
      }
      let isAtRelay = state.candidates.contains { $0.running > 0 && $0.path.route == nil }
      let isEarly = now < start + (isFoundElsewhere && !isRunning ? patience.answered : patience.unanswered)
      let isSearching = (state.isBrowsing || state.isLookingUp) && isEarly
      guard isSearching || isAtRelay || isRunning && (isFoundElsewhere || isEarly) else { throw failure(state) }
    }
  }

  /// A new try each second, even beside an unanswered one, so that a link that returns is noticed at once.
  private func nextTry(_ candidate: Candidate) -> Instant {
    guard candidate.tries == 0 || plan.persists && candidate.running < 12 else { return .never }
    return candidate.lastStart + .milliseconds(candidate.running > 0 ? 1000 : min(100 * candidate.tries, 700))
  }

  private func attempt(_ candidate: Candidate, at index: Int) {
    let result = Result {
      let connection = try candidate.path.connect(
        context: plan.context, among: sockets, largestSegment: plan.largestSegment,
        by: plan.persists ? Instant.now + .seconds(4) : plan.deadline, shakingHandsBy: { .now + Limits.admissionTime })
      return try sockets.holding(connection.socket) {
        let (key, onlyPurpose) = (connection.tls.peerFingerprint, connection.tls.onlyPurpose)
        guard candidate.requiredKey ?? key == key else { throw Fault(.keyChanged, "another machine has answered") }
        let fits = plan.purpose == nil || onlyPurpose == nil || onlyPurpose == plan.purpose
        return (value: try test(connection), key: key, fits: fits)
      }
    }
    state.withLock { state in
      state.candidates[index].running -= 1
      switch result {
      case .success(let answer) where answer.fits: state.winner = state.winner ?? answer.value
      case .success(let answer):
        state.passedOver = state.passedOver ?? (answer.value, answer.key, .now)
        state.candidates[index].failure = plan.purpose == .reading ? "it shares nothing" : "it only shares"
      case .failure(let fault as Fault):
        (state.candidates[index].fault, state.candidates[index].failure) = (fault, "a different machine")
      case .failure(let error as Proxy.Failure) where error.isLasting && !candidate.isGuess:
        state.candidates[index].fault = Fault(.configuration, error.description)
      case .failure(let error as TLSError) where error.isForOtherProtocol:
        state.candidates[index].failure = "not a receiver; if it is a relay, give the whole relay:// URL"
      case .failure(let error): state.candidates[index].failure = "\(error)"
      }
    }
    changes.notify()
  }

  private func routes(to addresses: [SocketAddress]) -> [Route] {
    addresses.flatMap { Route.all(to: $0, through: plan.interfaces) }
  }

  private func add(_ addresses: [SocketAddress], isGuess: Bool = false) {
    add(routes: routes(to: addresses), isGuess: isGuess)
  }

  private func add(routes: [Route], isGuess: Bool) {
    state.withLock { Self.add(routes, isGuess: isGuess, requiredKey: nil, to: &$0) }
    changes.notify()
  }

  private static func add(_ routes: [Route], isGuess: Bool, requiredKey: Fingerprint?, to state: inout State) {
    for route in routes {
      if let index = state.candidates.firstIndex(where: { $0.path.route == route }) {
        if !isGuess { (state.candidates[index].isGuess, state.candidates[index].requiredKey) = (false, nil) }
      } else if state.candidates.count < mostCandidates {
        state.candidates.append(Candidate(path: .plain(route), isGuess: isGuess, requiredKey: requiredKey))
      }
    }
  }

  @Sendable private func lookUp() {
    add((try? SocketAddress.lookUp(plan.target.host, port: plan.target.port ?? PeerAddress.defaultPort)) ?? [])
    state.withLock { $0.isLookingUp = false }
    changes.notify()
  }

  private func browse(for name: String) throws -> Browser {
    state.withLock { $0.isBrowsing = true }
    return try Browser(serviceType: plan.serviceType, named: name, interfaces: plan.interfaces) { [weak self] event in
      switch event {
      case .found(let sighting):
        let isRenamed = !PeerName.same(sighting.name, name)
        if !isRenamed || self?.plan.knowsKey == true {
          self?.add(sighting.addresses, isGuess: isRenamed)
        } else {
          self?.state.withLock {
            if $0.renamed.count < Self.mostCandidates { $0.renamed.formUnion(sighting.addresses) }
          }
        }
      case .unavailable: self?.state.withLock { ($0.isBrowsing, $0.lacksDaemon) = (false, true) }
      case .lost: break
      }
      self?.changes.notify()
    }
  }

  private func failure(_ state: State) -> Fault {
    if let verdict = state.verdict { return verdict.fault }
    let name = plan.target.shown
    let tried = state.candidates.map { "\($0.path) (\($0.failure))" }.joined(separator: ", ")
    return Fault(
      .notFound, tried.isEmpty ? "no machine named \"\(name)\" was found" : "cannot reach \"\(name)\"; tried \(tried)",
      hint: state.lacksDaemon && tried.isEmpty
        ? "Names need Avahi; without it, use the peer's address. " + Machine.remedy("Install and start avahi-daemon.")
        : plan.relay == nil ? Hint.checkListener : Hint.checkRelay)
  }
}
