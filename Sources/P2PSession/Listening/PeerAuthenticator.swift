import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// Decides who gets a new session: by pinned key, shared key or pairing code.
package struct PeerAuthenticator: Sendable {
  /// A peer that has proved its claim, and whether it still waits to be told so.
  struct Candidate {
    var peer: PeerIdentity
    var awaitsAnswer = true
    var pairing: PairingTry?
  }

  package let identity: Identity
  package let code: PairingCode?
  /// Nil if only the shared key admits.
  let home: Home?
  private let gate: CodeTries?
  private let strangers: StrangerGate?
  /// A change leaves the identity, the code and its tries as they are.
  var policy: AdmissionPolicy
  /// Those who may read because they have typed a code of this run.
  private let codeReaders = Locked<Set<Fingerprint>>([])

  init(_ policy: AdmissionPolicy) throws {
    self.policy = policy
    var (home, identity): (Home?, Identity?) = (nil, nil)
    do {
      if policy.admitsPairedPeers {
        let found = try Home.of(serviceType: policy.settings.serviceType, at: policy.settings.home)
        (identity, home) = (try found.identity(), found)
        _ = try found.peers()
      }
    } catch let error as SecurityError where error.isUnwritable && policy.settings.sharedKey != nil {
      (home, identity) = (nil, nil)
    }
    (self.home, self.identity) = (home, identity ?? policy.settings.role.identity ?? Identity())
    strangers = home == nil ? nil : policy.invitationFromStranger.map(StrangerGate.init)
    code = home != nil && policy.offersPairing && !policy.refusesPairing ? PairingCode() : nil
    do {
      gate = home == nil || policy.refusesPairing ? nil : try CodeTries(home: home, ownCode: code)
    } catch let error as SecurityError where error.isUnwritable && code == nil {
      gate = nil  // A home that can only be read still says who is paired.
    }
  }

  var isPairingOpen: Bool { gate?.isOpen == true }
  var takesInvitations: Bool { strangers != nil }

  /// Throws a `Fault` for the peer to be refused with.
  func examine(_ claim: Handshake.Claim, on connection: Connection, by deadline: Instant) throws -> Candidate {
    let key = connection.tls.peerFingerprint
    switch claim {
    case .stranger, .member, .neighbour:
      throw Self.notPaired
    case .pinnedKey:
      let introduction = try introduction(on: connection, by: deadline)
      guard let record = try home?.peers().record(with: key) else { throw Self.notPaired }
      var peer = PeerIdentity(name: record.name, key: key, context: introduction.context)
      try grantRights(to: &peer, maySend: record.maySend)
      return Candidate(peer: peer)
    case .sharedKey(let share):
      guard let secret = policy.settings.sharedKey else {
        throw Fault(.notTrusted, "\(policy.end) has no shared key", hint: Hint.matchKeys)
      }
      let admits = policy.invitation == nil
      var peer = try challenge(share, password: secret.key, admits: admits, on: connection, by: deadline)
      (peer.usesSharedKey, peer.maySend, peer.mayRead) = (true, policy.takesOffers, policy.readers != nil)
      return Candidate(peer: peer, awaitsAnswer: !admits)
    case .invitation:
      guard let strangers, policy.takesOffers else {
        throw Fault(.notTrusted, "\(policy.end) accepts no invitations from unknown peers")
      }
      return Candidate(peer: try remember(strangers.examine(connection, by: deadline)))
    case .code(let share):
      guard let attempt = gate?.beginTry() else {
        throw Fault(.notTrusted, "\(policy.end) is not offering a pairing code", hint: Hint.noCode)
      }
      return try trying(attempt) {
        do {
          let password = Array(attempt.code.digits.utf8)
          return Candidate(
            peer: try challenge(share, password: password, admits: false, on: connection, by: deadline),
            pairing: attempt)
        } catch let fault as Fault where fault.code == .wrongSecret {
          throw Fault(.wrongSecret, "the pairing code is wrong (\(attempt.triesLeft) of \(CodeTries.limit) tries left)")
        }
      }
    }
  }

  /// Why the peer's requests to read are refused, if they are.
  func readRefusal(for peer: PeerIdentity) -> Fault? {
    guard policy.readers != nil else { return .sharesNothing }
    return peer.mayRead ? nil : Self.noReader(peer.name)
  }

  /// Runs a step of a try at a code, and tells if its failure has closed pairing.
  func trying<Result>(_ attempt: PairingTry?, _ step: () throws -> Result) rethrows -> Result {
    do { return try step() } catch {
      if attempt?.isLast == true { policy.onEvent?(.pairingClosed) }
      throw error
    }
  }

  /// The person is asked about the name that the peer would get here, which may not be the one that it claims.
  func agreeOnBothWays(with peer: PeerIdentity, _ attempt: PairingTry, on connection: Connection) throws -> Bool {
    guard var peers = try home?.peers() else { return false }
    let own = policy.settings.consent(isRightGiven: peers.record(with: peer.key)?.isDestination == true)
    let name = peers.admit(peer.key, callingItself: peer.name, chosen: attempt.name)
    return try connection.agreeOnBothWays(policy.takesOffers ? attempt.consent.or(own) : .withheld, with: name)
  }

  /// Uses up the code and pins the key, or does neither.
  func pin(_ peer: PeerIdentity, with attempt: PairingTry) throws -> PeerIdentity {
    guard let home else { return peer }
    // Where a listener also receives, a code from `p2pcp pair` is for a sender.
    let grantsReading = policy.readers != nil && (attempt.isOwn || !policy.takesOffers)
    let paired = try home.updatePeers { peers in
      let name = peers.admit(peer.key, callingItself: peer.name, chosen: attempt.name)
      if policy.takesOffers { _ = peers.admitSender(peer.key, callingItself: name) }
      if policy.takesOffers, policy.settings.pairsMutually { _ = peers.trust(peer.key, callingItself: name) }
      if peer.isPairedBothWays {
        _ = peers.pinDestination(peer.key, callingItself: name)
        // Where no names are advertised, the usual port at its address is the best guess.
        if let address = peer.address, !peer.isRelayed, peers.record(with: peer.key)?.lastAddress == nil {
          let guess = HostPort(HostPort(parsing: address).host, port: PeerAddress.defaultPort)
          peers.note(address: guess.description, of: peer.key)
        }
      }
      var paired = PeerIdentity(name: name, key: peer.key, context: peer.context, isNewlyPaired: true)
      (paired.address, paired.isPairedBothWays) = (peer.address, peer.isPairedBothWays)
      try grantRights(to: &paired, maySend: true, mayRead: grantsReading)
      guard attempt.succeed(peerName: name, fingerprint: peer.key) else {
        throw Fault(.notTrusted, "the pairing code has been used", hint: Hint.codeUsed)
      }
      return paired
    }
    if grantsReading { codeReaders.withLock { _ = $0.insert(peer.key) } }
    policy.onEvent?(.paired(paired))
    return paired
  }

  /// An invitation admits to one session, unless this end pairs with whomever it lets in. It gives no leave to read.
  private func remember(_ peer: PeerIdentity) throws -> PeerIdentity {
    guard policy.settings.pairsByInvitation, !policy.refusesPairing, let home else { return peer }
    // Rights go by name, so a stranger must not get a listed name by claiming it.
    let listed = (policy.readers ?? []) + (policy.allowedPeers ?? [])
    let name = try home.updatePeers { $0.trust(peer.key, callingItself: peer.name, reserved: listed) }
    let paired = PeerIdentity(name: name, key: peer.key, context: peer.context, isNewlyPaired: true)
    policy.onEvent?(.paired(paired))
    return paired
  }

  /// Throws if a known peer has neither right here.
  private func grantRights(to peer: inout PeerIdentity, maySend: Bool, mayRead: Bool = false) throws {
    let (name, key) = (peer.name, peer.key)
    func isAmong(_ names: [String]?) -> Bool? { names?.contains { PeerName.same($0, name) } }
    peer.maySend = policy.takesOffers && maySend && isAmong(policy.allowedPeers) != false
    peer.mayRead = mayRead || isAmong(policy.readers) == true || codeReaders.withLock { $0.contains(key) }
    guard !peer.maySend, !peer.mayRead else { return }
    guard policy.takesOffers else { throw Self.noReader(name) }
    guard maySend else { throw Self.notPaired }
    throw Fault(.declined, "\"\(name)\" is not allowed to send to this receiver", hint: Hint.addToAllowed)
  }

  private static let notPaired = Fault(
    .notTrusted, "the two ends are not paired", hint: Hint.pairAtReceiver)

  private static func noReader(_ name: String) -> Fault {
    Fault(.notTrusted, "\"\(name)\" is not allowed to read what is shared there", hint: Hint.addToReaders)
  }

  /// The listener's half of CPace.
  private func challenge(
    _ share: [UInt8], password: [UInt8], admits: Bool, on connection: Connection, by deadline: Instant
  ) throws -> PeerIdentity {
    let key = connection.tls.peerFingerprint
    let exchange = CPace(
      role: .responder, password: password, channelBinding: connection.binding, client: key,
      server: identity.fingerprint)
    guard let confirmation = exchange.finish(peerShare: share) else { throw Fault.violation("a share is not valid") }
    try connection.send(.challenge(.supported, share: exchange.share, tag: confirmation.tag, admits: admits))
    let introduction = try introduction(on: connection, by: deadline)
    guard confirmation.verifies(introduction.tag) else { throw Self.wrongSecret }
    return PeerIdentity(name: PeerName.cleaned(introduction.name), key: key, context: introduction.context)
  }

  private static let wrongSecret = Fault(.wrongSecret, "the key or the code is wrong")

  private func introduction(on connection: Connection, by deadline: Instant) throws
    -> (tag: [UInt8], name: String, context: [UInt8])
  {
    switch try connection.receive(by: deadline) {
    case .introduction(let tag, let name, let context): return (tag, name, context)
    case .refused: throw Self.wrongSecret
    default: throw Fault.outOfOrder
    }
  }
}
