import P2PSecurity
import P2PSystem
import PeerTransfer

/// `p2pcp peers`.
enum Peers {
  /// Avahi has heard from everybody after a second.
  private static let usualWait = Duration.milliseconds(1500)

  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let wait = try arguments.value(.wait, expecting: "a number of seconds", Quantity.duration)
    let found = NearbyPeers(on: try arguments.interfaces())
    let paired = try PairedPeer.all()
    if arguments.has(.watch) {
      show(paired.map { PeerRow($0) }, on: console)
      _ = try? await within(wait ?? .forever) { await watch(found, paired: paired, console) }
      return .success
    }
    _ = try await within(wait ?? usualWait) {
      await found.browse { change in
        guard case .unavailable(let reason) = change else { return true }
        console.say(NearbyPeers.advice(reason))
        return false
      }
    }
    try Task.checkCancellation()
    let nearby = found.peers.map { PeerRow($0, among: paired) }
    let away = paired.filter { peer in !nearby.contains { PeerName.same(peer.name, $0.name) } }.map { PeerRow($0) }
    show(nearby + away, on: console)
    if nearby.isEmpty, away.isEmpty { console.say("No peers. Start `p2pcp recv` on another machine.") }
    if !console.style.writesJSON, paired.contains(where: { !$0.maySend || !$0.isDestination }) {
      console.say(PairingDialogue.bothWaysLater)
    }
    return .success
  }

  private static func watch(_ nearby: NearbyPeers, paired atStart: [PairedPeer], _ console: Console) async {
    await nearby.browse { change in
      let paired = (try? PairedPeer.all()) ?? atStart
      switch change {
      case .found(let peer), .changed(let peer): show([PeerRow(peer, among: paired)], on: console)
      case .lost(let name):
        show([PeerRow(name: name, paired: paired.first { PeerName.same($0.name, name) })], on: console)
      case .unavailable(let reason): console.say(NearbyPeers.advice(reason))
      }
      return console.outputFailure == nil
    }
  }

  private static func show(_ listings: [PeerRow], on console: Console) {
    (console.style.writesJSON ? listings.map(\.event.line) : columns(listings.map(\.cells))).forEach(console.list)
  }
}

private struct PeerRow {
  let name: String
  var addresses: [String] = []
  var port: UInt16?
  var isNearby = false
  var isThisMachine = false
  let paired: PairedPeer?

  var event: Event {
    Event(
      "peer",
      [
        "name": name, "addresses": addresses, "port": port.map { Int($0) }, "nearby": isNearby, "paired": paired != nil,
        "fingerprint": paired?.fingerprint, "may_send": paired?.maySend == true,
        "is_destination": paired?.isDestination == true, "relay_url": paired?.relayURL,
      ])
  }

  var cells: [String] {
    let address = addresses.first.map { HostPort($0, port: port).description }
    let places = [address, paired?.relayURL].compactMap { $0 }.joined(separator: " ")
    let whereabouts = isNearby ? "nearby" : paired?.relayURL == nil ? "away" : "by relay"
    return [name, whereabouts, relation, places].map { printable($0.utf8) }
  }

  private var relation: String {
    guard let paired else { return isThisMachine ? "this machine" : "not paired" }
    return switch (paired.maySend, paired.isDestination) {
    case (true, true): "paired both ways"
    case (true, false): "paired: it sends here"
    case (false, true): "paired: you send to it"
    case (false, false): "paired for fetching only"
    }
  }
}

extension PeerRow {
  init(_ peer: NearbyPeer, among paired: [PairedPeer]) {
    // A share beside a receiver is advertised as "beta #2".
    let sibling = paired.first {
      peer.name.hasPrefix($0.name + " #") && PeerRow($0).addresses.contains(where: peer.addresses.contains)
    }
    self.init(
      name: peer.name, addresses: peer.addresses, port: peer.port, isNearby: true,
      paired: paired.first { PeerName.same($0.name, peer.name) } ?? sibling)
    isThisMachine = peer.addresses.contains { SocketAddress(host: $0, port: 0)?.interfaceIndex != nil }
  }

  init(_ peer: PairedPeer) {
    self.init(name: peer.name, paired: peer)
    guard let parts = peer.lastAddress.map(HostPort.init(parsing:)), let digits = parts.port else { return }
    (addresses, port) = ([parts.host], UInt16(digits))
  }
}
