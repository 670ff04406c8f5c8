import P2PSystem

// The names have a file of their own, so that earlier releases can still read the list of peers.
// A line a peer: `FINGERPRINT NAME`.
extension PeerList {
  static let listenersFormat = StoredFormat(
    kind: "receiver-names", largest: format.largest,
    remedy: "Remove it. Each name is learned again at the next contact.")

  /// The line of a peer that has been forgotten is left out.
  func addingListenerNames(parsing text: [UInt8], subject: String) throws -> PeerList {
    let names = try Self.listenersFormat.lines(of: text, subject: subject).map { line in
      guard let words = line.words(2), let key = Fingerprint(words[0]), PeerName.problem(with: words[1]) == nil
      else { throw Self.listenersFormat.damaged(subject, "line \(line.number): not a fingerprint and a name") }
      return (key, words[1])
    }
    let byKey = Dictionary(names) { $1 }
    var records = records
    for index in records.indices { records[index].listenerName = byKey[records[index].fingerprint] }
    return PeerList(records: records)
  }

  package var listenersText: [UInt8] {
    Self.listenersFormat.text(records.compactMap { peer in peer.listenerName.map { "\(peer.fingerprint) \($0)" } })
  }
}
