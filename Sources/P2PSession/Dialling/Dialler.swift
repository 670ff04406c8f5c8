import P2PDiscovery
import P2PSecurity
import P2PSystem
import P2PWire

/// Finds a peer and gets admitted by it, in whichever of the three ways applies.
package final class Dialler: Sendable {
  /// The peer's key is not pinned here, or this one's is not pinned there, and the peer would take a code.
  struct NeedsCode: Error {
    let key: Fingerprint
    /// Nil if it has answered at the relay.
    let address: SocketAddress?
    /// The paired peer that had this address before, under another key.
    let formerPeer: String?
    let isPairingOpen: Bool
    /// Set if the two are paired, and the peer only withholds what it shares.
    let refusal: Fault?
  }

  /// A listener of the peer's key that is not the one which the peer's name means.
  private struct OtherListener: Error, CustomStringConvertible {
    let name: String
    /// A visit ends the other attempts, so each leaves a slow route more time than the last.
    let pause: Duration
    let found = Instant.now

    var description: String { "it calls itself \"\(name)\"" }
  }

  /// By address, which is nil at the relay.
  private typealias OtherListeners = [SocketAddress?: OtherListener]

  let target: PeerAddress
  package let settings: SessionSettings
  package let context: TLSContext
  /// Closed to stop whatever the dialler is waiting for.
  package let sockets = SocketGroup()
  /// Where the peer waits, if that is known: from the target, or from an earlier session with a paired name.
  let relay: Locked<RelayRoute?>
  private let identity: Identity
  /// Nil with a shared key, which neither uses nor stores anything.
  let home: Home?
  let introduction: @Sendable (_ tag: [UInt8]) -> Handshake

  package init(_ target: PeerAddress, settings: SessionSettings, context invitation: [UInt8]) throws {
    (self.target, self.settings) = (target, settings)
    relay = Locked(target.relay.map { RelayRoute($0, settings) })
    home = settings.sharedKey == nil ? try Home.of(serviceType: settings.serviceType, at: settings.home) : nil
    identity = try settings.role.identity ?? home?.identity() ?? Identity()
    context = try TLSContext(identity: identity)
    introduction = { .introduction(tag: $0, name: settings.name, context: invitation) }
  }

  /// The members of a group find each other by key, and remember no addresses.
  private var isFoundByName: Bool { if case .peer = settings.role { true } else { false } }

  func plan(by deadline: Instant, persists: Bool, known: [SocketAddress?], knowsKey: Bool = false) -> DialPlan {
    DialPlan(
      target: target, serviceType: settings.serviceType, context: context,
      knownAddresses: (known.compactMap { $0 } + target.sighted).filter { $0 != target.address },
      relay: relay.value, deadline: deadline, persists: persists,
      knowsKey: knowsKey, browses: persists || isFoundByName, interfaces: settings.interfaces,
      purpose: settings.purpose)
  }

  /// Opens a new session, with `former` again if it has lost the last. Throws `NeedsCode` if that takes pairing first.
  package func open(by deadline: Instant, persists: Bool, former: (key: Fingerprint, address: SocketAddress?)? = nil)
    throws -> (Connection, PeerIdentity)
  {
    if let key = settings.sharedKey {
      var plan = plan(by: deadline, persists: persists, known: [former?.address])
      plan.settlesForAnyListener = former == nil
      return try open(with: key, plan)
    }
    var others = OtherListeners()
    while true {
      do {
        if let opened = try open(by: deadline, persists: persists, former: former, passingOver: &others) {
          return opened
        }
      } catch let fault as Fault where fault.code == .notFound {
        throw others.values.first.map { .otherListener($0.name, inPlaceOf: target.shown) } ?? fault
      }
    }
  }

  /// Nil if it has reached one more of the `others`.
  private func open(
    by deadline: Instant, persists: Bool, former: (key: Fingerprint, address: SocketAddress?)?,
    passingOver others: inout OtherListeners
  ) throws -> (Connection, PeerIdentity)? {
    let peers = try home?.peers()
    let named = target.address == nil && !target.isInvited ? peers?.destination(named: target.host) : nil
    let expected = former.flatMap { peers?.destination(with: $0.key) } ?? named
    let remembered = target.port == nil ? expected?.rememberedAddress : nil
    let isByName = named != nil && target.port == nil
    func noteRelay(of record: PeerRecord?) {
      if isByName { relay.value = record?.relay.map { RelayRoute($0.url, settings) } }
    }
    noteRelay(of: named)
    var plan = plan(by: deadline, persists: persists, known: [former?.address], knowsKey: expected != nil)
    (plan.rememberedAddress, plan.settlesForAnyListener) = (remembered, former == nil)
    if target.isInvited, former == nil { plan.browses = false }
    let expectedKey = expected?.fingerprint ?? (target.isInvited ? former?.key : nil)
    let connection = try DialAttempts(plan, for: sockets) { [target, others] connection in
      if let expectedKey, expectedKey != connection.tls.peerFingerprint {
        throw Fault.keyChanged(of: expected?.name ?? target.shown, at: connection.plainAddress)
      }
      // Whoever waits looks again now and then, since the right one may take that port.
      if let other = others[connection.plainAddress], !persists || Instant.now < other.found + other.pause {
        throw other
      }
      return connection
    }.run()

    let (key, address) = (connection.tls.peerFingerprint, connection.plainAddress)
    return try talk(over: connection) {
      let record = settings.pairsAnew ? nil : peers?.destination(with: key)
      if let record {
        if expected == nil, isFoundByName { try checkAlias(of: record, at: address) }
        try connection.send(.hello(.supported, .pinnedKey), introduction([]))
      } else {
        try connection.send(.hello(.supported, .stranger))
      }
      switch (try answer(on: connection), record) {
      case (.admitted, let record?):
        if isByName, isFoundByName, let other = record.otherListener(on: connection) {
          let goodbye = ControlFrame.goodbye(Fault(.notFound, "the peer was looking for another receiver"))
          try? connection.send([goodbye.encoded], patience: Limits.silence)
          others[address] = OtherListener(
            name: other, pause: min((others[address]?.pause ?? .zero) + .seconds(3), .seconds(30)))
          return nil
        }
        var updated = peers
        updated?.notePlace(reachedBy: connection, relay: plan.relay?.url)
        if updated != peers, isFoundByName {
          try? home?.updatePeers { $0.notePlace(reachedBy: connection, relay: plan.relay?.url) }
          noteRelay(of: updated?.record(with: key))
        }
        return (connection, PeerIdentity(name: record.name, key: key))
      case (.refused(let fault, let isPairingOpen), _):
        guard fault.code == .notTrusted, isPairingOpen || record == nil else { throw fault }
        let former = peers?.records.first {
          $0.isDestination && address != nil && $0.lastAddress == address?.description && $0.fingerprint != key
        }
        throw NeedsCode(
          key: key, address: address, formerPeer: record == nil ? former?.name : nil, isPairingOpen: isPairingOpen,
          refusal: fault.hint == Hint.addToReaders ? fault : nil)
      default:
        throw Fault.outOfOrder
      }
    }
  }

  /// A paired peer may be reached by its host name. It must not get what is meant for another by advertising that name.
  private func checkAlias(of record: PeerRecord, at address: SocketAddress?) throws {
    if target.isInvited, record.isNamed(after: target.host) { return }
    guard let name = target.name, !ServiceName.variants(of: record.name).contains(name.lowercased()),
      !target.needsLookUp
        || (try? SocketAddress.lookUp(name, port: PeerAddress.defaultPort))?.contains(where: { $0 == address }) != true
    else { return }
    throw Fault(
      .notTrusted, "\"\(target.shown)\" is advertised by the peer that is paired as \"\(record.name)\"",
      hint: "If you mean that peer, use its paired name."
        + (address.map { " For a second receiver or share there, use its address, \($0)." } ?? ""))
  }

  private func open(with key: KeyFile, _ plan: DialPlan) throws -> (Connection, PeerIdentity) {
    let (connection, tag, admits) = try DialAttempts(plan, for: sockets) { [self] connection in
      let wrongKey = Fault(
        .wrongSecret, "the two ends have different keys",
        hint: "Use copies of one key file at both ends.")
      let (tag, admits) = try prove(key.key, as: Handshake.Claim.sharedKey, on: connection, else: wrongKey)
      return (connection, tag, admits)
    }.run()
    try talk(over: connection) {
      try connection.send(introduction(tag))
      if !admits { _ = try admission(on: connection) }
    }
    return (connection, PeerIdentity(name: target.shown, key: connection.tls.peerFingerprint))
  }

  /// Tries one code, on the one peer that was asked about. Nothing is pinned unless both ends have proved it.
  func pair(_ stranger: NeedsCode, code: PairingCode) throws -> (Connection, PeerIdentity) {
    let (address, url) = (stranger.address, relay.value?.url)
    guard let home, let place = try address.map({ try PeerAddress($0.description) }) ?? url.map(PeerAddress.init) else {
      throw stranger
    }
    let typed = target.name.map { lastingName(for: $0, of: stranger.key) }
    let connection = try dialOnce(place)
    guard connection.tls.peerFingerprint == stranger.key else { throw Fault.keyChanged(of: target.shown, at: address) }
    let consent = settings.consent(isRightGiven: try home.peers().record(with: stranger.key)?.maySend == true)
    let (isBothWays, claimedName) = try talk(over: connection) {
      let wrongCode = Fault(
        .wrongSecret, "the pairing code is wrong", hint: "Type the six digits that the peer shows.")
      let (tag, _) = try prove(Array(code.digits.utf8), as: Handshake.Claim.code, on: connection, else: wrongCode)
      guard !settings.bothWays.isGiven || connection.features.contains(.bothWays) else {
        throw Fault(.other, "\"\(target.shown)\" has a p2pcp that is too old for --both-ways", hint: "Upgrade it.")
      }
      try connection.send(introduction(tag))
      return (try connection.agreeOnBothWays(consent, with: target.shown), try admission(on: connection))
    }
    // The user's own word for it is the name, in the peer's spelling if they agree.
    let wanted = PeerName.cleaned(typed.flatMap { PeerName.same($0, claimedName) ? nil : $0 } ?? claimedName)
    let name = try home.updatePeers { peers in
      defer { if settings.pairsMutually || isBothWays { _ = peers.trust(stranger.key, callingItself: claimedName) } }
      defer { peers.notePlace(reachedBy: connection, relay: url) }
      // Rights and folders go by name, so a peer that may send here must not get another sender's.
      let isTaken = isBothWays && peers.record(named: wanted).map { $0.fingerprint != stranger.key } == true
      // A code to read is good for one run of a share, so it changes no name that lasts.
      guard typed != nil, settings.purpose != .reading, !isTaken else {
        return peers.pinDestination(stranger.key, callingItself: wanted)
      }
      try peers.pinDestination(stranger.key, as: wanted)
      peers.note(listenerName: claimedName, of: stranger.key)
      return wanted
    }
    var peer = PeerIdentity(name: name, key: stranger.key, isNewlyPaired: true)
    peer.isPairedBothWays = isBothWays
    return (connection, peer)
  }

  /// `beta` for `beta #2`, if both have that key: the number then only tells two listeners of one peer apart.
  private func lastingName(for typed: String, of key: Fingerprint) -> String {
    guard let original = ServiceName.original(of: typed) else { return typed }
    let connection = try? dialOnce(PeerAddress(name: original, at: [], isAdvertised: true))
    return connection?.tls.peerFingerprint == key ? original : typed
  }

  /// Connects to whoever answers there first.
  private func dialOnce(_ peer: PeerAddress) throws -> Connection {
    let plan = DialPlan(
      target: peer, serviceType: settings.serviceType, context: context, knownAddresses: [],
      relay: peer.relay.map { RelayRoute($0, settings) }, deadline: .now + Limits.admissionTime, persists: false,
      interfaces: settings.interfaces)
    return try DialAttempts(plan, for: sockets) { $0 }.run()
  }

  /// The dialler's half of CPace. Returns its tag, once the listener's has shown that it knows the password.
  private func prove(
    _ password: [UInt8], as claim: ([UInt8]) -> Handshake.Claim, on connection: Connection, else wrong: Fault
  ) throws -> (tag: [UInt8], admits: Bool) {
    let exchange = CPace(
      role: .initiator, password: password, channelBinding: connection.binding, client: identity.fingerprint,
      server: connection.tls.peerFingerprint)
    try connection.send(.hello(.supported, claim(exchange.share)))
    guard case .challenge(_, let share, let tag, let admits) = try connection.receive().unlessRefused() else {
      throw Fault.outOfOrder
    }
    guard let confirmation = exchange.finish(peerShare: share), confirmation.verifies(tag) else {
      try? connection.send(.refused(wrong, isPairingOpen: false))
      throw wrong
    }
    return (confirmation.tag, admits)
  }

  /// Returns what the listener calls itself.
  func admission(on connection: Connection) throws -> String {
    guard case .admitted(_, let name, _) = try answer(on: connection).unlessRefused() else { throw Fault.outOfOrder }
    return name
  }

  private func answer(on connection: Connection) throws -> Handshake {
    while true {
      if case let frame = try connection.receive(), frame != .waiting { return frame }
    }
  }

  func talk<Result>(over connection: Connection, _ body: () throws -> Result) throws -> Result {
    do {
      return try sockets.holding(connection.socket, body)
    } catch let error where error is SystemError || error is TLSError {
      throw Fault(.lost, "lost contact with \"\(target.shown)\" during the handshake: \(error)", hint: Hint.resume)
    }
  }
}

extension Fault {
  package static func keyChanged(of name: String, at address: SocketAddress?) -> Fault {
    Fault(
      .keyChanged,
      "THE KEY OF \"\(name)\" HAS CHANGED\(address.map { " (at \($0))" } ?? ""). Nothing was sent. It may have been "
        + "reinstalled, or another machine may have taken its name or address, perhaps to pose as it",
      hint: hintToForget(name))
  }

  fileprivate static func otherListener(_ other: String, inPlaceOf name: String) -> Fault {
    Fault(
      .notFound,
      "\"\(name)\" was not found, and its machine answers as \"\(other)\": another receiver, or a renamed one",
      hint: hintToForget(name))
  }

  /// The name may be the peer's own choice, and the hint may be pasted into a shell.
  private static func hintToForget(_ name: String) -> String {
    Hint.forgetKey + (name.allSatisfy { $0.isLetter || $0.isNumber || "-_.".contains($0) } ? name : "NAME")
  }
}
