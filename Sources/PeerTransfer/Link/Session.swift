import Glibc
import P2PSystem
import P2PWire

/// Gives an `Exchange` its connections and threads, and keeps it alive through the loss of any of them.
final class Session: Sendable {
  /// What differs between the end that dialled and the end that listens.
  protocol Role: Sendable {
    /// The next control connection, with the count of frames that the peer has received. Throws if none comes in time.
    func reconnect(_ session: Session, by deadline: Seconds) throws -> (Connection, framesReceived: UInt64)
    /// Sees to it that so many streams run in one direction.
    func provideStreams(_ count: Int, sending: Bool, for session: Session)
  }

  private struct State {
    var isConnected = true
    var lastHeard = Machine.now
    var peerHasLeft = false
    var streamsProvided = 0
    var sendsInline = false
    var receivesInline = false
  }

  let exchange: Exchange
  let ticket: Ticket
  let tuning: Tuning
  let presence: Presence
  let streams = Streams()
  let monitor = Monitor()
  let sockets = SocketGroup()
  private let turns = Pool {}
  let wakeup: Wakeup
  /// Resolved when the last connection has been let go.
  let closed = Promise<Void>()
  private let role: any Role
  private let state = Locked(State())
  /// The control connection that is yet to be served.
  private let upcoming: Locked<Connection?>

  init(_ first: Connection, role: any Role, presence: Presence) throws {
    let wakeup = try Wakeup()
    self.wakeup = wakeup
    self.role = role
    upcoming = Locked(first)
    self.presence = presence
    exchange = Exchange(changes: presence.changes, wake: wakeup.signal)
    ticket = Ticket(first)
    tuning = Tuning(presence.options, roundTrip: first.socket.pathStatus.leastRoundTrip)
    presence.noteLink(first)
  }

  var traffic: Locked<Traffic> { presence.traffic }
  var timeout: Seconds { presence.options.timeout.seconds }
  /// A timeout shorter than two heartbeats would end a healthy session.
  var silenceLimit: Seconds { min(Limits.silence, max(timeout, 2 * Limits.heartbeatInterval)) }
  var isConnected: Bool { state.withLock(\.isConnected) }
  var lastHeard: Seconds { state.withLock(\.lastHeard) }
  var peerHasLeft: Bool { state.withLock(\.peerHasLeft) }
  var isClosing: Bool { exchange.ending.result != nil }
  var hasSaidAll: Bool { peerHasLeft || isClosing && exchange.outbox.state.withLock(\.log.isEmpty) }

  /// Runs on the control thread until the session is over.
  func run() {
    defer {
      sockets.close()
      streams.dropAll()
      closed.resolve(.success(()))
    }
    while let loss = upcoming.withLock({ $0.take() }).flatMap(serve) {
      state.withLock { $0.isConnected = false }
      streams.dropAll()
      guard !peerHasLeft, !sockets.isClosed, !isClosing || exchange.outbox.hasUndeliveredEssentials else { break }
      presence.publish(.reconnecting(reason: loss))
      do {
        let (next, framesReceived) = try role.reconnect(self, by: lastHeard + timeout)
        try exchange.outbox.state.withLock { try $0.log.rewind(to: framesReceived) }
        upcoming.value = next
      } catch {
        return exchange.end(error as? Fault ?? lost(loss))
      }
      state.withLock { ($0.isConnected, $0.lastHeard) = (true, Machine.now) }
      presence.publish(.connected)
    }
    exchange.end(lost("the session was closed"))
  }

  func lost(_ reason: String) -> Fault {
    Fault(.lost, "lost contact with \"\(presence.peer.name)\": \(reason)", hint: Fault.resumeHint)
  }

  /// Returns why the connection was lost, or nil if the session is over.
  private func serve(_ connection: Connection) -> String? {
    presence.noteLink(connection)
    var loop = ControlLoop(connection, self)
    do {
      try sockets.holding(connection.socket) {
        do {
          try loop.run()
        } catch let fault as Fault {
          // The peer's frames can no longer be trusted, but it should learn why.
          exchange.sayGoodbye(fault)
          state.withLock { $0.peerHasLeft = true }
          try loop.run()
        }
      }
      return nil
    } catch {
      connection.socket.interrupt()
      return switch (error as? SystemError)?.code {
      case ETIMEDOUT: "it has gone silent"
      case ECONNRESET, EPIPE: "the connection was closed"
      default: "\(error)"
      }
    }
  }

