import P2PSecurity

/// A peer whose key is pinned here.
public struct PairedPeer: Hashable, Sendable {
  /// The name that it is known by here.
  public var name: String { record.name }
  /// The SHA-256 of its public key, in hex.
  public var fingerprint: String { record.fingerprint.description }
  /// Whether a listener here admits it.
  public var maySend: Bool { record.maySend }
  /// Whether you can send to it by its name.
  public var isDestination: Bool { record.isDestination }
  /// Where it was last reached, as `host:port`.
  public var lastAddress: String? { record.lastAddress }
  /// Where it waits at a relay, if it has ever said so.
  public var relayURL: String? { record.relay?.url.description }
  let record: PeerRecord

  /// Those of an end with these options: of its `home`, or else of its `serviceType`.
  public static func all(for options: PeerOptions) throws -> [PairedPeer] {
    try exposed { try options.openHome().peers() }.records.map(PairedPeer.init)
  }

  /// Those in a home, by default the `p2pcp` command's.
  public static func all(home: RawPath? = nil) throws -> [PairedPeer] { try all(for: PeerOptions(home: home)) }
}

extension PeerOptions {
  init(home: RawPath?) {
    self.init()
    self.home = home
  }
}
