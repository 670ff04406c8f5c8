import P2PSecurity
import P2PSystem
import PeerTransfer

/// How `send`, `get` and `ls` reach their peers.
struct Caller {
  let console: Console
  let keyboard: Keyboard?
  /// Where ssh's questions go if several peers are dialled at once.
  private let sharedKeyboard: Keyboard?
  var options = PeerOptions()
  /// Only a `--timeout` that was given also covers first contact.
  private let patience: Duration?
  private let codes: CodeSource
  private let dialsSeveral: Bool
  private let pickedPeer: String?
  /// The config file's options for other peers than those that are named.
  private let othersSettings: [Setting]
  /// Set if somebody else has logged in to the peer.
  var ways: Ways?

  init(_ arguments: Arguments, _ console: Console) throws(Failure) {
    (self.console, keyboard) = (console, Keyboard(console))
    dialsSeveral = arguments.all(.to).count > 1 || arguments.has(.peersFrom)
    pickedPeer = arguments.pickedPeer
    othersSettings = arguments.settings.filter { setting in
      arguments.options.contains { $0.name == setting.name } && !arguments.peerNames.contains(where: setting.isAbout)
    }
    sharedKeyboard = dialsSeveral ? keyboard ?? .atControllingTerminal() : nil
    codes = try CodeSource(keyboard: keyboard)
    patience = try arguments.timeout(.senderTimeout)
    // Somebody who watches can give up themselves, and would rather come back to a finished transfer.
    // One that follows changes dials anew instead, which also finds a server that has restarted.
    options.timeout = patience ?? .seconds(arguments.has(.follow) ? 30 : Terminal.isPresent ? 3600 : 60)
    (options.interfaces, options.leavesRelay) = (try arguments.interfaces(), !arguments.has(.noDirect))
    options.bothWays = Consent(arguments, asking: codes.isPreset ? nil : keyboard, console) {
      "\($0) can also send to this machine, without another code"
    }
    options.streams = try arguments.integer(.streams, in: 1...64)
    options.chunkSize = try arguments.value(.chunkSize, expecting: "a size from 64K (65,536 bytes) to 1M") {
      Quantity.size($0).flatMap { (1 << 16...1 << 20).contains($0) ? $0 : nil }
    }
    options.bytesPerSecond = try arguments.rate(.limit)
    options.compression =
      try arguments.value(.compress, expecting: "auto, off, or a level from -7 to 19 other than 0") {
        ["auto": .automatic, "off": .off][$0.lowercased()]
          ?? Int($0).flatMap { (-7...19).contains($0) && $0 != 0 ? .level($0) : nil }
      } ?? .automatic
  }

  /// An ssh peer gets a key of its own, and so needs no key file.
  mutating func loadKey(_ arguments: Arguments, for routes: [NamedPeer]) async throws {
    guard routes.isEmpty || routes.contains(where: \.isReceiver) else { return }
    options.sharedKey = try await arguments.sharedKey(.senderKey)
  }

  /// Lets the user choose a peer, if there is a user.
  func pick(for option: Option) async throws -> NamedPeer {
    if let pickedPeer { return NamedPeer(name: pickedPeer) }
    guard let keyboard else { throw Failure.noPeer(for: option) }
    return NamedPeer(
      name: try await PeerPicker(keyboard: keyboard, console: console, option: option).pick(on: options.interfaces))
  }

  func withSession(
    on route: NamedPeer, reads: Bool = false, whileSlow: @escaping @Sendable () -> Void = {},
    _ body: @escaping SSHRoute.Body
  )
    async throws
  {
    if let ways { return try await ways.withSession(options: options, console: console, body) }
    if let local = route.local { return try await local.withSession(options: options, body) }
    if var ssh = route.ssh {
      (ssh.reads, ssh.isOneOfMany, ssh.login.sharedKeyboard) = (reads, dialsSeveral, sharedKeyboard)
      return try await ssh.withSession(options: options, patience: patience, console: console, body)
    }
    var options = options
    options.purpose = reads ? .reading : .sending
    if reads { options.bothWays = .withheld }
    let dialogue = PairingDialogue(codes: codes, console: console)
    let waiting = Task {
      try await Task.sleep(for: .seconds(1))
      whileSlow()
    }
    defer { waiting.cancel() }
    do {
      try await withPeerSession(to: route.name, options: options, patience: patience, pairingCode: dialogue.code) {
        session in
        waiting.cancel()
        if session.peer.isNewlyPaired { dialogue.announce(session.peer, toReader: reads) }
        if options.bothWays.isGiven, options.sharedKey == nil { dialogue.tellIfOneWay(session.peer) }
        try checkNoSectionIsMissed(for: session.peer, dialledAs: route.name)
        try await body(session, nil)
      }
    } catch let error as PeerError where error.code == .notFound {
      throw await Misspelling(of: route.name).explain(error, lookingOn: options.interfaces)
    }
  }

  /// Its section may keep files back, and who is at a new address shows only now.
  private func checkNoSectionIsMissed(for peer: Peer, dialledAs typed: String) throws(Failure) {
    guard let setting = othersSettings.first(where: { $0.isAbout(peer.name) }) else { return }
    throw .usage(
      "\(Format.quoted(typed)) is the peer \(Format.quoted(peer.name)), which has options in \(setting.place)",
      hint: "Use that name instead.")
  }

  /// A peer that has only let this machine send may yet take its code from a reader.
  func withReadingSession(
    on route: NamedPeer, whileSlow: @escaping @Sendable () -> Void = {}, _ body: @escaping SSHRoute.Body
  )
    async throws
  {
    var again = self
    again.options.pairsAnew = true
    let mayPair = route.ssh == nil && options.sharedKey == nil
    let wasStillAdmitted = Locked(false)
    do {
      try await withSession(on: route, reads: true, whileSlow: whileSlow) { session, reply in
        // While the session stands, `notTrusted` can only be the answer to a request.
        defer { wasStillAdmitted.value = session.ending == nil }
        try await body(session, reply)
      }
    } catch let refusal as PeerError where refusal.code == .notTrusted && wasStillAdmitted.value && mayPair {
      do { try await again.withSession(on: route, reads: true, body) } catch let error as PeerError
        where error.code == .notTrusted
      {
        throw refusal
      }
    }
  }
}

extension Failure {
  static func noPeer(for option: Option) -> Failure {
    .usage("no peer is named", hint: "Add \(option.flag) PEER; `p2pcp peers` lists those nearby.")
  }
}
