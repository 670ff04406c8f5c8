import P2PSecurity
import P2PSystem
import PeerTransfer

/// `p2pcp recv`: sets up the listener, and tells what happens to it.
enum Receive {
  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    var options = PeerOptions()
    options.timeout = try arguments.timeout(.receiverTimeout) ?? options.timeout
    let handler = try OfferHandler(arguments, timeout: options.timeout, console: console)
    let port = try arguments.integer(.port, in: 0...65_535)
    options.sharedKey = try await arguments.sharedKey(.receiverKey)

    var listener = try PeerListener(arguments, options: options)
    listener.port = port.map(UInt16.init) ?? listener.port
    let place = try await handler.prepare()
    listener.onEvent = { show($0, place: place, on: console) }
    // Somebody at a terminal can read which port was picked instead. A script counts on the one it knows.
    let mayChangePort = port == nil && Terminal.isPresent
    do {
      try await promptly(grace: .milliseconds(700)) { [listener] in
        try await race {
          try await listen(listener, mayChangePort: mayChangePort, handler)
        } against: {
          try await handler.waitUntilDone()
        }
      }
    } catch is CancellationError {
      // Being stopped is how a receiver ends. Whether that cut a transfer short is for `OfferHandler` to say.
    }
    return handler.exitCode
  }

  private static func listen(_ listener: PeerListener, mayChangePort: Bool, _ handler: OfferHandler) async throws {
    do {
      try await listener.run(handler.serve)
    } catch let error as PeerError where error.code == .portInUse {
      guard mayChangePort else {
        let hint = "Another receiver may be running; stop it, or choose a port with --port (0 picks a free one)."
        throw Failure(error.code, error.message, hint: hint)
      }
      var listener = listener
      listener.port = 0
      try await listener.run(handler.serve)
    }
  }

  private static func show(_ event: PeerListener.Event, place: String, on console: Console) {
    switch event {
    case .listening(let endpoint):
      let (name, port, addresses) = (endpoint.name, endpoint.port, endpoint.addresses)
      let (fingerprint, code) = (endpoint.fingerprint, endpoint.pairingCode)
      let line = "Receiving \(place) as \(Format.quoted(name)) (\(addresses.first ?? "port \(port)"))."
      // Nobody could pair without seeing the code, so -q does not hide it.
      console.say(
        line + (code.flatMap(PairingCode.init).map { " Pairing code: " + $0.spaced } ?? ""),
        at: code == nil ? .normal : .quiet)
      console.say("Addresses: \(addresses.joined(separator: " "))\nFingerprint: \(fingerprint)", at: .verbose)
      var event = Event(
        "listening", ["name": name, "port": Int(port), "addresses": addresses, "fingerprint": fingerprint])
      if let code { event.add(["code": code]) }
      console.emit(event)
    case .renamed(let name):
      console.say("Another machine has that name. This one is now listed as \(Format.quoted(name)).")
      console.emit(Event("renamed", ["name": name]))
    case .notAdvertised(let reason):
      console.say(NearbyPeers.advice(reason))
    case .paired(let peer):
      console.announceSender(peer.name, fingerprint: peer.fingerprint)
    case .pairingClosed:
      console.report(
        Failure(.wrongSecret, "pairing is closed after three wrong codes", hint: "`p2pcp pair` offers a new one."))
    case .refused(let address, let reason):
      console.report(
        Failure(exitCode: .refused, code: "refused", message: "refused \(address): \(printable(reason.utf8))"))
    }
  }
}

extension PeerListener {
  fileprivate init(_ arguments: Arguments, options: PeerOptions) throws {
    self.init(name: try arguments.text(.ownName)?.trimmed, options: options)
    address = try arguments.text(.bind)?.trimmed
    advertises = !arguments.has(.noAdvertise)
    let choice = arguments.last(of: [.pair, .noPair])
    offersPairing = choice.map { $0 == .pair } ?? (Terminal.isPresent && options.sharedKey == nil)
    refusesPairing = choice == .noPair
    allowedPeers = arguments.has(.from) ? try arguments.all(.from).map { try $0.text(for: .from).trimmed } : nil
  }
}
