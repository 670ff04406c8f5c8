import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// A listening port: gives each connection a thread, and leads it to a new session or to the one that it belongs to.
package final class ConnectionAcceptor: Sendable {
  package typealias Serve = @Sendable (PeerState) async throws -> Void

  private struct AdmittedSession {
    let session: Session
    let role: ListenerRole
    let task: Task<Void, Never>
  }

  /// Whom it admits, and how it serves them. A connection keeps those that it has come to.
  private struct Terms {
    let authenticator: PeerAuthenticator
    let context: TLSContext
    let serve: Serve

    init(_ authenticator: PeerAuthenticator, serve: @escaping Serve) throws {
      (self.authenticator, self.serve) = (authenticator, serve)
      context = try TLSContext(identity: authenticator.identity, servingOnly: authenticator.policy.onlyPurpose)
    }
  }

  private struct State {
    var sessions: [[UInt8]: AdmittedSession] = [:]
    var isClosed = false
  }

  package let port: ListeningPort
  package let relay: RelayWait?
  private let terms: Locked<Terms>
  private let state = Locked(State())
  private let admissions = ChangeSignal()
  private let newcomers: Newcomers
  /// How many connected sessions the process has descriptors for.
  private let mostSessions: Int

  /// Its connections, its stage, and the folders and files that it has open.
  private static let descriptorsOfSession = 24

  package init(address: String?, port: UInt16, _ policy: AdmissionPolicy, serve: @escaping Serve) throws {
    let port = try ListeningPort(host: address, port: port, interfaces: policy.settings.interfaces)
    let authenticator = try PeerAuthenticator(policy)
    (self.port, terms) = (port, Locked(try Terms(authenticator, serve: serve)))
    relay = try policy.relay.map { settings in
      let identity = authenticator.identity
      let room = try OwnRoom(named: policy.settings.name, of: identity, in: authenticator.home, doors: policy.doors)
      return try RelayWait(settings, room: room, identity: identity, interfaces: port.interfaces)
    }
    policy.forwardingPoint?.open(port: self.port.address.port, context: terms.value.context)
    let unadmitted = min(Limits.connectionsBeforeAdmission, max(ProcessLimits.descriptors / 8, 2))
    newcomers = Newcomers(limit: unadmitted, changes: admissions)
    mostSessions = min(Limits.sessions, max((ProcessLimits.descriptors - unadmitted) / Self.descriptorsOfSession, 2))
  }

  package var authenticator: PeerAuthenticator { terms.value.authenticator }
  package var policy: AdmissionPolicy { authenticator.policy }

  /// For new sessions. Those that are open go on as they were admitted.
  package func change(to policy: AdmissionPolicy, serve: @escaping Serve) throws {
    var authenticator = authenticator
    authenticator.policy = policy
    terms.value = try Terms(authenticator, serve: serve)
    if let token = policy.relay?.token { relay?.use(token) }
  }

  /// Runs on a thread of its own until `close`.
  package func acceptConnections() {
    relay?.serve(
      RelayWait.Host(take: take) { [self] in policy.onEvent?($0.map { .relayLost(reason: $0) } ?? .relayRegained) })
    var sockets = port.sockets
    while let ready = Descriptor.wait(for: sockets.map { ($0.descriptor, .readable) }), !state.withLock(\.isClosed) {
      // The socket goes to the back, so that a crowd on one interface keeps nobody out on another.
      let socket = sockets.remove(at: ready)
      sockets.append(socket)
      do {
        newcomers.makeRoom()
        if let newcomer = try socket.accept() { greet(newcomer, by: .plain) }
      } catch {
        // Out of descriptors, most likely.
        newcomers.interruptOldest()
        Machine.sleep(.milliseconds(10))
      }
    }
  }

  /// For a connection that has not come to the port.
  @Sendable private func take(_ newcomer: Socket, by way: Way) {
    newcomers.makeRoom()
    greet(newcomer, by: way)
  }

  private func greet(_ newcomer: Socket, by way: Way) {
    state.withLock { if $0.isClosed { newcomer.interrupt() } else { newcomers.add(newcomer) } }
    do { try spawn("handshake") { [self] in handle(newcomer, by: way) } } catch {
      policy.onEvent?(.refused(address: newcomer.remoteAddress?.host ?? "", reason: "\(error)"))
      newcomers.forget(newcomer)
    }
  }

  /// Waits for the sessions to end. Unless it is `forGood`, each dialler is told that it may come back later.
  package func close(forGood: Bool) async {
    let sessions = state.withLock { state in
      state.isClosed = true
      return Array(state.sessions.values)
    }
    relay?.close()
    for socket in port.sockets { socket.interrupt() }
    newcomers.interruptAll()
    if forGood {
      await withDiscardingTaskGroup { group in
        for admitted in sessions { group.addTask { try? await admitted.session.close(nil) } }
      }
    }
    for admitted in sessions {
      admitted.session.core.sayGoodbye(Fault(.displaced, "\(policy.end) was stopped"))
      admitted.task.cancel()
    }
    for admitted in sessions { await admitted.task.value }
  }

  private func handle(_ newcomer: Socket, by way: Way) {
    defer { newcomers.forget(newcomer) }
    // A failure is a port scanner, or the loser of a dialler's race.
    guard let session = try? shakeHands(newcomer, by: way) else { return }
    nameThread("control")
    session.run()
  }

  /// Returns a new session, for the calling thread to run. A data stream or a neighbour is served here.
  private func shakeHands(_ newcomer: Socket, by way: Way) throws -> Session? {
    let (deadline, terms) = (Instant.now + Limits.admissionTime, terms.value)
    let connection = try Connection(newcomer, way: way, context: terms.context, role: .server, by: deadline)
    var claim: Handshake.Claim?
    do {
      guard case .hello(_, let named) = try connection.receive(by: deadline) else { return nil }
      claim = named
      // A port that is opened for one session's peer is no second way in.
      if way == .punched { guard case .member = named else { return nil } }
      if case .neighbour(let shelf, let holder, let proof) = named, let point = policy.forwardingPoint {
        nameThread("send pieces")
        try? point.serve(connection, shelf: shelf, holder: holder, proof: proof) { newcomers.forget(newcomer) }
        return nil
      }
      guard case .member(let id, let proof, let purpose) = named else {
        return try admit(named, on: connection, under: terms, by: deadline)
      }
      try join(id, proof: proof, for: purpose, on: connection)
    } catch let error
      where claim == nil ? error as? Fault == Connection.tooOld : error is Fault || error is SecurityError
    {
      // A stranger is not told what is wrong with the receiver's own files.
      let refusal = error as? Fault ?? Fault(.configuration, "\(policy.end) cannot read its list of peers")
      let isPairingOpen = authenticator.isPairingOpen
      let mayTryAnotherWay = (isPairingOpen || authenticator.takesInvitations) && refusal.code == .notTrusted
      let isRoutine = if case .member = claim { true } else { mayTryAnotherWay }
      if !isRoutine {
        policy.onEvent?(.refused(address: connection.remoteAddress?.host ?? "", reason: Fault(error).text))
      }
      try connection.send(.refused(refusal, isPairingOpen: isPairingOpen))
    }
    return nil
  }

  private func join(_ id: [UInt8], proof: [UInt8], for purpose: Handshake.Purpose, on connection: Connection) throws {
    guard let admitted = state.withLock({ $0.sessions[id] }), admitted.session.closed.result == nil,
      connection.peerKnows(admitted.session.secret.key, by: proof)
    else { throw Fault(.notTrusted, "\(policy.end) does not know this session") }
    newcomers.forget(connection.socket)
    switch purpose {
    case .control(let count):
      admitted.role.takeReturning(connection, framesReceived: count, to: admitted.session)
    case .stream(let id, let diallerSends):
      nameThread(diallerSends ? "receive" : "send")
      let answer = Handshake.joined(proof: connection.proof(of: admitted.session.secret.key), framesReceived: 0)
      try? admitted.session.runStream(
        id, on: connection, sending: !diallerSends, whenAdded: { try connection.send(answer) })
    case .meeting(let ways):
      try admitted.role.meet(ways, on: connection, for: admitted.session) { take($0, by: .punched) }
    }
  }

  private func admit(_ claim: Handshake.Claim, on connection: Connection, under terms: Terms, by deadline: Instant)
    throws -> Session
  {
    let (authenticator, policy) = (terms.authenticator, terms.authenticator.policy)
    guard state.withLock(\.sessions.count) < Limits.sessions else { throw isFull(Limits.sessions) }
    var candidate = try authenticator.examine(claim, on: connection, by: deadline)
    candidate.peer.address = connection.remoteAddress?.description
    candidate.peer.isRelayed = connection.way.isRelayed
    try authenticator.trying(candidate.pairing) {
      if let attempt = candidate.pairing {
        candidate.peer.isPairedBothWays = try authenticator.agreeOnBothWays(
          with: candidate.peer, attempt, on: connection)
      }
      if claim != .invitation { try invite(candidate.peer, on: connection) }
      if let attempt = candidate.pairing.take() {
        candidate.peer = try authenticator.pin(candidate.peer, with: attempt)
      }
    }

    let role = ListenerRole(port: port) { [relay = relay?.url.address, key = candidate.peer.key] room in
      if let relay, let room = Room(room) { try? authenticator.home?.suppose(RelayURL(relay, room), of: key) }
    }
    let peerState = PeerState(peer: candidate.peer, settings: policy.settings)
    let session = try Session(connection, role: role, peerState: peerState)
    session.core.requests.refusal.value = authenticator.readRefusal(for: candidate.peer)
    // Most sessions are short, so a burst of them is served in turn. The dialler may believe itself admitted already,
    // and so is kept waiting for less than the silence after which it would reconnect.
    let hasRoom = try admissions.wait(until: .now + Limits.silence - .seconds(1)) {
      try state.withLock { state -> Bool? in
        guard !state.isClosed else { throw CancellationError() }
        guard state.sessions.count < Limits.sessions,
          state.sessions.values.count(where: \.session.core.isConnected) < mostSessions
        else {
          return newcomers.isFull ? false : nil
        }
        session.core.noteContact()
        peerState.adopt(session)
        state.sessions[session.secret.id] = AdmittedSession(
          session: session, role: role, task: Task { await serveUntilClosed(session, terms.serve) })
        return true
      }
    }
    if hasRoom != true { session.core.sayGoodbye(isFull(mostSessions)) }
    newcomers.forget(connection.socket)
    if candidate.awaitsAnswer {
      // A stranger who is let in once is not told how to come back from afar.
      let url = claim == .invitation && !candidate.peer.isNewlyPaired ? nil : relay?.url
      try? connection.send(.admitted(.supported, name: policy.settings.name, relay: url?.description))
    }
    return session
  }

  private func isFull(_ limit: Int) -> Fault {
    Fault(.limit, "\(policy.end) is serving its limit of \(limit) peers", hint: "Try again later.")
  }

  /// Waits for the application's yes or no, and keeps the dialler waiting meanwhile.
  private func invite(_ peer: PeerIdentity, on connection: Connection) throws {
    guard let invitation = policy.invitation else { return }
    let answer = Promise<Bool>()
    let question = Task { answer.resolve(.success(await invitation(peer))) }
    defer { question.cancel() }
    while try answer.wait(until: .now + Limits.heartbeatInterval) == nil { try connection.send(.waiting) }
    guard try answer.wait() == true else { throw Fault.invitationDeclined }
  }

  private func serveUntilClosed(_ session: Session, _ serve: Serve) async {
    let peerState = session.peerState
    let watcher = Task {
      _ = try? await session.core.ending.value
      peerState.end(session.core.fault)
    }
    var fault: Fault?
    do { try await serve(peerState) } catch { fault = Fault(ending: error) }
    try? await session.close(fault)
    await watcher.value
    peerState.release()
    state.withLock { $0.sessions[session.secret.id] = nil }
    admissions.notify()
  }
}
