import P2PSecurity
import P2PSystem
import PeerTransfer

/// Where the pairing codes of one command come from: `P2PCP_CODE`, else the terminal.
struct CodeSource {
  private static let isPresetTaken = Locked(false)

  fileprivate let keyboard: Keyboard?
  private let preset: String?

  init(keyboard: Keyboard?) throws(Failure) {
    self.keyboard = keyboard
    let typed = Machine.environment("P2PCP_CODE").map { String(decoding: $0.bytes, as: UTF8.self) }
    preset = typed.flatMap(PairingCode.init)?.digits
    guard typed == nil || preset != nil else {
      throw .usage("P2PCP_CODE is not a pairing code", hint: "A code has six digits, as in 482 193.")
    }
  }

  /// Whoever gives the code that way is a script, also on a terminal.
  var isPreset: Bool { preset != nil }

  /// Only the first peer to ask gets it: each further one would be a free guess at the code.
  fileprivate func takePreset() -> String? { Self.isPresetTaken.withLock { $0.turnOn() } ? preset : nil }
}

/// First contact with one peer.
struct PairingDialogue {
  let codes: CodeSource
  let console: Console
  private let usedPreset = Locked(false)

  @Sendable func code(for request: PairingRequest) async -> String? {
    // A script's wrong code is a failure, also when the script runs on a terminal.
    guard !usedPreset.value else { return nil }
    if let code = codes.takePreset() {
      usedPreset.value = true
      return code
    }
    guard let keyboard = codes.keyboard else { return nil }
    return try? await keyboard.inTurn { try await ask(request, on: keyboard) }
  }

  /// A code lets a reader in only for as long as that share runs.
  func announce(_ peer: Peer, toReader: Bool) {
    let name = Format.quoted(peer.name)
    if toReader {
      console.say("Paired with \(name). You can fetch from it until that share is stopped.")
    } else if peer.isPairedBothWays {
      console.say("Paired both ways. From now on \(name) needs no code, and can send here while `p2pcp recv` runs.")
      let known = (try? PairedPeer.all())?.first { $0.fingerprint == peer.fingerprint }
      if let relay = known?.relayURL.flatMap(RelayURL.init)?.address {
        console.say("From another network, that needs --relay \(relay) and --relay-token-file here.")
      }
    } else {
      console.say("Paired one way. From now on \(name) needs no code.")
    }
    console.emit(
      Event("paired", ["name": peer.name, "fingerprint": peer.fingerprint, "both_ways": peer.isPairedBothWays]))
  }

  /// For `--both-ways`, where it has had no effect.
  func tellIfOneWay(_ peer: Peer) {
    guard (try? PairedPeer.all())?.first(where: { $0.fingerprint == peer.fingerprint })?.maySend == false else {
      return
    }
    let cause = peer.isNewlyPaired ? "it did not agree to both ways" : "the two were paired one way before"
    console.say("\(Format.quoted(peer.name)) cannot send here, since \(cause). \(Self.bothWaysLater)")
  }

  static let bothWaysLater = "To send both ways, run `p2pcp trust NAME` at each end, with the name of the other."

  private func ask(_ request: PairingRequest, on keyboard: Keyboard) async throws -> String? {
    let name = Format.quoted(request.peerName)
    if request.attempt == 1, let former = request.formerPeer {
      console.say(
        """
        WARNING: this address was that of \(Format.quoted(former)), but the machine there now has another key.
        It may have been reinstalled, or be a different one. Unless you expect that, press Return.
        """, at: .quiet)
    }
    let isPaired = (try? PairedPeer.all())?.contains { PeerName.same($0.name, request.peerName) } == true
    var question =
      request.attempt == 1
      ? (isPaired ? "\(name) asks for a code." : "First contact with \(name).") + " Code on its screen: "
      : "Wrong code (\(CodeTries.limit + 1 - request.attempt) of \(CodeTries.limit) tries left). Code on the screen of \(name): "
    // A slip that is no code at all costs none of the three tries.
    while let answer = try await keyboard.ask(question), !answer.isEmpty {
      if let code = PairingCode(answer) { return code.digits }
      question = "A code has six digits. Code on the screen of \(name): "
    }
    return nil
  }
}
