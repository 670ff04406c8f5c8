import P2PSecurity
import P2PSystem

/// Where a paired peer is looked for next time.
extension PeerList {
  /// `relay` is the one that the connection has come through, if it is relayed.
  mutating func notePlace(reachedBy connection: Connection, relay: RelayURL?) {
    guard case let key = connection.tls.peerFingerprint, let record = record(with: key) else { return }
    if let address = connection.plainAddress {
      // The port of a share does not displace that of a receiver on the same machine.
      let remembered = record.lastAddress.flatMap { try? PeerAddress($0).address }
      if connection.tls.onlyPurpose != .reading || remembered?.host != address.host {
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