  /// Says goodbye, and waits a little for it to be heard; for what the peer must not miss, as long as the timeout.
  func close(_ fault: Fault?) async throws {
    let owesMessages = exchange.ending.result == nil && fault == nil
    exchange.sayGoodbye(fault)
    let patience = Task.isCancelled ? 0.08 : owesMessages && exchange.outbox.hasUndeliveredEssentials ? timeout : 1
    if patience > 1 {
      _ = try? await closed.value
    } else if isConnected {
      await closed.linger(for: patience)
    }
    sockets.close()
    presence.changes.ring()
    // A peer that has said a plain goodbye wants no more messages, however the two goodbyes have crossed.
    guard fault == nil, exchange.mailbox.hasBeenUsed, exchange.outbox.hasUndeliveredEssentials,
      !peerHasLeft || exchange.fault != nil
    else { return }
    try Task.checkCancellation()
    throw exchange.fault ?? lost("the last messages to it may not have arrived")
  }

  // What the control loop asks and tells.

  func noteContact() { state.withLock { $0.lastHeard = Machine.now } }

  func handle(_ frame: ControlFrame) throws {
    switch frame {
    case .heartbeat(let heartbeat):
      monitor.note(heartbeat)
    case .needStreams(let count):
      role.provideStreams(count, sending: false, for: self)
    case .streamLost(let stream):
      streams.drop(stream)
    case .goodbye:
      state.withLock { $0.peerHasLeft = true }
    case .chunk:
      guard state.withLock({ $0.receivesInline.turnOn() }) else { break }
      try spawn("receive") { [self] in
        try? monitor.receivers.time { try InlineReceiveLoop(session: self, watch: $0).run() }
      }
    default:
      break
    }
    try exchange.handle(frame)
  }

  func heartbeat(framesReceived: UInt64) -> Heartbeat {
    Heartbeat(framesReceived: framesReceived, diskStall: monitor.diskStall, load: monitor.receivers.reading.load)
  }

  func tick(after interval: Seconds, on socket: Socket) {
    monitor.tick(self, after: interval)
    presence.noteRates(roundTrip: socket.pathStatus.roundTrip)
  }

  /// Threads and streams are started by the first transfer that needs them.
  func startWhatIsNeeded() {
    let transfers = exchange.outgoing.senders.map(\.transfer)
    guard let first = transfers.first else { return }
    if state.withLock({ $0.sendsInline.turnOn() }) {
      do {
        try spawn("send") { [self] in try? monitor.senders.time { try InlineSendLoop(session: self, watch: $0).run() } }
      } catch {
        exchange.sayGoodbye(Fault(error, at: first.end))
      }
    }
    let wanted = tuning.streams
    guard wanted > state.withLock(\.streamsProvided), transfers.contains(where: { $0.tally.withLock(\.needsStreams) })
    else { return }
    state.withLock { $0.streamsProvided = wanted }
    role.provideStreams(wanted, sending: true, for: self)
  }

  func withWorkspace(_ body: (Budget.Workspace) throws -> Void) rethrows {
    try turns.borrow(oneOf: Budget.workspaceCount.inSession) {
      try Budget.shared.workspaces.borrow(oneOf: Budget.workspaceCount.inAll, body)
    }
  }

  /// Runs a data stream that has proved that it belongs here, on the calling thread, until it fails.
  func runStream(_ id: StreamID, on connection: Connection, sending: Bool, whenAdded: () throws -> Void = {}) throws {
    let count = try streams.add(id, connection.socket, sends: sending)
    traffic.withLock { $0.mostStreams = max($0.mostStreams, count) }
    defer {
      streams.drop(id)
      exchange.outgoing.work.ring()
      connection.count(in: traffic)
    }
    try sockets.holding(connection.socket) {
      try whenAdded()
      if sending {
        try monitor.senders.time { try SendLoop(id: id, connection: connection, session: self, watch: $0).run() }
      } else {
        try monitor.receivers.time { try ReceiveLoop(id: id, connection: connection, session: self, watch: $0).run() }
      }
    }
  }
}

extension Bool {
  /// Returns true the first time.
  mutating func turnOn() -> Bool {
    defer { self = true }
    return !self
  }
}
