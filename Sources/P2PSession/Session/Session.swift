import P2PExchange
import P2PSystem
import P2PWire

/// Gives a `SessionCore` its connections and threads, and keeps it alive through the loss of any of them.
package final class Session: Sendable {
  /// What differs between the end that dialled and the end that listens.
  protocol Role: Sendable {
    /// The next control connection, with the count of frames that the peer has received. Throws if none comes in time.
    func reconnect(_ session: Session, by deadline: Instant) throws -> (Connection, framesReceived: UInt64)
    /// Whether the peer may have given up the control connection for a better one.
    var expectsMove: Bool { get }
    /// Sees to it that so many streams run in one direction.
    func provideStreams(_ count: Int, sending: Bool, for session: Session)
    /// Called again and again while streams are at work, to find further links. Never waits.
    func surveyLinks(for session: Session, control: Connection)
    func note(_ announcement: Announcement, for session: Session)
    func note(room: String)
  }

  private struct State {
    var streamsProvided = 0
    var sendsInline = false
    var receivesInline = false
    /// That of the control connection, while it is served.
    var controlSocket: Socket?
    var move = ControlMove()
  }

  package let core: SessionCore
  let secret: SessionSecret
  let tuning: SendTuning
  package let peerState: PeerState
  let streams = DataStreams()
  package let monitor = LoadMonitor()
  package let sockets = SocketGroup()
  let wakeup: Wakeup
  /// Resolved when the last connection has been let go.
  package let closed = Promise<Void>()
  let role: any Role
  private let state = Locked(State())
  /// The control connection that is yet to be served.
  private let upcoming: Locked<Connection?>
  private let beganOnLoopback: Bool

  convenience init(_ first: Connection, role: any Role, peerState: PeerState) throws {
    try self.init(features: first.features, secret: SessionSecret(first), on: first, role: role, peerState: peerState)
    peerState.noteLink(first)
  }

  /// Without a connection, the caller carries its frames and chunks.
  init(features: Features, secret: SessionSecret, on first: Connection? = nil, role: any Role, peerState: PeerState)
    throws
  {
    let wakeup = try Wakeup()
    (self.wakeup, self.role) = (wakeup, role)
    (upcoming, beganOnLoopback) = (Locked(first), first?.link.remote?.isLoopback == true)
    self.peerState = peerState
    core = SessionCore(
      features: features, timeout: peerState.settings.timeout, changes: peerState.changes, wake: wakeup.signal)
    self.secret = secret
    // The kernel knows only the way to a relay, and whoever needs one is far.
    let roundTrip = first?.way.isRelayed == true ? SendTuning.longPath * 2 : first?.socket.pathStatus.leastRoundTrip
    tuning = SendTuning(peerState.settings, roundTrip: roundTrip ?? .zero)
  }

  var traffic: Locked<Traffic> { peerState.traffic }
  var timeout: Duration { peerState.settings.timeout }
  package var isClosing: Bool { core.ending.result != nil }

  /// Runs on the control thread until the session is over.
  func run() {
    defer {
      core.lifecycle.withLock { $0.close() }
      sockets.close()
      streams.dropAll()
      state.withLock { $0.move.abandon() }
      peerState.changes.notify()
      closed.resolve(.success(()))
    }
    while let (loss, link) = serveUpcoming() {
      guard !sockets.isClosed, let deadline = core.connectionLost() else { break }
      dropStreams(on: link)
      if !role.expectsMove, !state.withLock(\.move.isUnderWay) { peerState.publish(.reconnecting(reason: loss)) }
      do {
        let (next, framesReceived) = try role.reconnect(self, by: deadline)
        try core.reconnected(peerHasReceived: framesReceived)
        upcoming.value = next
      } catch {
        return core.end(error as? Fault ?? lost(loss))
      }
      state.withLock { $0.move.noteReconnected() }
      peerState.publish(.connected)
    }
    core.end(lost("the session was closed"))
  }

  /// For a fetch that is about to be served.
  package func adopt(_ wishes: TuningWishes) { tuning.adopt(wishes) }

  func lost(_ reason: String) -> Fault {
    Fault(.lost, "lost contact with \"\(peerState.peer.name)\": \(reason)", hint: Hint.resume)
  }

  /// Ends the wait for a control connection that the peer has replaced.
  func interruptControl() { state.withLock(\.controlSocket)?.interrupt() }

  /// For the dialler. Makes a connection that has reached the peer the next control connection.
  func move(to connection: Connection) {
    state.withLock { if !isClosing, $0.move.begin(to: connection) { $0.controlSocket?.interrupt() } }
    sockets.changes.notify()
  }

  func takeConnectionToMoveTo() -> Connection? { state.withLock { $0.move.takeConnection() } }

  /// A stream that was still being opened when the session left the relay would otherwise stay there.
  private func dropStreamsLeftOnRelay() {
    guard !traffic.withLock(\.way.isRelayed) else { return }
    for stream in streams.all where stream.isRelayed { streams.drop(stream.id) }
    core.outgoing.work.notify()
  }

  func dropStreams(on link: LinkID) {
    streams.drop(on: link)
    core.outgoing.work.notify()
  }

  /// Returns why the control connection was lost, and on which link; or nil if the session is over.
  private func serveUpcoming() -> (loss: String, link: LinkID)? {
    guard let connection = upcoming.withLock({ $0.take() }) else { return nil }
    state.withLock { state in
      state.controlSocket = connection.socket
      if state.move.isUnderWay { connection.socket.interrupt() }
    }
    defer { state.withLock { $0.controlSocket = nil } }
    return serve(connection).map { ($0, connection.link) }
  }

  private func serve(_ connection: Connection) -> String? {
    peerState.noteLink(connection)
    tuning.noteControl(connection.way)
    dropStreamsLeftOnRelay()
    if beganOnLoopback, connection.link.remote?.isLoopback == false {
      tuning.leaveTunnel(roundTrip: connection.socket.pathStatus.leastRoundTrip)
    }
    var loop = ControlLoop(connection, self)
    do {
      try sockets.holding(connection.socket) {
        do {
          try loop.run()
        } catch let fault as Fault {
          // The peer's frames can no longer be trusted, but it should learn why.
          core.sayGoodbye(fault)
          core.lifecycle.withLock { $0.notePeerLeft() }
          try loop.run()
        }
      }
      return nil
    } catch {
      connection.socket.interrupt()
      return switch error as? SystemError {
      case .timedOut: "it has stopped answering"
      case .connectionReset, .brokenPipe: "the connection was closed"
      default: "\(error)"
      }
    }
  }

  /// Sends `goodbye` and waits for the session to end, for as long as the `Lifecycle` allows.
  package func close(_ fault: Fault?) async throws {
    state.withLock { $0.move.bar() }
    await peerState.changes.waitIgnoringCancellation(for: .milliseconds(fault == nil ? 2000 : 200)) { [state] in
      !state.withLock(\.move.isUnderWay)
    }
    core.sayGoodbye(fault)
    if core.lifecycle.withLock(\.deservesWait) { _ = try? await closed.value }
    if Task.isCancelled, core.isConnected { await closed.waitIgnoringCancellation(for: .milliseconds(80)) }
    sockets.close()
    peerState.changes.notify()
    // A peer that has said a plain goodbye wants no more messages, however the two goodbyes have crossed.
    guard fault == nil, core.messages.hasBeenUsed, core.backlog.hasEssentials,
      !core.peerHasLeft || core.fault != nil
    else { return }
    try Task.checkCancellation()
    throw core.fault ?? lost("the last messages to it may not have arrived")
  }

  // What the control loop asks and tells.

  func handle(_ frame: ControlFrame) throws {
    switch frame {
    case .heartbeat(let heartbeat):
      monitor.note(heartbeat)
    case .needStreams(let count):
      role.provideStreams(count, sending: false, for: self)
    case .streamLost(let stream):
      streams.drop(stream)
    case .addresses(let announcement):
      role.note(announcement, for: self)
    case .room(let room):
      role.note(room: room)
    case .chunk:
      if state.withLock({ $0.receivesInline.turnOn() }) { startInlineLoop(sending: false) }
    default:
      break
    }
    try core.handle(frame)
  }

  func tick(after interval: Duration, on socket: Socket) {
    monitor.tick(self, after: interval)
    peerState.noteRates(roundTrip: socket.pathStatus.roundTrip)
  }

  /// Threads and streams are started by the first transfer that needs them.
  func startWhatIsNeeded() {
    let transfers = core.outgoing.senders.map(\.transfer)
    guard !transfers.isEmpty else { return }
    if state.withLock({ $0.sendsInline.turnOn() }) { startInlineLoop(sending: true) }
    let wanted = tuning.streams
    guard wanted > state.withLock(\.streamsProvided), transfers.contains(where: { $0.tally.withLock(\.needsStreams) })
    else { return }
    state.withLock { $0.streamsProvided = wanted }
    role.provideStreams(wanted, sending: true, for: self)
  }

  /// Starts the thread for one direction of the control connection's chunks, and another whenever that one is stuck.
  private func startInlineLoop(sending: Bool) {
    @Sendable func replace(_ chunk: UInt64) {
      if sending { core.outgoing.cancel(chunk) } else { core.incoming.noteReceived(chunk) }
      startInlineLoop(sending: sending)
    }
    do {
      try spawn(sending ? "send" : "receive") { [self] in
        try? (sending ? monitor.senders : monitor.receivers).time(ifStuck: replace) { timer in
          guard sending else { return try InlineReceiveLoop(session: self, timer: timer).run() }
          try InlineSendLoop(session: self, timer: timer).run()
        }
      }
    } catch { core.sayGoodbye(Fault(error, at: sending ? .sender : .receiver)) }
  }

  /// Runs a data stream that has proved that it belongs here, on the calling thread, until it fails.
  ///
  /// If the thread is stuck in a disk call, the stream is given up without it, and `whenStuck` is called.
  func runStream(
    _ id: StreamID, on connection: Connection, sending: Bool, whenAdded: () throws -> Void = {},
    whenStuck: @escaping @Sendable () -> Void = {}
  ) throws {
    @Sendable func giveUp(_: UInt64) {
      streams.drop(id)
      if sending { core.streamLost(id) } else { core.control.post(.streamLost(id)) }
      whenStuck()
    }
    let stream = DataStream(id, on: connection, sends: sending)
    let count = try streams.add(stream)
    if stream.isRelayed { dropStreamsLeftOnRelay() }
    traffic.withLock { traffic in
      traffic.mostStreams = max(traffic.mostStreams, count)
      traffic.noteInterface(of: connection.localAddress)
    }
    wakeup.signal()
    defer {
      streams.drop(id)
      core.outgoing.work.notify()
      connection.count(in: traffic)
    }
    try sockets.holding(connection.socket) {
      try whenAdded()
      connection.count(in: traffic)
      try (sending ? monitor.senders : monitor.receivers).time(ifStuck: giveUp) { timer in
        guard sending else { return try ReceiveLoop(id: id, connection: connection, session: self, timer: timer).run() }
        try SendLoop(stream: stream, connection: connection, session: self, timer: timer).run()
      }
    }
  }
}
