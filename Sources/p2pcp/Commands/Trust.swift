import P2PSecurity
import P2PSystem
import PeerTransfer

/// The commands about keys and who is trusted: `id`, `pair`, `trust`, `forget` and `keygen`.
enum Trust {
  static func showIdentity(_: Arguments, _ console: Console) async throws -> ExitCode {
    console.list(try await offload("identity") { try Home(path: nil).identity().fingerprint.description })
    return .success
  }

  static func offerCode(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let (name, consent) = (try arguments.peerName(.peerName), Consent.ofReceiver(arguments, console))
    let offer = try await offload("pair") {
      let home = try Home(path: nil)
      if let name, try home.peers().record(named: name) != nil {
        throw Failure(
          .configuration, "a peer is known as \(Format.quoted(name)) already",
          hint: "`p2pcp trust` lets it send and receive; `p2pcp forget` frees the name.")
      }
      return try PairingOffer(home: home, name: name, bothWays: consent)
    }
    console.say("Pairing code: \(offer.code.spaced). Waiting up to ten minutes for a peer…")
    console.emit(Event("pairing", ["code": offer.code.digits]))
    let again = "Run `p2pcp pair` again for a new code."
    while true {
      switch try offer.state() {
      case .waiting:
        try await Task.sleep(for: .milliseconds(100))
      case .asking(let name):
        try await passOn(answerOf: consent, about: name, to: offer)
      case .paired(let name, let fingerprint):
        let record = try? Home(path: nil).peers().record(with: fingerprint)
        console.announcePairing(
          with: name, maySend: record?.maySend, bothWays: record?.maySend == true && record?.isDestination == true,
          origin: Event.Origin(address: nil, fingerprint: fingerprint.description))
        return .success
      case .closed: throw Failure(.wrongSecret, "pairing is closed after three wrong codes", hint: again)
      case .expired: throw Failure(.notFound, "nobody used the code within ten minutes", hint: again)
      case .receiverGone: throw Failure(.configuration, "the receiver has stopped", hint: "Start it. " + again)
      }
    }
  }

  /// The question goes if the receiver takes it back.
  private static func passOn(answerOf consent: Consent, about name: String, to offer: PairingOffer) async throws {
    guard case .asked(let ask) = consent else { return try offer.answer(bothWays: consent.isGiven) }
    try await race {
      let agrees = await ask(name)
      if !Task.isCancelled { try offer.answer(bothWays: agrees) }
    } against: {
      while try offer.state() == .asking(name: name) { try await Task.sleep(for: .milliseconds(100)) }
    }
    try Task.checkCancellation()
  }

  static func add(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let (typed, chosen) = (
      String(decoding: arguments.operands[0].bytes, as: UTF8.self), try arguments.peerName(.peerName)
    )
    let known =
      Fingerprint(typed) == nil ? try await offload("trust") { try Home(path: nil).peers().record(named: typed) } : nil
    guard let fingerprint = Fingerprint(typed) ?? known?.fingerprint else {
      throw Failure.usage(
        "\(Format.quoted(typed)) is not a fingerprint, nor a known peer",
        hint: "`p2pcp id` on the other machine prints its fingerprint, and `p2pcp peers` here lists the names.")
    }
    guard let name = chosen ?? known?.name else {
      throw Failure.usage("the peer needs a name", hint: "Usage: p2pcp trust FINGERPRINT --name NAME")
    }
    try await offload("trust") { try Home(path: nil).updatePeers { try $0.trust(fingerprint, as: name) } }
    console.say("\(Format.quoted(name)) may now send here, and you can send to it by that name.")
    return .success
  }

  static func forget(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let name = String(decoding: arguments.operands[0].bytes, as: UTF8.self).trimmed
    guard try await offload("forget", { try Home(path: nil).updatePeers { $0.forget(name) } }) else {
      throw Failure(.configuration, "no peer is paired as \(Format.quoted(name))", hint: "`p2pcp peers` lists them.")
    }
    console.say("Forgot \(Format.quoted(name)).")
    return .success
  }

  static func writeKey(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let path = RawPath(path: arguments.operands[0])
    try await offload("keygen") { try SharedKey().write(toNew: path) }
    console.say(
      "Wrote a new key to \(path). Copy it to each machine, and use it with --key-file, or else as a relay's token.")
    return .success
  }
}
