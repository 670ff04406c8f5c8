import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

extension Dialler {
  /// Opens a session as a paired peer if both ends know each other, and otherwise as a stranger who compares digits.
  package func invite(timeout: Duration, comparing ask: @escaping @Sendable (_ digits: String) async -> Bool)
    async throws -> PeerState
  {
    let deadline = Instant.now + min(max(timeout, .zero), .forever)
    return try await start { [self] in
      do {
        return try open(by: deadline, persists: false)
      } catch let error where error is NeedsCode || (error as? Fault)?.code == .notTrusted {
        var plan = plan(by: deadline, persists: false, known: [])
        plan.browses = false
        let connection = try DialAttempts(plan, for: sockets) { $0 }.run()
        let name = try talk(over: connection) { try compareDigits(on: connection, by: deadline, asking: ask) }
        return (connection, try remember(connection.tls.peerFingerprint, callingItself: name))
      }
    }
  }

  /// Returns what the listener calls itself.
  private func compareDigits(
    on connection: Connection, by deadline: Instant, asking ask: @escaping @Sendable (String) async -> Bool
  ) throws -> String {
    func answer() throws -> Handshake { try connection.receive().unlessRefused() }
    let (comparison, number) = (ComparedDigits(channelBinding: connection.binding), ComparedDigits.randomNumber())
    try connection.send(.hello(.supported, .invitation))
    let first: Handshake
    do { first = try answer() } catch let error as SystemError where error == .connectionReset {
      throw Fault(.notTrusted, "\"\(target.shown)\" has hung up, as a release without invitations does")
    }
    guard case .commitment(let commitment) = first else { throw Fault.outOfOrder }
    try connection.send(introduction(number))
    guard case .disclosure(let theirs) = try answer(), comparison.commitment(to: theirs) == commitment,
      let digits = comparison.digits(listener: theirs, dialler: number)
    else { throw Fault.violation("the listener has not kept to its commitment") }
    do {
      try connection.awaitAgreement(by: deadline) { await ask(digits) }
    } catch let error where error is Fault || error is UnansweredInvitation {
      try? connection.send(.refused(Fault(error), isPairingOpen: false))
      throw error
    }
    return try admission(on: connection)
  }

  private func remember(_ key: Fingerprint, callingItself name: String) throws -> PeerIdentity {
    guard settings.pairsByInvitation, let home else { return PeerIdentity(name: PeerName.cleaned(name), key: key) }
    return PeerIdentity(
      name: try home.updatePeers { $0.trust(key, callingItself: name) }, key: key, isNewlyPaired: true)
  }
}
