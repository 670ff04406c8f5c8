import P2PSystem

/// What a session has put on the wire, over all its connections.
package struct Traffic: Sendable {
  package private(set) var sent = 0
  package private(set) var received = 0
  /// The part of both that has gone through a relay.
  package internal(set) var relayed = 0
  /// That of the latest control connection.
  var way = Way.plain
  var relayReason = RelayReason.notTried
  package var bytesPerSecond = 0.0
  package var mostStreams = 0
  package var roundTrip = Duration.zero
  package var addresses = (local: "", remote: "")
  /// By this end's host. The interface is noted only for streams, which spares a tiny transfer the look-up.
  private var shares: [(address: SocketAddress, interface: String?, bytes: Int)] = []

  /// Nil unless the session is on a relay now.
  package var reasonForRelay: RelayReason? { way.isRelayed ? relayReason : nil }

  /// Both directions together, sorted by the interface's name.
  package var byInterface: [(name: String, bytes: Int)] {
    let named = shares.map { ($0.interface ?? $0.address.interface ?? $0.address.host, $0.bytes) }
    return Dictionary(named, uniquingKeysWith: +).sorted { $0.key < $1.key }.map { ($0.key, $0.value) }
  }

  mutating func add(sent: Int, received: Int, at address: SocketAddress?) {
    (self.sent, self.received) = (self.sent + sent, self.received + received)
    if let address { shares[share(of: address)].bytes += sent + received }
  }

  /// To be called while the address exists: by the time of the summary, its link may be gone.
  mutating func noteInterface(of address: SocketAddress?) {
    guard let address, case let index = share(of: address), shares[index].interface == nil else { return }
    shares[index].interface = address.interface
  }

  private mutating func share(of address: SocketAddress) -> Int {
    if let index = shares.firstIndex(where: { $0.address.host == address.host }) { return index }
    shares.append((address, nil, 0))
    return shares.count - 1
  }
}
