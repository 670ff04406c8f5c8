import P2PExchange
import P2PSystem
import P2PWire

extension Connection {
  /// Returns once the person at this end and the one at the other have both said yes. Either may answer first.
  ///
  /// `ask` is cancelled if the other end says no, or goes away.
  func awaitAgreement(by deadline: Instant = .never, asking ask: @escaping @Sendable () async -> Bool) throws {
    let question = try PendingQuestion(ask)
    defer { question.withdraw() }
    var (hasAgreed, peerHasAgreed, lastSent, lastHeard) = (false, false, Instant.now, Instant.now)
    while true {
      guard question.answer != false else { throw Fault.invitationDeclined }
      guard Instant.now < deadline else { throw UnansweredInvitation() }
      if !hasAgreed, question.answer == true {
        hasAgreed = true
        try send(.agreed)
      } else if !hasAgreed, Instant.now - lastSent >= Limits.heartbeatInterval {
        lastSent = .now
        try send(.waiting)
      }
      if hasAgreed, peerHasAgreed { return }
      if let frame = try frameAtHand() {
        lastHeard = .now
        if case .refused = frame { throw Fault.invitationDeclined }
        guard !peerHasAgreed, frame == .agreed || frame == .waiting else { throw Fault.outOfOrder }
        peerHasAgreed = frame == .agreed
      } else {
        guard peerHasAgreed || Instant.now - lastHeard < Limits.admissionTime else { throw SystemError.timedOut }
        question.wait(orFor: socket, until: min(deadline, .now + Limits.heartbeatInterval))
      }
    }
  }

  func frameAtHand() throws -> Handshake? {
    do { return try receive(by: .now) } catch let error as SystemError where error == .timedOut { return nil }
  }
}

extension Handshake {
  func unlessRefused() throws -> Handshake {
    if case .refused(let fault, _) = self { throw fault }
    return self
  }
}

extension Fault {
  static let invitationDeclined = Fault(.declined, "the invitation was declined")
  static let outOfOrder = Fault.violation("the handshake is out of order")
}

/// This end's own time for an invitation has run out. It is no `Fault`, so that no words of a peer can pass for it.
package struct UnansweredInvitation: FaultConvertible {
  package let fault = Fault(.declined, "the invitation was not answered in time")
}
