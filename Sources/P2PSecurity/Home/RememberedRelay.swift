import P2PSystem

/// Where a paired peer waits when it is not nearby.
package struct RememberedRelay: Hashable, Sendable {
  package let url: RelayURL
  /// As the peer has last named it. At home it may know its relay by another address than others do.
  let announced: RelayURL

  /// What to remember after a session that has come through `used`, if not directly, and in which the peer has
  /// `announced` its room.
  package static func after(_ known: Self?, used: RelayURL?, announced: RelayURL?) -> Self? {
    guard let announced else { return known ?? used.map { Self(url: $0, announced: $0) } }
    return used == nil && announced == known?.announced ? known : Self(url: used ?? announced, announced: announced)
  }
}

// The rooms have a file of their own, so that earlier releases can still read the list of peers.
// A line a peer: `FINGERPRINT URL ANNOUNCED-URL`.
extension PeerList {
  static let relaysFormat = StoredFormat(
    kind: "relays", largest: format.largest, remedy: "Remove it. Each peer's room is learned again at the next contact."
  )

  /// The room of a peer that has been forgotten is left out.
  package func addingRelays(parsing text: [UInt8], subject: String = "the list of relays") throws -> PeerList {
    let relays = try Self.relaysFormat.lines(of: text, subject: subject).map { line in
      guard let words = line.words(3), let key = Fingerprint(words[0]), let url = RelayURL(words[1]),
        let announced = RelayURL(words[2])
      else { throw Self.relaysFormat.damaged(subject, "line \(line.number): not a fingerprint and two URLs") }
      return (key, RememberedRelay(url: url, announced: announced))
    }
    let byKey = Dictionary(relays) { $1 }
    var records = records
    for index in records.indices { records[index].relay = byKey[records[index].fingerprint] }
    return PeerList(records: records)
  }

  package var relaysText: [UInt8] {
    Self.relaysFormat.text(
      records.compactMap { peer in peer.relay.map { "\(peer.fingerprint) \($0.url) \($0.announced)" } })
  }
}
