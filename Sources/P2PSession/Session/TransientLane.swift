import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// Carries best-effort messages and the clock for one control connection, on that connection's thread.
///
/// A message goes as a datagram if it fits one and UDP gets through, and otherwise ahead of the counted frames. The lane
/// ends with its connection, so nothing of it is replayed on the next.
struct TransientLane {
  private let connection: Connection
  private let session: Session
  private var clock = PeerClock(start: .now)
  private var lastReading = Instant.longAgo
  /// Opened by the first best-effort message of either end.
  private var datagrams: DatagramPath?
  private var hasTriedDatagrams = false
  /// Whole control frames, for `takeFrames`.
  private var unsent: [UInt8] = []
  /// How many bytes the connection had been given when the lane last added messages.
  private var lastPosition = 0

  /// How much may wait in the kernel ahead of the lane's last messages, before further ones are dropped.
  private static let backlog = 64 << 10

  private var channel: BestEffortChannel { session.core.bestEffort }

  init(_ connection: Connection, _ session: Session) { (self.connection, self.session) = (connection, session) }

  var descriptor: Descriptor? { datagrams?.descriptor }

  /// When `work` has something to do without being woken.
  var deadline: Instant {
    clock.stamp(at: .now) == nil ? .never : min(datagrams?.nextProbe ?? .never, channel.nextRepeat)
  }

  /// Takes a frame from either path.
  mutating func handle(_ frame: Transient, at now: Instant) {
    switch frame {
    case .clock(let reading, let stamp):
      if clock.stamp(at: now) == nil { lastReading = .longAgo }
      clock.note(reading: reading, stamp: stamp, at: now)
      if let roundTrip = clock.roundTrip { session.peerState.noteMeasured(roundTrip: roundTrip) }
    case .datagramPort, .datagramHandshake:
      openDatagrams()
      do {
        if let records = try datagrams?.setUp(with: frame), !records.isEmpty { post(.datagramHandshake(records)) }
      } catch { datagrams = nil }
    case .message(let stamp, let bytes):
      guard clock.isFresh(stamp, at: now) else { return }
      channel.deliver(bytes, at: now)
      session.core.changes.notify()
    case .value(let stamp, let serial, let key, let bytes):
      guard clock.isFresh(stamp, at: now), channel.deliver(bytes, key: key, serial: serial) else { return }
      session.core.changes.notify()
      send([.valueTaken(serial: serial, key: key)], at: now)
    case .valueTaken(let serial, let key):
      channel.noteTaken(serial: serial, key: key)
    case .probe, .probeAnswer:
      break
    }
  }

  /// Reads the datagrams that have come, and sends what is due.
  mutating func work(at now: Instant) {
    for frame in datagrams?.receive(at: now) ?? [] { handle(frame, at: now) }
    datagrams?.probeIfDue(at: now)
    let due = channel.takeDue(at: now, by: clock)
    guard !due.isEmpty else { return }
    openDatagrams()
    send(due, at: now)
  }

  /// What the control connection should write next, if anything.
  mutating func takeFrames(at now: Instant) -> [UInt8]? {
    if now - lastReading >= Limits.heartbeatInterval, !session.isClosing {
      lastReading = now
      post(clock.frame(at: now))
    }
    return unsent.isEmpty ? nil : exchange(&unsent, with: [])
  }

  private mutating func send(_ frames: [Transient], at now: Instant) {
    var rest: [Transient] = []
    for frame in frames {
      if let datagrams, datagrams.isUsable(at: now), case let bytes = frame.encoded, bytes.count <= Limits.datagramFrame
      {
        datagrams.send(bytes)
      } else {
        rest.append(frame)
      }
    }
    guard !rest.isEmpty, unsent.count < Limits.bestEffortQueue else { return }
    let tls = connection.tls
    guard tls.bytesSent - connection.socket.pathStatus.bytesUnsent + Self.backlog >= lastPosition else { return }
    lastPosition = tls.bytesSent + tls.unflushed
    for frame in rest { post(frame) }
  }

  /// In a tunnel or on a relay the peer's address is not the peer's.
  private mutating func openDatagrams() {
    guard hasTriedDatagrams.turnOn(), !connection.way.isRelayed, case .direct = session.peerState.settings.transport
    else { return }
    datagrams = DatagramPath(beside: connection, traffic: session.traffic)
    if let datagrams { post(.datagramPort(datagrams.port)) }
  }

  private mutating func post(_ frame: Transient) { unsent += ControlFrame.transient(frame).encoded }
}
