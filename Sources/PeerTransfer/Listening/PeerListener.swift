import P2PDiscovery
import P2PSecurity
import P2PSession
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// Listens on one TCP port, advertises itself, and serves any number of peers at once.
public struct PeerListener: Sendable {
  /// Where and as whom a listener can be reached.
  public struct Endpoint: Sendable {
    /// The name that it has asked to be advertised under.
    public let name: String
    /// Its TCP port.
    public let port: UInt16
    /// As `host:port`, the likeliest first.
    public let addresses: [String]
    /// The SHA-256 of its public key, in hex.
    public let fingerprint: String
    /// Six digits, if it offers pairing.
    public let pairingCode: String?
    /// `relay://host:port/room`, if it waits at a relay.
    public let relayURL: String?
  }

  /// What a listener has to tell.
  @nonexhaustive public enum Event: Sendable {
    /// It is ready.
    case listening(Endpoint)
    /// Another machine has its name, so it is advertised under this one.
    case renamed(String)
    /// It can only be reached by address for now, for this reason.
    case notAdvertised(String)
    /// A peer has given the right code.
    case paired(Peer)
    /// Three tries at a code have failed.
    case pairingClosed
    /// Somebody has been turned away.
    case refused(address: String, reason: String)
    /// It cannot be reached through its relay for now, for this reason. It keeps trying.
    case relayLost(reason: String)
    /// It waits at its relay again.
    case relayRegained
  }

  /// How it appears, and how it sends.
  public var options: PeerOptions
  /// 0 picks a free one.
  public var port: UInt16 = 7878
  /// The one address to listen on; nil for all, IPv4 and IPv6.
  public var address: String?
  /// Where it also waits, for peers that cannot reach its port.
  public var relay: Relay?
  /// Whether peers can find it by name.
  public var advertises = true
  /// Advertised with the name, for anybody on the network to read. The key `v` is taken.
  public var discoveryInfo: [String: String] = [:]
  /// Whether it starts with a pairing code of its own, good for one peer.
  public var offersPairing = false
  /// Rules out all pairing: by a code of its own, and by one that `p2pcp pair` offers.
  public var refusesPairing = false
  /// Of the paired peers, admits only these. Holders of the shared key pass, since their names prove nothing.
  public var allowedPeers: [String]?
  /// If false, only the shared key admits: there is no pairing, and no stored identity is used.
  public var admitsPairedPeers = true
  /// Asked about each peer that has proved who it is. False declines.
  public var invitation: (@Sendable (Peer) async -> Bool)?
  /// Asked, in place of `invitation`, about a stranger who invites this end. Show the digits, and return true only if
  /// the person wants the session and the stranger shows the same. It is cancelled if the stranger gives up.
  public var invitationFromStranger: (@Sendable (Peer, _ digits: String) async -> Bool)?
  /// Files and folders that readers may list and fetch, each under its last name. No link in them is followed.
  public var shares: [RawPath] = []
  /// The lines of a `.gitignore`, as if it lay at the top of each share.
  public var shareExcludes: [RawPath] = []
  /// The paired peers that may read. So may the holders of the shared key, and whoever types this listener's code.
  public var readers: [String] = []
  /// Lets readers move what is shared: each file is removed here once the reader has flushed it.
  public var allowsRemoving = false
  /// Called for each fetch, to `serve` it or not. Without it, all are served.
  public var onFetch: (@Sendable (Fetch) async -> Void)?
  /// Takes the place of `shares`.
  package var loginShare: LoginShare?
  /// Called on no particular thread.
  public var onEvent: (@Sendable (Event) -> Void)?
  /// In place of its own name.
  var advertisedName: String?

  /// A listener under a name, or under that of the options.
  public init(name: String? = nil, options: PeerOptions = PeerOptions()) {
    self.options = options
    if let name { self.options.name = name }
  }

  /// Runs `serve` for each session, all at once, until the task is cancelled. Then it waits for them and returns.
  ///
  /// A session lasts as long as its `serve`. An error thrown there ends only that session. A peer that may
  /// only read is served without it.
  public func run(_ serve: @escaping @Sendable (PeerSession) async throws -> Void) async throws {
    try await run(serving: serve) { _ in }
  }

  /// Serves only the `shares`, until the task is cancelled. Its code does not let a peer send.
  public func run() async throws { try await run(serving: nil) { _ in } }

  /// Starts to serve as `run` does, and returns at once with the means to switch advertising and to close.
  public func start(_ serve: @escaping @Sendable (PeerSession) async throws -> Void) async throws -> ActiveListener {
    try await start(serving: serve)
  }

  package typealias Serve = @Sendable (PeerSession) async throws -> Void

