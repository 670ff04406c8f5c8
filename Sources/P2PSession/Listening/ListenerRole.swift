import P2PExchange
import P2PSystem
import P2PWire

/// The listening end of one session. It can only wait for the dialler to come back, ask it for streams, and say
/// where else to dial.
final class ListenerRole: Session.Role {
  private let returning = Locked<(connection: Connection, framesReceived: UInt64)?>(nil)
  let port: ListeningPort
  private let announced = Locked<Announcement?>(nil)
  private let rememberRoom: Locked<(@Sendable (String) -> Void)?>
  let meetings = Locked(0)
  private let moveExpectedUntil = Locked(Instant.longAgo)

  /// `rememberRoom` may block, and is called once at most.
  init(port: ListeningPort, rememberRoom: @escaping @Sendable (String) -> Void) {
    (self.port, self.rememberRoom) = (port, Locked(rememberRoom))
  }

  var expectsMove: Bool { Instant.now < moveExpectedUntil.value }

  func expectMove(within time: Duration) { moveExpectedUntil.value = .now + time }

  /// Takes a connection that has proved the session's secret. The old one is dead, whether it has noticed or not.
  func takeReturning(_ connection: Connection, framesReceived: UInt64, to session: Session) {
    returning.withLock { returning in
      guard session.core.lifecycle.withLock({ $0.admitsReturn(openedAt: connection.openedAt) }) else { return }
      session.interruptControl()
      returning = (connection, framesReceived)
    }
    session.peerState.changes.notify()
  }

  func reconnect(_ session: Session, by deadline: Instant) throws -> (Connection, framesReceived: UInt64) {
    func wait(until deadline: Instant) throws -> (Connection, UInt64)? {
      try session.peerState.changes.wait(until: deadline) {
        if session.sockets.isClosed { throw CancellationError() }
        return returning.withLock { $0.take() }
      }
    }
    while true {
      let soon = try wait(until: min(deadline, .now + Limits.heartbeatInterval))
      // So it was no move.
      if soon == nil { session.peerState.publish(.reconnecting(reason: "the connection was closed")) }
      guard let (connection, count) = try soon ?? wait(until: deadline) else { throw CancellationError() }
      let proof = connection.proof(of: session.secret.key)
      if (try? connection.send(.joined(proof: proof, framesReceived: session.core.framesReceived))) != nil {
        session.traffic.withLock { if connection.way.isRelayed, !$0.way.isRelayed { $0.relayReason = .directLost } }
        return (connection, count)
      }
    }
  }

  func provideStreams(_ count: Int, sending: Bool, for session: Session) {
    if sending { session.core.control.post(.needStreams(count)) }
  }

  func surveyLinks(for session: Session, control: Connection) {
    guard control.way == .plain, let announcement = control.link.local.flatMap(port.announcement),
      announced.withLock({ exchange(&$0, with: announcement) }) != announcement
    else { return }
    session.core.control.post(.addresses(announcement))
  }

  func note(room: String) {
    if let remember = rememberRoom.withLock({ $0.take() }) { try? spawn("peers") { remember(room) } }
  }

  /// A listener dials nobody.
  func note(_: Announcement, for _: Session) {}
}
