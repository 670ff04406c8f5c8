import Glibc
import P2PSecurity
import P2PSystem
import P2PWire

/// A listening port: gives each connection a thread, and leads it to a new session or to the one that it belongs to.
package final class Reception: Sendable {
  package typealias Serve = @Sendable (Presence) async throws -> Void

  private struct Guest {
    let session: Session
    let role: Accepted
    let task: Task<Void, Never>
  }

  private struct State {
    /// Connections that are not admitted yet, the oldest first.
    var lobby: [(socket: Socket, since: Seconds)] = []
    var guests: [[UInt8]: Guest] = [:]
    var isClosed = false
  }

  package let doorman: Doorman
  package let socket: Socket
  private let policy: AdmissionPolicy
  private let context: TLSContext
  private let serve: Serve
  private let state = Locked(State())
  private let lobbyChanges = Bell()
  /// How many connections in the lobby, and how many connected sessions, the process has descriptors for.
  private let room: (lobby: Int, sessions: Int)

  /// Its connections, its stage, and the folders and files that it has open.
  private static let descriptorsOfSession = 24

  package init(address: String?, port: UInt16, _ policy: AdmissionPolicy, serve: @escaping Serve) throws {
    self.policy = policy
    self.serve = serve
    socket = try Self.listen(on: address, port: port)
    doorman = try Doorman(policy)
    context = try TLSContext(identity: doorman.identity)
    let lobby = min(Limits.connectionsBeforeAdmission, max(ProcessLimits.descriptors / 8, 2))
    room = (lobby, min(Limits.sessions, max((ProcessLimits.descriptors - lobby) / Self.descriptorsOfSession, 2)))
  }

  private static func listen(on host: String?, port: UInt16) throws -> Socket {
    do {
      guard let host else {
        do {
          return try Socket(listeningOn: SocketAddress(host: "::", port: port)!)
        } catch {
          guard error.code == EAFNOSUPPORT else { throw error }
          return try Socket(listeningOn: SocketAddress(host: "0.0.0.0", port: port)!)
        }
      }
      let bare = host.hasPrefix("[") && host.hasSuffix("]") ? String(host.dropFirst().dropLast()) : host
      guard let address = try? SocketAddress.lookUp(bare, port: port).min(by: { !$0.isIPv6 && $1.isIPv6 }) else {
        throw Fault(.invalidArgument, "\"\(printable(host.utf8))\" is not an address to listen on")
      }
      return try Socket(listeningOn: address)
    } catch let error as SystemError {
      let text = "the receiver cannot listen on \(host.map { printable($0.utf8) + ", " } ?? "")port \(port): \(error)"
      throw error.code == EADDRINUSE
        ? Fault(.portInUse, text, hint: "Stop the program that has it, or choose another with --port.")
        : Fault(.network, text, hint: "Check --bind and --port.")
    }
  }

  /// Runs on a thread of its own until `close`.
  package func acceptConnections() {
    while socket.wait(until: .readable, by: .infinity), !state.withLock(\.isClosed) {
      do {
        makeRoomInLobby()
        guard let guest = try socket.accept() else { continue }
        state.withLock { $0.lobby.append((guest, Machine.now)) }
        do { try spawn("guest") { [self] in greet(guest) } } catch { leaveLobby(guest) }
      } catch {
        // Out of descriptors, most likely.
        state.withLock { $0.lobby.first }?.socket.interrupt()
        Machine.sleep(0.01)
      }
    }
  }

  /// Whoever idles in the lobby is pushed out by newcomers, and so cannot keep an honest peer from coming in. Each
  /// first gets the time for a handshake, so that a crowd of honest peers waits in the kernel's queue instead.
  private func makeRoomInLobby() {
    func oldest() -> Seconds? { state.withLock { $0.lobby.count < room.lobby ? nil : $0.lobby[0].since } }
    while let since = oldest() {
      guard lobbyChanges.wait(until: since + 1, for: { oldest() == since ? nil : () }) == nil else { continue }
      state.withLock { $0.lobby.isEmpty ? nil : $0.lobby.removeFirst() }?.socket.interrupt()
    }
  }

  /// Tells each dialler that it may come back later, and waits for the sessions to end.
  package func close() async {
    let (lobby, guests) = state.withLock { state in
      state.isClosed = true
      return (state.lobby.map(\.socket), Array(state.guests.values))
    }
    for socket in [socket] + lobby { socket.interrupt() }
    for guest in guests {
      guest.session.exchange.sayGoodbye(Fault(.displaced, "the receiver was stopped"))
      guest.task.cancel()
    }
    for guest in guests { await guest.task.value }
  }

  private func leaveLobby(_ guest: Socket) {
    state.withLock { $0.lobby.removeAll { $0.socket.descriptor === guest.descriptor } }
    lobbyChanges.ring()
  }

  private func greet(_ guest: Socket) {
    defer { leaveLobby(guest) }
    do {
      try welcome(guest)?.run()
    } catch {
      // A port scanner, or the loser of a dialler's race.
    }
  }

  /// Returns a new session, for the calling thread to run. A data stream is run here.
  private func welcome(_ guest: Socket) throws -> Session? {
    let deadline = Machine.now + Limits.admissionTime
    let connection = try Connection(guest, context: context, role: .server, by: deadline)
    guard case .hello(_, let claim) = try connection.receive(by: deadline) else { return nil }
    do {
      guard case .member(let id, let proof, let purpose) = claim else {
        return try admit(claim, on: connection, by: deadline)
      }
      try join(id, proof: proof, for: purpose, on: connection)
    } catch let error where error is Fault || error is SecurityError {
      // A stranger is not told what is wrong with the receiver's own files.
      let refusal = error as? Fault ?? Fault(.configuration, "the receiver cannot use its list of peers")
      let isPairingOpen = doorman.isPairingOpen
      let isRoutine = if case .member = claim { true } else { isPairingOpen && refusal.code == .notTrusted }
      if !isRoutine {
        policy.onEvent?(.refused(address: connection.remoteAddress?.host ?? "", reason: Fault(error).text))
      }
      try connection.send(.refused(refusal, isPairingOpen: isPairingOpen))
    }
    return nil
  }

  private func join(_ id: [UInt8], proof: [UInt8], for purpose: Handshake.Purpose, on connection: Connection) throws {
    guard let guest = state.withLock({ $0.guests[id] }), guest.session.closed.result == nil,
      guest.session.ticket.verifies(proof, by: .dialler, on: connection)
    else { throw Fault(.notTrusted, "the receiver does not know this session") }
    leaveLobby(connection.socket)
    switch purpose {
    case .control(let count):
      guest.role.welcomeBack(connection, framesReceived: count, to: guest.session)
    case .stream(let id, let diallerSends):
      let answer = Handshake.joined(proof: guest.session.ticket.proof(by: .listener, on: connection), framesReceived: 0)
      try? guest.session.runStream(
        id, on: connection, sending: !diallerSends, whenAdded: { try connection.send(answer) })
    }
  }

  private func admit(_ claim: Handshake.Claim, on connection: Connection, by deadline: Seconds) throws -> Session {
    if let refusal = state.withLock({ refusalForLackOfRoom($0) }) { throw refusal }
    var candidate = try doorman.examine(claim, on: connection, by: deadline)
    try doorman.trying(candidate.pairing) {
      try invite(candidate.peer, on: connection)
      if let attempt = candidate.pairing.take() { candidate.peer = try doorman.pin(candidate.peer, with: attempt) }
    }

    let (role, presence) = (Accepted(), Presence(peer: candidate.peer, settings: policy.settings))
    let session = try Session(connection, role: role, presence: presence)
    try state.withLock { state in
      guard !state.isClosed else { throw CancellationError() }
      // Others may have come in since the first look, and this dialler may believe itself admitted already.
      if let refusal = refusalForLackOfRoom(state) { return session.exchange.sayGoodbye(refusal) }
      presence.adopt(session)
      state.guests[session.ticket.id] = Guest(session: session, role: role, task: Task { await attend(session) })
    }
    leaveLobby(connection.socket)
    if candidate.awaitsAnswer { try? connection.send(.admitted(0, name: policy.settings.name)) }
    return session
  }

  private func refusalForLackOfRoom(_ state: State) -> Fault? {
    let connected = state.guests.values.count { $0.session.exchange.isConnected }
    guard state.guests.count >= Limits.sessions || connected >= room.sessions else { return nil }
    return Fault(.limit, "the receiver is serving its limit of \(room.sessions) senders", hint: "Try again later.")
  }

  /// Waits for the application's yes or no, and keeps the dialler waiting meanwhile.
  private func invite(_ peer: PeerIdentity, on connection: Connection) throws {
    guard let invitation = policy.invitation else { return }
    let answer = Promise<Bool>()
    let question = Task { answer.resolve(.success(await invitation(peer))) }
    defer { question.cancel() }
    while true {
      guard let accepts = try answer.wait(until: Machine.now + Limits.heartbeatInterval) else {
        try connection.send(.waiting)
        continue
      }
      guard accepts else { throw Fault(.declined, "the receiver has declined the invitation") }
      return
    }
  }

  private func attend(_ session: Session) async {
    let presence = session.presence
    let watcher = Task {
      _ = try? await session.exchange.ending.value
      presence.end(session.exchange.fault)
    }
    var fault: Fault?
    do { try await serve(presence) } catch {
      fault = Fault(ending: error, at: .receiver)
    }
    try? await session.close(fault)
    await watcher.value
    presence.release()
    state.withLock { $0.guests[session.ticket.id] = nil }
  }
}
