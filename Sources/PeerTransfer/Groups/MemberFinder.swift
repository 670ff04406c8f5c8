import P2PDiscovery
import P2PSession
import P2PSystem

/// Dials the members that are advertised or were given by address, and again whenever a session with one has ended.
final class MemberFinder: Sendable {
  private struct State {
    var sightings: [String: Sighting] = [:]
    /// By the name or address that each one dials.
    var tasks: [String: Task<Void, Never>] = [:]
    var browser: Browser?
    var isStopped = false
  }

  private let greeter: MemberGreeter
  private let state = Locked(State())

  /// Of two members that see each other, the one with the lower name dials. The other tries only after this long, in
  /// case a firewall lets connections through one way only.
  private static let headStart = Duration.seconds(10)
  private static let pauses = (
    first: Duration.milliseconds(100), longest: Duration.seconds(3), refused: Duration.seconds(30)
  )

  private var roster: Roster { greeter.roster }

  init(for greeter: MemberGreeter) {
    self.greeter = greeter
    if greeter.options.sharedKey == nil { state.withLock { start("", in: &$0, dropForgottenMembers) } }
  }

  func startBrowsing() throws {
    let browser = try Browser(
      serviceType: greeter.options.serviceType, named: nil, interfaces: Interfaces.named(greeter.options.interfaces),
      onEvent: note)
    state.withLock { $0.browser = browser }
  }

  func keepDialling(_ address: PeerAddress) {
    state.withLock { start(address.shown, in: &$0) { [self] in try await keepDialling { _ in address } } }
  }

  func stopDialling(_ address: PeerAddress) { state.withLock { $0.tasks.removeValue(forKey: address.shown) }?.cancel() }

  /// Ends the sessions that it has dialled, and waits for them.
  func stop() async {
    let tasks = state.withLock { state in
      state.isStopped = true
      state.browser.take()?.stop()
      return exchange(&state.tasks, with: [:]).values
    }
    for task in tasks { task.cancel() }
    for task in tasks { await task.value }
  }

  @Sendable private func note(_ event: Browser.Event) {
    switch event {
    case .found(let sighting):
      let name = sighting.name
      guard name.hasPrefix(ServiceName.memberPrefix), name != greeter.run else { return }
      state.withLock { state in
        state.sightings[name] = sighting
        start(name, in: &state) { [self] in try await keepDialling { try await target(named: name, failures: $0) } }
      }
    case .lost(let name): state.withLock { $0.sightings[name] = nil }
    case .unavailable(let reason): roster.note(outage: reason)
    }
  }

  private func start(_ name: String, in state: inout State, _ work: @escaping @Sendable () async throws -> Void) {
    guard !state.isStopped, state.tasks[name] == nil else { return }
    state.tasks[name] = Task { try? await work() }
  }

  /// Waits until it is this member's turn to dial. Nil if the other is advertised no longer.
  private func target(named name: String, failures: Int) async throws -> PeerAddress? {
    repeat {
      try await roster.waitUntilAbsent { $0.run == name }
      if name < greeter.run { try await Task.sleep(for: Self.headStart) }
    } while roster.memberships.contains { $0.run == name }
    return state.withLock { state in
      guard let addresses = state.sightings[name]?.addresses else {
        state.tasks[name] = nil
        return nil
      }
      // Each address that answers costs a handshake, and a large group forms all its pairs at once.
      return PeerAddress(name: name, at: failures == 0 ? [addresses[0]] : addresses, isAdvertised: true)
    }
  }

  private func keepDialling(_ target: (_ failures: Int) async throws -> PeerAddress?) async throws {
    var (failures, hasToldRefusal) = (0, false)
    while let address = try await target(failures) {
      var (met, longest): (Peer?, Duration) = (nil, Self.pauses.longest)
      let start = Instant.now
      do {
        try await withSession(to: address, options: greeter.options, context: greeter.context) { session in
          met = session.peer
          try await greeter.serve(session)
        } connect: { [failures] in
          // An address that answers nothing must not keep the others from their turn for long.
          try await $0.connect(patience: nil, within: .seconds(failures == 0 ? 2 : 10)) { _, _ in nil }
        }
      } catch let error as PeerError where met == nil && ![.notFound, .lost].contains(error.code) {
        if [.wrongSecret, .declined].contains(error.code) { longest = Self.pauses.refused }
        if hasToldRefusal.turnOn() {
          roster.note(refusalAt: address.sighted.first?.description ?? address.shown, reason: error.message)
        }
      } catch {
        // A member that is out of reach may be starting, and the end of a membership is told as `left`.
      }
      if met != nil { hasToldRefusal = false }
      failures = met != nil && .now - start > Self.pauses.longest ? 0 : failures + 1
      try await roster.waitUntilAbsent { $0.peer == met }
      try await Task.sleep(for: min(Self.pauses.first * (1 << min(failures, 9)), longest))
    }
  }

  @Sendable private func dropForgottenMembers() async throws {
    for try await case .forgotten(let peer) in PairedPeer.changes(for: greeter.options) {
      roster.memberships.first { $0.peer.fingerprint == peer.fingerprint }?.end(because: "it is paired no longer")
    }
  }
}
