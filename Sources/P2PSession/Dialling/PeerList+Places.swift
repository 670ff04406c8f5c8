import P2PSecurity
import P2PSystem

/// Where a paired peer is looked for next time.
extension PeerList {
  /// `relay` is the one that the connection has come through, if it is relayed.
  mutating func notePlace(reachedBy connection: Connection, relay: RelayURL?) {
    guard case let key = connection.tls.peerFingerprint, let record = record(with: key), record.means(connection)
    else { return }
    if let name = record.listenerName(learnedFrom: connection) { note(listenerName: name, of: key) }
    if let address = connection.plainAddress {
      // The port of a share does not displace that of a receiver on the same machine.
      if connection.tls.onlyPurpose != .reading || record.rememberedAddress?.host != address.host {
        note(address: address.description, of: key)
      }
    }
    let used = connection.way.isRelayed ? relay : nil
    // The peer's `localhost` is not this machine's, and is never dialled if another URL has led to it.
    let announced = connection.announcedRelay.flatMap {
      used != nil || $0.address.isOrdinary || connection.link.remote?.isLoopback == true ? $0 : nil
    }
    note(relay: .after(record.relay, used: used, announced: announced), of: key)
  }
}

extension PeerRecord {
  var rememberedAddress: SocketAddress? { lastAddress.flatMap { try? PeerAddress($0).address } }

  /// The name of the listener that has answered, if it is known to be another one of this key.
  func otherListener(on connection: Connection) -> String? {
    guard let listenerName, let announced = connection.announcedName.map(PeerName.cleaned) else { return nil }
    return PeerName.same(announced, listenerName) || PeerName.same(announced, name) ? nil : announced
  }

  private var hasPlace: Bool { lastAddress != nil || relay != nil }

  /// A port says nothing of who is behind it, and a share nothing of what the receiver is called.
  fileprivate func listenerName(learnedFrom connection: Connection) -> String? {
    guard listenerName == nil, let announced = connection.announcedName.map(PeerName.cleaned) else { return nil }
    return isNamed(after: announced) || !hasPlace && connection.tls.onlyPurpose != .reading ? announced : nil
  }

  /// A visit to another listener of this key must not turn the paired name there.
  fileprivate func means(_ connection: Connection) -> Bool {
    let announced = connection.announcedName.map(PeerName.cleaned)
    if let listenerName, let announced { return PeerName.same(announced, listenerName) }
    if !hasPlace || announced.map(isNamed) == true { return true }
    if let room = connection.announcedRelay?.room, room == relay?.url.room { return true }
    return connection.plainAddress.map { $0.port == rememberedAddress?.port } ?? false
  }
}
