import Glibc
import P2PExchange
import P2PSystem
import P2PWire

/// Gives an `Exchange` its connections and threads, and keeps it alive through the loss of any of them.
package final class Session: Sendable {
  /// What differs between the end that dialled and the end that listens.
  package protocol Role: Sendable {
    /// The next control connection, with the count of frames that the peer has received. Throws if none comes in time.
    func reconnect(_ session: Session, by deadline: Seconds) throws -> (Connection, framesReceived: UInt64)
    /// Sees to it that so many streams run in one direction.
    func provideStreams(_ count: Int, sending: Bool, for session: Session)
  }

  private struct State {
    var streamsProvided = 0
    var sendsInline = false
    var receivesInline = false
  }

  package let exchange: Exchange
  let ticket: Ticket
  let tuning: Tuning
  package let presence: Presence
  package let streams = Streams()
  package let monitor = Monitor()
  package let sockets = SocketGroup()
  let wakeup: Wakeup
  /// Resolved when the last connection has been let go.
  package let closed = Promise<Void>()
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
    exchange = Exchange(timeout: presence.settings.timeout, changes: presence.changes, wake: wakeup.signal)
    ticket = Ticket(first)
    tuning = Tuning(presence.settings, roundTrip: first.socket.pathStatus.leastRoundTrip)
    presence.noteLink(first)
  }

  package var traffic: Locked<Traffic> { presence.traffic }
  package var timeout: Seconds { presence.settings.timeout }
  var isClosing: Bool { exchange.ending.result != nil }

  /// Runs on the control thread until the session is over.
  func run() {
    defer {
      exchange.lifecycle.withLock { $0.close() }
      sockets.close()
      streams.dropAll()
      closed.resolve(.success(()))
    }
    while let loss = upcoming.withLock({ $0.take() }).flatMap(serve) {
      guard !sockets.isClosed, let deadline = exchange.connectionLost() else { break }
      streams.dropAll()
      presence.publish(.reconnecting(reason: loss))
      do {
        let (next, framesReceived) = try role.reconnect(self, by: deadline)
        try exchange.reconnected(peerHasReceived: framesReceived)
        upcoming.value = next
      } catch {
        return exchange.end(error as? Fault ?? lost(loss))
      }
      presence.publish(.connected)
    }
    exchange.end(lost("the session was closed"))
  }

  package func lost(_ reason: String) -> Fault {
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
          exchange.lifecycle.withLock { $0.notePeerLeft() }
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

  /// Sends `goodbye` and waits for the session to end, for as long as the `Lifecycle` allows.
  package func close(_ fault: Fault?) async throws {
    exchange.sayGoodbye(fault)
    if exchange.lifecycle.withLock(\.deservesWait) { _ = try? await closed.value }
    if Task.isCancelled, exchange.isConnected { await closed.linger(for: 0.08) }
    sockets.close()
    presence.changes.ring()
    // A peer that has said a plain goodbye wants no more messages, however the two goodbyes have crossed.
    guard fault == nil, exchange.mailbox.hasBeenUsed, exchange.backlog.hasEssentials,
      !exchange.peerHasLeft || exchange.fault != nil
    else { return }
    try Task.checkCancellation()
    throw exchange.fault ?? lost("the last messages to it may not have arrived")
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
    case .chunk:
      if state.withLock({ $0.receivesInline.turnOn() }) { startReceivingInline() }
    default:
      break
    }
    try exchange.handle(frame)
  }

  func tick(after interval: Seconds, on socket: Socket) {
    monitor.tick(self, after: interval)
    presence.noteRates(roundTrip: socket.pathStatus.roundTrip)
  }

  /// Threads and streams are started by the first transfer that needs them.
  func startWhatIsNeeded() {
    let transfers = exchange.outgoing.senders.map(\.transfer)
    guard !transfers.isEmpty else { return }
    if state.withLock({ $0.sendsInline.turnOn() }) { startSendingInline() }
    let wanted = tuning.streams
    guard wanted > state.withLock(\.streamsProvided), transfers.contains(where: { $0.tally.withLock(\.needsStreams) })
    else { return }
    state.withLock { $0.streamsProvided = wanted }
    role.provideStreams(wanted, sending: true, for: self)
  }

  private func startSendingInline() {
    start("send", at: .sender) { [self] in
      try monitor.senders.time { [self] chunk in
        exchange.outgoing.cancel(chunk)
        startSendingInline()
      } _: {
        try InlineSendLoop(session: self, watch: $0).run()
      }
    }
  }

  private func startReceivingInline() {
    start("receive", at: .receiver) { [self] in
      try monitor.receivers.time { [self] chunk in
        exchange.incoming.noteReceived(chunk)
        startReceivingInline()
      } _: {
        try InlineReceiveLoop(session: self, watch: $0).run()
      }
    }
  }

  private func start(_ name: String, at end: Transfer.End, _ loop: @escaping @Sendable () throws -> Void) {
    do { try spawn(name) { try? loop() } } catch { exchange.sayGoodbye(Fault(error, at: end)) }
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
      if sending { exchange.streamLost(id) } else { exchange.outbox.post(.streamLost(id)) }
      whenStuck()
    }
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
        try monitor.senders.time(ifStuck: giveUp) {
          try SendLoop(id: id, connection: connection, session: self, watch: $0).run()
        }
      } else {
        try monitor.receivers.time(ifStuck: giveUp) {
          try ReceiveLoop(id: id, connection: connection, session: self, watch: $0).run()
        }
      }
    }
  }
}
