import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// The dialling end of one session. Connections only ever go this way, whichever way the data does.
final class DiallerRole: Session.Role {
  private let dialler: Dialler
  private let links: DialledLinks
  private let prober: LinkProber
  private let relay: RelayRoute?
  private let exit: RelayExit?

  /// It is this end that moves.
  let expectsMove = false

  private init(_ dialler: Dialler, first: Connection) {
    (self.dialler, relay) = (dialler, dialler.relay.value)
    links = DialledLinks(control: first, relay: relay, context: dialler.context)
    exit = relay.map { RelayExit(from: $0, context: dialler.context) }
    prober = LinkProber(for: links, context: dialler.context, interfaces: dialler.settings.interfaces)
  }

  /// Runs the session on a thread of its own, and starts another in its place whenever the peer has forgotten it.
  static func start(_ first: Connection, dialler: Dialler, peerState: PeerState, telling room: Room? = nil) throws {
    let (role, way) = (DiallerRole(dialler, first: first), first.way)
    let session = try Session(first, role: role, peerState: peerState)
    if let room { session.core.control.post(.room(room.description)) }
    guard peerState.adopt(session) else { return }
    // Should the thread be refused, whoever closes the session must not wait for it.
    var isRunning = false
    defer { if !isRunning { session.closed.resolve(.success(())) } }
    try spawn("control") {
      role.exit?.note(way, for: session)
      session.run()
      guard let fault = session.core.fault, fault.code == .displaced else {
        return peerState.end(session.core.fault)
      }
      // Messages are promised to arrive, and nobody can say which of them a restarted peer has seen.
      guard !session.core.messages.hasBeenUsed else { return peerState.end(session.lost(fault.text)) }
      peerState.publish(.reconnecting(reason: fault.text))
      do {
        try start(role.openAfresh(after: session), dialler: dialler, peerState: peerState)
      } catch {
        let refusal = error is Dialler.NeedsCode ? Fault.notPaired(with: dialler.target.shown) : error as? Fault
        peerState.end(refusal.flatMap { [.notFound, .lost].contains($0.code) ? nil : $0 } ?? session.lost(fault.text))
      }
    }
    isRunning = true
    guard let shortcuts = dialler.settings.shortcuts, case let tunnel = first.remoteAddress else { return }
    // Without this thread the session is only slower.
    try? spawn("shortcut") {
      ShortcutFinder.search(among: shortcuts, for: session, context: dialler.context) { role.controlAddress == tunnel }
    }
  }

  private var controlAddress: SocketAddress? { links.all.first?.path.route?.address }

  private func openAfresh(after session: Session) throws -> Connection {
    let deadline = session.core.lastHeard + session.timeout
    while true {
      do {
        let former = (session.secret.peer, controlAddress)
        return try dialler.open(by: deadline, persists: true, former: former).0
      } catch let fault as Fault where fault.code == .lost && Instant.now < deadline {
        Machine.sleep(.milliseconds(100))
      }
    }
  }

  func reconnect(_ session: Session, by deadline: Instant) throws -> (Connection, framesReceived: UInt64) {
    struct Stranger: Error {}
    let forgotten = Fault(.displaced, "it has restarted")
    while true {
      // With a shared key the receiver may have a new identity at each start, so any answer is worth a look.
      let takesAnyKey = dialler.settings.sharedKey != nil
      let known = links.all.compactMap(\.path.route)
      let hints = prober.map?.candidates(beside: links.all).map(\.route) ?? []
      var plan = dialler.plan(by: deadline, persists: true, known: [controlAddress], knowsKey: !takesAnyKey)
      (plan.settlesForAnyListener, plan.relay) = (false, relay)
      plan.otherRoutes = known + hints
      plan.largestSegment = session.core.lifecycle.withLock(\.largestSegment)
      // Another key at an address that was merely announced is no sign of a restart.
      let unproved = Set(hints.map(\.address)).subtracting(known.map(\.address))
      let race = DialAttempts(plan, for: session.sockets) { connection in
        let mayHaveNewKey = takesAnyKey && connection.remoteAddress.map(unproved.contains) != true
        guard mayHaveNewKey || connection.tls.peerFingerprint == session.secret.peer else { throw Stranger() }
        return connection
      }
      // The dial error is dropped: the session reports "lost contact" with the original cause.
      guard let connection = try? race.run(otherwise: session.takeConnectionToMoveTo) else { throw CancellationError() }
      guard connection.tls.peerFingerprint == session.secret.peer else { throw forgotten }
      do {
        let purpose = Handshake.Purpose.control(framesReceived: session.core.framesReceived)
        let count = try session.join(over: connection, for: purpose)
        links.noteControl(connection, on: prober.map, for: session)
        exit?.note(connection.way, for: session)
        return (connection, count)
      } catch is Fault {
        throw forgotten
      } catch {
        // A move has said nothing so far.
        session.peerState.publish(.reconnecting(reason: "the connection was closed"))
        Machine.sleep(.milliseconds(100))
      }
    }
  }

  func provideStreams(_ count: Int, sending: Bool, for session: Session) {
    if !session.tuning.isInTunnel { links.provideStreams(count, sending: sending, for: session) }
  }

  func surveyLinks(for session: Session, control _: Connection) { prober.survey(for: session) }

  /// A listener names its room when it admits.
  func note(room _: String) {}

  func note(_ announcement: Announcement, for session: Session) {
    if !session.tuning.isInTunnel { prober.note(announcement, for: session) }
  }
}

extension Fault {
  static func notPaired(with name: String) -> Fault {
    Fault(
      .notTrusted, "this machine is not paired with \"\(name)\", which offers no pairing code now", hint: Hint.pairThere
    )
  }
}
