import P2PSecurity
import P2PSystem
import P2PWeb
import PeerTransfer

/// `p2pcp recv` and `p2pcp share`: one listener that does either, or both.
struct Listen {
  private var listener: PeerListener
  private let tracker: TransferTracker
  /// Nil if it only shares.
  private let handler: OfferHandler?
  /// Somebody at a terminal can read which port was picked instead. A script counts on the one it knows.
  private let mayChangePort, mayChangeWebPort: Bool
  /// Nil without `--web`.
  private let web: WebGateway.Settings?

  static func receive(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    if !arguments.has(.share), let option = Command.sharing.first(where: arguments.has) {
      throw Failure.usage(
        "\(option.flag) applies only to what is shared", hint: "Add --share PATH, or give it to the sender.")
    }
    return try await Listen(arguments, console, sharing: arguments.all(.share), receives: true).run()
  }

  static func share(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    try await Listen(arguments, console, sharing: arguments.operands, receives: false).run()
  }

  private func run() async throws -> ExitCode {
    var listener = listener
    var purposes: [String] = []
    if let handler { purposes.append("Receiving " + (try await handler.prepare())) }
    if !listener.shares.isEmpty, let names = try await offload("shares", { [listener] in try listener.sharedNames() }) {
      purposes.append((handler == nil ? "Sharing " : "sharing ") + Format.title(names, of: names.count))
    }
    let (purpose, label) = (purposes.joined(separator: " and "), handler == nil ? "Code" : "Pairing code")
    let gateway = try await openGateway()
    listener.onEvent = { tracker.console.show($0, purpose: purpose, codeLabel: label, gateway: gateway) }
    do {
      try await promptly(grace: .milliseconds(700)) { [listener] in
        try await race {
          guard let gateway else { return try await listen(listener) }
          try await race {
            try await listen(listener)
          } against: {
            try await gateway.run(serve)
          }
        } against: {
          try await tracker.waitUntilDone()
        }
      }
    } catch is CancellationError {
      // Being stopped is how a listener ends. Whether that cut a transfer short is for the `TransferTracker` to say.
    }
    await handler?.hook?.finish()
    return tracker.exitCode
  }

  private func openGateway() async throws -> WebGateway? {
    guard var web else { return nil }
    (web.inbox, web.sharer) = (handler?.inbox(protecting: listener.options), listener)
    return try await web.open(mayChangePort: mayChangeWebPort)
  }

  @Sendable private func serve(_ transfer: WebTransfer) async throws {
    switch transfer.subject.direction {
    case .upload: try await handler?.serve(upload: transfer)
    case .download: try await tracker.serve(download: transfer)
    }
  }

  private func listen(_ listener: PeerListener) async throws {
    do {
      if let handler { try await listener.run(handler.serve) } else { try await listener.run() }
    } catch let error as PeerError where error.code == .portInUse {
      guard mayChangePort, listener.port != 0 else {
        let hint = "Another receiver may be running; stop it, or choose a port with --port (0 picks a free one)."
        throw Failure(error.code, error.message, hint: hint)
      }
      var listener = listener
      listener.port = 0
      try await listen(listener)
    }
  }

  private init(_ arguments: Arguments, _ console: Console, sharing shares: [BytePath], receives: Bool) async throws {
    var options = PeerOptions()
    options.timeout = try arguments.timeout(.receiverTimeout) ?? options.timeout
    options.bytesPerSecond = try arguments.rate(.limit)
    options.interfaces = try arguments.interfaces()
    options.bothWays = .ofReceiver(arguments, console)
    tracker = TransferTracker(arguments, timeout: options.timeout, console: console)
    handler = receives ? try OfferHandler(arguments, tracker: tracker) : nil
    let port = try arguments.integer(.port, in: 0...65_535)
    mayChangePort = port == nil && Terminal.isPresent
    mayChangeWebPort = !arguments.has(.webPort) && Terminal.isPresent
    // A backup would escape the patterns that hide its original.
    options.privateFiles = [Option.webKey, .backupDir].compactMap(arguments.path)
    options.sharedKey = try await arguments.sharedKey(.receiverKey)

    listener = PeerListener(name: try arguments.text(.ownName)?.trimmed, options: options)
    web = try WebGateway.Settings(arguments, listener.options)
    listener.port = port.map(UInt16.init) ?? listener.port
    listener.address = try arguments.text(.bind)?.trimmed
    listener.advertises = !arguments.has(.noAdvertise)
    let choice = arguments.last(of: [.pair, .noPair])
    listener.offersPairing = choice.map { $0 == .pair } ?? (Terminal.isPresent && options.sharedKey == nil)
    listener.refusesPairing = choice == .noPair
    listener.allowedPeers =
      arguments.has(.from) ? try arguments.all(.from).map { try $0.text(for: .from).trimmed } : nil
    let rights = try arguments.rights()
    guard receives || rights.isSubset(of: [.remove]) else { throw Failure.usage("share has only --allow remove") }
    listener.allowsRemoving = rights.contains(.remove)
    guard !listener.allowsRemoving || !shares.isEmpty && !arguments.has(.snapshot) else {
      throw Failure.usage("--allow remove is for what is shared, and does not go with --snapshot")
    }
    guard !shares.isEmpty else { return }

    listener.shares = shares.map { RawPath(path: $0.expandingHome) }
    listener.shareExcludes = try await offload("list") { try arguments.patterns().map { RawPath(bytes: $0) } }
    listener.readers = try arguments.all(.with).map { try $0.text(for: .with).trimmed }
    listener.onFetch = tracker.serve
    let known = (try? PairedPeer.all()) ?? []
    for name in listener.readers where !known.contains(where: { PeerName.same($0.name, name) }) {
      console.say("No peer is known as \(Format.quoted(name)) yet. `p2pcp pair --name` gives one that name.")
    }
    if listener.readers.isEmpty, !listener.offersPairing, options.sharedKey == nil, web == nil {
      console.say("Nobody has leave to read yet: add --with NAME, --key-file FILE or --pair.")
    }
  }
}
