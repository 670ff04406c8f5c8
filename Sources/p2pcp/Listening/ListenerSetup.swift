import P2PSecurity
import P2PSystem
import P2PWeb
import PeerTransfer

/// All that the options of `recv` or `share` come to, checked against the disk. A reload makes a new one.
struct ListenerSetup {
  let arguments: Arguments
  var listener: PeerListener
  /// Nil if it only shares.
  let handler: OfferHandler?
  /// For the paired peers that have a section in the config file.
  private let peersHandlers: [(name: String, handler: OfferHandler)]
  /// Nil without `--web`.
  private(set) var web: WebGateway.Settings?
  /// As in "Receiving into /srv".
  private(set) var purpose = ""
  /// Nil without a folder to receive into.
  private(set) var space: DiskSpace?

  /// These are fixed when the ports are opened, or the output is.
  private static let fixedAtStart: [Option] = [
    .port, .bind, .interface, .once, .receiverTimeout, .pair, .noPair, .web, .webPort, .webCertificate, .webKey, .quiet,
    .verbose, .json, .relay,
  ]

  init(_ arguments: Arguments, receives: Bool, tracker: TransferTracker) async throws {
    self.arguments = arguments
    var options = PeerOptions()
    options.timeout = try arguments.listenerTimeout()
    options.bytesPerSecond = try arguments.rate(.limit)
    options.interfaces = try arguments.interfaces()
    options.bothWays = .ofReceiver(arguments, tracker.console)
    handler = receives ? try OfferHandler(arguments, tracker: tracker) : nil
    peersHandlers = receives ? try arguments.ofSenders.map { ($0, try OfferHandler($1, tracker: tracker)) } : []
    let port = try arguments.integer(.port, in: 0...65_535)
    // A backup would escape the patterns that hide its original.
    options.privateFiles = [Option.webKey, .backupDir, .config].compactMap(arguments.path)
    options.sharedKey = try await arguments.sharedKey(.receiverKey)

    listener = PeerListener(name: try arguments.peerName(.ownName), options: options)
    listener.relay = try await arguments.relay()
    web = try WebGateway.Settings(arguments, listener.sessionOptions)
    listener.port = port.map(UInt16.init) ?? listener.port
    listener.address = try arguments.text(.bind)?.trimmed
    listener.advertises = !arguments.has(.noAdvertise)
    let choice = arguments.last(of: [.pair, .noPair])
    listener.offersPairing = choice.map { $0 == .pair } ?? (Terminal.isPresent && options.sharedKey == nil)
    listener.refusesPairing = choice == .noPair
    listener.allowedPeers =
      arguments.has(.from) ? try arguments.all(.from).map { try $0.text(for: .from).trimmed } : nil
    try await share(receives ? arguments.all(.share) : arguments.operands, through: tracker)
    web?.inbox = handler?.inbox(protecting: listener.sessionOptions)
    web?.sharer = listener
  }

  /// Nil if it only shares. The name that a holder of the shared key gives proves nothing, and so picks no section.
  var serve: PeerListener.Serve? {
    guard let usual = handler else { return nil }
    return { [peersHandlers] (session: PeerSession) in
      let own = peersHandlers.first { PeerName.same($0.name, session.name) && !session.peer.usesSharedKey }
      try await (own?.handler ?? usual).serve(session)
    }
  }

  /// Fails now rather than at the first peer. It makes the folder to receive into.
  mutating func prepare() async throws {
    let shared =
      listener.shares.isEmpty ? nil : try await offload("shares") { [listener] in try listener.sharedNames() }
    var purposes: [String] = []
    if let handler {
      space = try await handler.prepare().map(DiskSpace.init)
      purposes.append("Receiving " + (space.map { "into \($0.folder)" } ?? "to standard output"))
    }
    if let shared {
      purposes.append((handler == nil ? "Sharing " : "sharing ") + Format.title(shared, of: shared.count))
    }
    purpose = purposes.joined(separator: " and ")
  }

  /// A part of the new settings could expose what the whole would not, so it is all of them or none.
  func checkCanChange(to next: Arguments) throws(Failure) {
    // The URL at a relay goes with the name.
    let fixed = Self.fixedAtStart + (arguments.has(.relay) ? [.ownName] : [])
    guard let option = fixed.first(where: { arguments.all($0) != next.all($0) }) else { return }
    throw .usage("\(option.flag) changes only with a restart")
  }

  private mutating func share(_ shares: [BytePath], through tracker: TransferTracker) async throws {
    let rights = try arguments.rights()
    guard handler != nil || rights.isSubset(of: [.remove]) else { throw Failure.usage("share has only --allow remove") }
    listener.allowsRemoving = rights.contains(.remove)
    guard !listener.allowsRemoving || !shares.isEmpty && !arguments.has(.snapshot) else {
      throw Failure.usage("--allow remove is for what is shared, and cannot be used with --snapshot")
    }
    guard !shares.isEmpty else { return }

    listener.shares = shares.map { RawPath(path: $0.expandingHome) }
    listener.shareExcludes = try await offload("list") { [arguments] in
      try arguments.patterns().map { RawPath(bytes: $0) }
    }
    listener.readers = try arguments.all(.with).map { try $0.text(for: .with).trimmed }
    listener.onFetch = tracker.serve
    let known = (try? PairedPeer.all()) ?? []
    for name in listener.readers where !known.contains(where: { PeerName.same($0.name, name) }) {
      tracker.console.say("No peer is known as \(Format.quoted(name)) yet. `p2pcp pair --name` gives one that name.")
    }
    if listener.readers.isEmpty, !listener.offersPairing, listener.options.sharedKey == nil, web == nil {
      tracker.console.say("Nobody is allowed to read yet. Add --with NAME, --key-file FILE or --pair.")
    }
  }
}

extension Arguments {
  fileprivate func relay() async throws -> PeerListener.Relay? {
    switch (try text(.relay), path(.relayToken)) {
    case (nil, nil): return nil
    case (nil, _?): throw Failure.usage("--relay-token-file needs --relay HOST[:PORT]")
    case (_?, nil):
      throw Failure.usage("--relay needs --relay-token-file FILE", hint: "That is a copy of the relay's --token-file.")
    case (let address?, let path?):
      return PeerListener.Relay(
        address, token: try await offload("key") { try SharedKey(contentsOf: RawPath(path: path)) })
    }
  }

  func listenerTimeout() throws(Failure) -> Duration { try timeout(.receiverTimeout) ?? PeerOptions().timeout }
}
