import P2PSecurity

/// A peer whose key is pinned here.
public struct PairedPeer: Equatable, Sendable {
  /// The name that it is known by here.
  public let name: String
  /// The SHA-256 of its public key, in hex.
  public let fingerprint: String
  /// Whether a listener here admits it.
  public let maySend: Bool
  /// Whether it can be dialled by its name.
  public let isDestination: Bool
  /// Where it was last reached, as `host:port`.
  public let lastAddress: String?

  /// All of them. `home` is as in `PeerOptions`.
  public static func all(home: RawPath? = nil) throws -> [PairedPeer] {
    try exposed { try Home(path: home?.path).peers() }.records.map {
      PairedPeer(
        name: $0.name, fingerprint: $0.fingerprint.description, maySend: $0.maySend, isDestination: $0.isDestination,
        lastAddress: $0.lastAddress)
    }
  }
}
