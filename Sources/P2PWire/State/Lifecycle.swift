import P2PSystem

/// When a session gives up a connection, looks for the next one, and ends. Both ends run the same rules.
///
///     connected ─► reconnecting ─► connected … ─► closed
///
/// No state lasts without a deadline: silence ends a connection, the timeout ends the search for another, and a
/// session that is closing, or whose connections deliver nothing, ends once the peer has long acknowledged nothing.
package struct Lifecycle: Sendable {
  package enum Phase: Sendable { case connected, reconnecting, closed }

  /// What the control connection should do now.
  package enum Verdict: Sendable {
    case carryOn
    /// The peer needs nothing more. End once the last acknowledgement is written.
    case finish
    /// The peer has had its time to hear the goodbye.
    case abandon
    /// The connection has gone silent.
    case disconnect
  }

  /// How much the peer has acknowledged, and whether more is under way.
  package struct Backlog: Sendable {
    package var frames: (acknowledged: UInt64, isPending: Bool)
    package var chunks: (acknowledged: UInt64, isPending: Bool)
    /// Messages or results, which the peer must not miss, are among the pending frames.
    package var hasEssentials: Bool

    package init(frames: (UInt64, Bool), chunks: (UInt64, Bool), hasEssentials: Bool) {
      (self.frames, self.chunks, self.hasEssentials) = (frames, chunks, hasEssentials)
    }
  }

  /// The oldest thing that has not been delivered. Connections that are lost at the same position achieved nothing.
  private enum Position: Equatable {
    case frame(UInt64)
    case chunk(UInt64)
  }

  package private(set) var phase = Phase.connected
  package private(set) var lastHeard: Instant
  package private(set) var peerHasLeft = false
  /// The largest TCP segment for new connections, once the path is suspected of dropping large packets.
  package private(set) var largestSegment: Int?
  private let timeout: Duration
  private var newestConnection = Instant.longAgo
  private var closing: (patience: Duration, lastProgress: Instant, framesAcknowledged: UInt64)?
  private var setback: (position: Position, first: Instant, latest: Instant, count: Int)?

  /// For a goodbye that carries nothing the peer must not miss.
  private static let briefPatience = Duration.seconds(1)
  /// What fits the smallest packet that IPv6 guarantees, and then IPv4.
  private static let safeSegments = (first: 1200, last: 536)

  package init(timeout: Duration, now: Instant) { (self.timeout, lastHeard) = (timeout, now) }

  package var isClosing: Bool { closing != nil }

  /// Connections have kept opening and delivering nothing for as long as the timeout.
  package var isStalled: Bool { setback.map { $0.count >= 3 && $0.latest - $0.first >= timeout * 0.9 } ?? false }

  package mutating func noteContact(at now: Instant) { lastHeard = now }

  /// The peer has said goodbye, or has broken the protocol. Nothing more is read from it.
  package mutating func notePeerLeft() { peerHasLeft = true }

  /// This end has said goodbye. A plain one waits for essential frames for as long as they keep being acknowledged.
  package mutating func beginClosing(isPlain: Bool, _ backlog: Backlog, at now: Instant) {
    let patience = isPlain && backlog.hasEssentials ? max(timeout, Self.briefPatience) : Self.briefPatience
    closing = closing ?? (patience, now, backlog.frames.acknowledged)
  }

  /// Whether the end of the session is worth waiting for after a goodbye.
  package var deservesWait: Bool { phase == .connected || closing?.patience ?? .zero > Self.briefPatience }

  package mutating func check(_ backlog: Backlog, at now: Instant) -> Verdict {
    if let (patience, lastProgress, acknowledged) = closing {
      if backlog.frames.acknowledged > acknowledged, patience > Self.briefPatience {
        closing = (patience, now, backlog.frames.acknowledged)
      } else if now - lastProgress > patience {
        return .abandon
      }
    }
    // A timeout shorter than two heartbeats would end a healthy session.
    if now - lastHeard >= min(Limits.silence, max(timeout, Limits.heartbeatInterval * 2)) { return .disconnect }
    return peerHasLeft || isClosing && !backlog.frames.isPending ? .finish : .carryOn
  }

  /// Returns the deadline for the next control connection, or nil if the session is over.
  package mutating func connectionLost(_ backlog: Backlog, at now: Instant) -> Instant? {
    noteSetback(backlog, at: now)
    let isOver = phase == .closed || peerHasLeft || isStalled || isClosing && !backlog.hasEssentials
    phase = isOver ? .closed : .reconnecting
    return isOver ? nil : min(lastHeard + timeout, closing.map { $0.lastProgress + $0.patience } ?? .never)
  }

  /// Whether the listener should take a returning connection in place of the present one. The dialler makes one try
  /// at a time, so a connection that is older than the latest belongs to a try that it has given up.
  package mutating func admitsReturn(openedAt time: Instant) -> Bool {
    guard phase != .closed, time > newestConnection else { return false }
    newestConnection = time
    return true
  }

  package mutating func reconnected(at now: Instant) {
    if phase == .reconnecting { (phase, lastHeard) = (.connected, now) }
  }

  package mutating func close() { phase = .closed }

  /// For a control connection that was lost, or a data stream with chunks on it.
  package mutating func noteSetback(_ backlog: Backlog, at now: Instant) {
    guard phase == .connected, backlog.chunks.isPending || backlog.frames.isPending else { return }
    let position: Position =
      backlog.chunks.isPending ? .chunk(backlog.chunks.acknowledged) : .frame(backlog.frames.acknowledged)
    guard let (earlier, first, latest, count) = setback, earlier == position else {
      return setback = (position, now, now, 1)
    }
    // Connections that are lost together are one setback.
    guard now - latest > Limits.heartbeatInterval else { return }
    setback = (position, first, now, count + 1)
    largestSegment = min(largestSegment ?? .max, count == 1 ? Self.safeSegments.first : Self.safeSegments.last)
  }
}
