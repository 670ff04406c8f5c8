import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// One control connection. A single thread reads and writes it, and never waits for anything else.
struct ControlLoop {
  private let connection: Connection
  private let session: Session
  private var lane: TransientLane
  private var links: LinkWatch
  private var frames = FrameReader(limit: Limits.frame)
  /// What is left of the frame that is being written.
  private var unwritten: ArraySlice<UInt8> = []
  private var lastHeartbeat = Instant.longAgo
  private var framesReported: UInt64 = 0
  private var bytesHeard: Int
  private var bytesReported = 0
  private var isBackedUp = false

  /// How often the ends report to each other while a transfer runs.
  static let tick = Duration.milliseconds(100)
  /// The peer keeps every frame until it is counted, and gives up a session that holds too many.
  private static let mostUnreported = 4 << 20

  private var core: SessionCore { session.core }

  init(_ connection: Connection, _ session: Session) {
    (self.connection, self.session) = (connection, session)
    lane = TransientLane(connection, session)
    links = LinkWatch(session, control: connection)
    bytesHeard = connection.tls.bytesReceived
  }

  /// Returns when the session is over. Throws a `Fault` if the peer breaks the protocol, anything else if it is lost.
  mutating func run() throws {
    defer {
      links.releasePaces()
      connection.count(in: session.traffic)
    }
    var lastTick = Instant.now
    while true {
      session.wakeup.clear()
      let hasReadAll = try receive()
      let now = Instant.now
      if now - lastTick >= Self.tick {
        session.tick(after: now - lastTick, on: connection.socket)
        lastTick = now
      }
      session.startWhatIsNeeded()
      lane.work(at: now)
      try links.look(at: now)
      do { try transmit(now: now) } catch {
        // A peer that has just closed may have left its goodbye, or its last acknowledgement.
        while try !receive() {}
        throw error
      }
      switch core.checkConnection() {
      case .abandon: return
      case .finish: if connection.tls.unflushed == 0, framesReported == core.framesReceived { return }
      case .disconnect: if hasReadAll { throw SystemError.timedOut }
      case .carryOn: break
      }
      guard hasReadAll else { continue }

      var events = [(session.wakeup.descriptor, Descriptor.Readiness.readable)]
      if !isBackedUp { events.append((connection.socket.descriptor, .readable)) }
      if connection.tls.unflushed > 0 { events.append((connection.socket.descriptor, .writable)) }
      if let datagrams = lane.descriptor { events.append((datagrams, .readable)) }
      let isIdle = core.transfers.isEmpty && framesReported == core.framesReceived
      Descriptor.wait(
        for: events, until: min(lastTick + Self.tick * (isIdle ? 5 : 1), lane.deadline, links.nextLook))
    }
  }

  /// Returns false if it has stopped early, so that a flood of frames cannot keep heartbeats from going out.
  private mutating func receive() throws -> Bool {
    defer {
      // A connection that is not read cannot be found silent.
      if connection.tls.bytesReceived != bytesHeard || isBackedUp { core.noteContact() }
      bytesHeard = connection.tls.bytesReceived
    }
    for _ in 0..<64 {
      isBackedUp = core.incoming.isBackedUp
      guard !core.peerHasLeft, !isBackedUp,
        let frame = try frames.next(ControlFrame.self, reading: connection.tls.read)
      else { return true }
      if case .transient(let transient) = frame { lane.handle(transient, at: .now) }
      try session.handle(frame)
    }
    return false
  }

  private mutating func transmit(now: Instant) throws {
    core.incoming.reportReceived()
    let sentBefore = connection.tls.bytesSent
    while true {
      if unwritten.isEmpty { unwritten = nextFrame(now: now)?[...] ?? [] }
      if !unwritten.isEmpty, case let count = try unwritten.withUnsafeBytes(connection.tls.write), count > 0 {
        unwritten = unwritten.dropFirst(count)
      } else if try connection.tls.unflushed == 0 || connection.tls.flush() == 0 {
        break
      }
    }
    session.tuning.rateLimiter?.charge(connection.tls.bytesSent - sentBefore)
    connection.count(in: session.traffic)
  }

  private mutating func nextFrame(now: Instant) -> [UInt8]? {
    let received = core.framesReceived
    let interval = received != framesReported || !core.transfers.isEmpty ? Self.tick : Limits.heartbeatInterval
    let isUrgent = session.isClosing || connection.tls.bytesReceived - bytesReported >= Self.mostUnreported
    guard now - lastHeartbeat >= interval || isUrgent && received != framesReported else {
      return lane.takeFrames(at: now) ?? core.control.state.withLock { $0.log.nextToSend() }
    }
    (lastHeartbeat, framesReported, bytesReported) = (now, received, connection.tls.bytesReceived)
    let heartbeat = session.monitor.heartbeat(framesReceived: received, standstill: core.outgoing.standstill)
    return ControlFrame.heartbeat(heartbeat).encoded
  }
}