  /// Without `serve`, it only shares.
  package func run(serving serve: Serve?, meanwhile: (ActiveListener) async -> Void) async throws {
    let active = try await start(serving: serve)
    await meanwhile(active)
    _ = try? await Promise<Void>().value
    await active.stop(forGood: false)
  }

  /// Serves the new sessions of a listener that runs, on its port and with its identity and its code. Those that are
  /// open go on as they began.
  package func takeOver(_ active: ActiveListener, serving serve: Serve?) async throws {
    try await exposed {
      let (port, former) = (active.acceptor.port, active.acceptor.policy)
      let (policy, attend) = try await terms(
        serve, forwardingThrough: former.forwardingPoint, receives: active.receives)
      try active.acceptor.change(to: policy, serve: attend)
      if policy.settings.name != former.settings.name {
        active.advertiseAnew { try advertise(port, info: $0, after: nil) }
      }
      if advertises { try? active.startAdvertising() } else { active.stopAdvertising() }
    }
  }

  private func start(serving serve: Serve?) async throws -> ActiveListener {
    try await exposed {
      let receives = ActiveReceives()
      let (policy, attend) = try await terms(serve, forwardingThrough: options.forwardingPoint, receives: receives)
      let acceptor = try await offload("listen") {
        try ConnectionAcceptor(address: address, port: port, policy, serve: attend)
      }
      let hasAnnounced = Promise<Void>()
      defer { hasAnnounced.resolve(.success(())) }
      let active = ActiveListener(acceptor, receives: receives, info: discoveryInfo) {
        try advertise(acceptor.port, info: $0, after: hasAnnounced)
      }
      do {
        if let relay = acceptor.relay { try await offload("relay", relay.enter) }
        if advertises { try active.startAdvertising() }
        onEvent?(.listening(active.endpoint))
        try spawn("listen", acceptor.acceptConnections)
      } catch {
        await active.stop(forGood: false)
        throw error
      }
      return active
    }
  }

  private func terms(_ serve: Serve?, forwardingThrough point: ForwardingPoint?, receives: ActiveReceives) async throws
    -> (AdmissionPolicy, ConnectionAcceptor.Serve)
  {
    let shared = shares.isEmpty && loginShare == nil ? nil : try await offload("shares", { try openShares() })
    var options = sessionOptions
    options.forwardingPoint = point ?? ForwardingPoint()
    let attend: ConnectionAcceptor.Serve = { [options] in
      try await self.attend(PeerSession($0, options, receives: receives), shares: shared, serve: serve)
    }
    return (try admissionPolicy(options, takesOffers: serve != nil), attend)
  }

  private func admissionPolicy(_ options: PeerOptions, takesOffers: Bool) throws -> AdmissionPolicy {
    var policy = AdmissionPolicy(settings: try options.settings())
    (policy.forwardingPoint, policy.relay) = (options.forwardingPoint, try relaySettings())
    (policy.offersPairing, policy.refusesPairing) = (offersPairing, refusesPairing)
    (policy.allowedPeers, policy.admitsPairedPeers) = (allowedPeers, admitsPairedPeers)
    if let ask = invitationFromStranger { policy.invitationFromStranger = { await ask(Peer(identity: $0), $1) } }
    (policy.takesOffers, policy.readers) = (takesOffers, shares.isEmpty && loginShare == nil ? nil : readers)
    if let invitation { policy.invitation = { await invitation(Peer(identity: $0)) } }
    policy.onEvent = { [onEvent] event in
      switch event {
      case .paired(let identity): onEvent?(.paired(Peer(identity: identity)))
      case .pairingClosed: onEvent?(.pairingClosed)
      case .refused(let address, let reason): onEvent?(.refused(address: address, reason: reason))
      case .relayLost(let reason): onEvent?(.relayLost(reason: reason))
      case .relayRegained: onEvent?(.relayRegained)
      }
    }
    return policy
  }

  private func advertise(_ port: ListeningPort, info: [String: String], after announcement: Promise<Void>?) throws
    -> Advertisement
  {
    let told = Locked((name: options.name, ofOutage: false))
    return try Advertisement(
      name: advertisedName ?? options.name, serviceType: options.serviceType, port: port.address.port,
      boundTo: port.isWildcard && port.address.isIPv6 ? nil : port.address, interfaces: port.interfaces,
      info: info
    ) { event in
      _ = try? announcement?.wait()
      switch event {
      case .published(let name):
        if told.withLock({ exchange(&$0.name, with: name) }) != name { onEvent?(.renamed(printable(name.utf8))) }
      case .unavailable(let reason):
        if told.withLock({ $0.ofOutage.turnOn() }) { onEvent?(.notAdvertised(reason)) }
      }
    }
  }
}
