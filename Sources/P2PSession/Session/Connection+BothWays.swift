import P2PSecurity
import P2PSystem
import P2PWire

extension Connection {
  /// Follows a code that both ends have proved. Returns whether both want to pair both ways.
  ///
  /// Each end sends exactly one answer, so a no leaves the connection fit for the session. Nobody is asked before the
  /// other end has shown that it could say yes.
  func agreeOnBothWays(_ consent: Consent, with name: String) throws -> Bool {
    guard features.contains(.bothWays) else { return false }
    let deadline = Instant.now + Limits.timeToAnswer
    var ours = consent.isGiven
    if case .asked = consent { try send(.waiting) } else { try send(.bothWays(ours)) }
    let first = try receive()
    var theirs = first == .waiting ? nil : try first.answerToBothWays()
    if case .asked(let ask) = consent {
      if theirs != false { ours = try self.ask(by: deadline, hearing: &theirs) { await ask(name) } }
      try send(.bothWays(ours))
    }
    if theirs == nil { theirs = try receive(by: deadline + Limits.admissionTime).answerToBothWays() }
    return ours && theirs == true
  }

  private func ask(by deadline: Instant, hearing theirs: inout Bool?, _ ask: @escaping @Sendable () async -> Bool)
    throws -> Bool
  {
    let question = try PendingQuestion(ask)
    defer { question.withdraw() }
    while theirs != false, question.answer == nil, Instant.now < deadline {
      guard let frame = try frameAtHand() else {
        question.wait(orFor: socket, until: deadline)
        continue
      }
      guard theirs == nil else { throw Fault.outOfOrder }
      theirs = try frame.answerToBothWays()
    }
    return question.answer == true
  }
}

extension Handshake {
  fileprivate func answerToBothWays() throws -> Bool {
    guard case .bothWays(let agrees) = try unlessRefused() else { throw Fault.outOfOrder }
    return agrees
  }
}
