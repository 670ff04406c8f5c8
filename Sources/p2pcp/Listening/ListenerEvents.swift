import P2PSecurity
import P2PSystem
import P2PWeb
import PeerTransfer

extension Event {
  init(listeningAt endpoint: PeerListener.Endpoint, gateway: WebGateway?) {
    self.init(
      "listening",
      [
        "name": endpoint.name, "port": Int(endpoint.port), "addresses": endpoint.addresses,
        "fingerprint": endpoint.fingerprint,
      ])
    if let code = endpoint.pairingCode { add(["code": code]) }
    if let url = endpoint.relayURL { add(["relay_url": url]) }
    if let gateway { add(gateway) }
  }
}

extension Console {
  /// `purpose` is what the listener does, as in "Receiving into /srv".
  func show(_ event: PeerListener.Event, purpose: String, receives: Bool, gateway: WebGateway?) {
    switch event {
    case .listening(let endpoint):
      let (name, port, addresses) = (endpoint.name, endpoint.port, endpoint.addresses)
      let code = endpoint.pairingCode
      let line = "\(purpose) as \(Format.quoted(name)) (\(addresses.first ?? "port \(port)"))."
      // Nobody could pair without seeing the code, so -q does not hide it.
      let offer = code.flatMap(PairingCode.init).map { "\(receives ? "Pairing code" : "Code"): \($0.spaced)" }
      let isTooLong = Terminal.canRedraw && (line + (offer ?? "")).width + 1 >= Terminal.size.columns
      say(line + (offer.map { (isTooLong ? "\n" : " ") + $0 } ?? ""), at: code == nil ? .normal : .quiet)
      if let url = endpoint.relayURL {
        let command = receives ? "send FILE --to" : "get --from"
        say("From anywhere: p2pcp \(command) \(url)", at: code == nil ? .normal : .quiet)
      }
      say("Addresses: \(addresses.joined(separator: " "))\nFingerprint: \(endpoint.fingerprint)", at: .verbose)
      if let gateway { announce(gateway) }
      emit(Event(listeningAt: endpoint, gateway: gateway))
    case .renamed(let name):
      say("That name is already in use on this network. This one is now listed as \(Format.quoted(name)).")
      emit(Event("renamed", ["name": name]))
    case .notAdvertised(let reason):
      say(NearbyPeers.advice(reason))
    case .relayLost(let reason):
      say("Cannot be reached through the relay for now (\(reason)). Trying again.", at: .quiet)
      if reason.contains("token") { say("After a change of the token's file, `kill -HUP \(ThisProcess.id)` reads it.") }
      emit(Event("relay", ["waiting": false, "reason": reason]))
    case .relayRegained:
      say("Waiting at the relay again.", at: .quiet)
      emit(Event("relay", ["waiting": true, "reason": String?.none]))
    case .paired(let peer):
      announcePairing(with: peer.name, maySend: peer.maySend, bothWays: peer.isPairedBothWays, origin: peer.origin)
    case .pairingClosed:
      report(
        Failure(.wrongSecret, "pairing is closed after three wrong codes", hint: "`p2pcp pair` offers a new one."))
    case .refused(let address, let reason):
      report(
        Failure(exitCode: .refused, code: "refused", message: "refused \(address): \(printable(reason.utf8))"),
        origin: Event.Origin(address: address, fingerprint: nil))
    }
  }

  func announcePairing(with name: String, maySend: Bool?, bothWays: Bool, origin: Event.Origin) {
    let right =
      switch maySend {
      case _ where bothWays: " both ways: it may send here, and you can send to it by that name"
      case true?: ", which may send here from now on"
      case false?: ", which may fetch until you stop this. Next time, name it with --with"
      case nil: ""
      }
    say("Paired with \(Format.quoted(name))\(right).")
    var event = Event("paired", ["name": name, "both_ways": bothWays])
    event.add(origin)
    emit(event)
  }
}
