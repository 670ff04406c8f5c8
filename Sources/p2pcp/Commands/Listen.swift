import P2PSecurity
import P2PSystem
import P2PWeb
import PeerTransfer

/// `p2pcp recv` and `p2pcp share`: one listener that does either, or both.
final class Listen: Sendable {
  /// For a reload, whose checks may meet a stuck disk.
  private static let patience = Duration.seconds(10)

  private let tracker: TransferTracker
  /// The one that new transfers get.
  private let setup: Locked<ListenerSetup>
  /// Nil without `--web`.
  private let gateway: WebGateway?
  /// Set while it is advertised under another name than its own.
  private let listedName = Locked<String?>(nil)
  /// Why the last reload has changed nothing, if so.
  private let reloadFailure = Locked<String?>(nil)
  /// Set while it cannot wait at its relay.
  private let relayTrouble = Locked<String?>(nil)
  private var console: Console { tracker.console }

  static func receive(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    try await Listen(arguments, console, receives: true).run()
  }

  static func share(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    try await Listen(arguments, console, receives: false).run()
  }

  private init(_ arguments: Arguments, _ console: Console, receives: Bool) async throws {
    tracker = TransferTracker(arguments, timeout: try arguments.listenerTimeout(), console: console)
    let first = try await Self.prepare(arguments, receives: receives, tracker: tracker)
    setup = Locked(first)
    // Somebody at a terminal can read which port was picked instead. A script counts on the one it knows.
    gateway = try await first.web?.open(mayChangePort: !arguments.has(.webPort) && Terminal.isPresent)
  }

  private static func prepare(_ arguments: Arguments, receives: Bool, tracker: TransferTracker) async throws
    -> ListenerSetup
  {
    if receives, !arguments.has(.share), let option = Command.sharing.first(where: arguments.has) {
      throw Failure.usage(
        "\(option.flag) applies only to what is shared", hint: "Add --share PATH, or give it to the sender.")
    }
    var setup = try await ListenerSetup(arguments, receives: receives, tracker: tracker)
    try await setup.prepare()
    return setup
  }

  private func run() async throws -> ExitCode {
    // With a key file, no writable home is needed.
    let status = try? await offload("status") { try StatusSocket(in: Home(path: nil)) }
    defer { status?.close() }
    do {
      try await promptly(grace: .milliseconds(700)) { [self] in
        try await race { [self] in
          guard let gateway else { return try await listen(telling: status) }
          try await race { [self] in
            try await listen(telling: status)
          } against: { [self] in
            try await gateway.run(serve)
          }
        } against: { [self] in
          try await tracker.waitUntilDone()
        }
      }
    } catch is CancellationError {
      // Being stopped is how a listener ends. Whether that cut a transfer short is for the `TransferTracker` to say.
    }
    await ReceiveHook.finish()
    await Desktop.finish()
    return tracker.exitCode
  }

  @Sendable private func serve(_ transfer: WebTransfer) async throws {
    switch transfer.subject.direction {
    case .upload: try await setup.value.handler?.serve(upload: transfer)
    case .download: try await tracker.serve(download: transfer)
    }
  }

  private func listen(telling status: StatusSocket?, on port: UInt16? = nil) async throws {
    let first = setup.value
    var listener = listener(of: first)
    listener.port = port ?? listener.port
    do {
      try await listener.run(serving: first.serve) { active in
        try? status?.serve { [self] in
          let endpoint = active.presentEndpoint(as: listedName.value)
          return StatusSocket.Answer(
            setup.value, at: endpoint, gateway, tracker.board, reloadFailure: reloadFailure.value,
            relayTrouble: relayTrouble.value)
        }
        ServiceManager.tellReady(status: first.purpose)
        while (try? await Interruption.nextHangup()) != nil { await reload(active) }
      }
    } catch let error as PeerError where error.code == .portInUse {
      guard !first.arguments.has(.port), Terminal.isPresent, port == nil else {
        let hint = "Another receiver may be running; stop it, or choose a port with --port (0 picks a free one)."
        throw Failure(error.code, error.message, hint: hint)
      }
      try await listen(telling: status, on: 0)
    }
  }

  private func listener(of setup: ListenerSetup) -> PeerListener {
    var listener = setup.listener
    listener.onEvent = { [self, purpose = setup.purpose, receives = setup.handler != nil] event in
      if case .renamed(let name) = event { listedName.value = name }
      if case .relayLost(let reason) = event { relayTrouble.value = reason }
      if case .relayRegained = event { relayTrouble.value = nil }
      console.show(event, purpose: purpose, receives: receives, gateway: gateway)
    }
    return listener
  }

  private func reload(_ active: ActiveListener) async {
    let old = setup.value
    do {
      guard let new = try await within(Self.patience, { [self] in try await successor(of: old) }) else {
        throw Failure(.lost, "a disk does not answer")
      }
      var switchBrowsers: (() -> Void)?
      if let web = new.web { switchBrowsers = try await gateway?.prepareChange(to: web) }
      if new.listener.options.name != old.listener.options.name { listedName.value = nil }
      try await listener(of: new).takeOver(active, serving: new.serve)
      switchBrowsers?()
      (setup.value, reloadFailure.value) = (new, nil)
      console.say("Reloaded the settings. \(new.purpose) as \(Format.quoted(new.listener.options.name)).")
      console.emit(Event("reloaded", [:]))
      ServiceManager.tellReady(status: new.purpose)
    } catch {
      guard !Task.isCancelled else { return }
      let failure = Failure(error)
      reloadFailure.value = failure.message
      console.report(Failure(.configuration, "keeping the old settings: \(failure.message)", hint: failure.hint))
      ServiceManager.tellReady(status: "\(old.purpose). Keeping the old settings: \(failure.message)")
    }
  }

  private func successor(of old: ListenerSetup) async throws -> ListenerSetup {
    let arguments = try await offload("config") { try old.arguments.readingConfig(for: Command.all) }
    do {
      try old.checkCanChange(to: arguments)
      // A second reading would find nothing, and so show all that it hides.
      if let pipe = try await offload("config", { arguments.pipedFile }) {
        throw Failure.usage("the patterns in \(pipe) cannot be read again")
      }
      return try await Self.prepare(arguments, receives: old.handler != nil, tracker: tracker)
    } catch {
      throw arguments.locating(Failure(error))
    }
  }
}
