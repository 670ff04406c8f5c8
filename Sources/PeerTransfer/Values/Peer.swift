import P2PSecurity
import P2PSession

/// The other end of a session, or a member of a group. Two are equal if they have the same key, whatever their names.
public struct Peer: Hashable, Sendable, CustomStringConvertible {
  /// The name that it is paired under. With a shared key, and in the invitation of a peer that is not paired yet, this
  /// proves nothing: it is what the peer calls itself, or what it was dialled as.
  public var name: String { identity.name }
  /// The SHA-256 of its public key, in hex. Outside a group, a client with a shared key has a new one for each session.
  public var fingerprint: String { identity.key.description }
  /// What a client has sent with its invitation.
  public var context: [UInt8] { identity.context }
  /// Whether this very session has paired the two.
  public var isNewlyPaired: Bool { identity.isNewlyPaired }
  /// Whether it was admitted by the shared key, and so under a name that proves nothing. Only a listener knows.
  package var usesSharedKey: Bool { identity.usesSharedKey }
  package var isPairedBothWays: Bool { identity.isPairedBothWays }
  package var maySend: Bool { identity.maySend }
  package var address: String? { identity.address }
  let identity: PeerIdentity

  init(identity: PeerIdentity) { self.identity = identity }

  /// A peer with a new key, for a test or a preview.
  public init(forTesting name: String, context: [UInt8] = []) {
    identity = PeerIdentity(name: name, key: Identity().fingerprint, context: context)
  }

  /// The name, and the start of the fingerprint.
  public var description: String { "\(name) (\(fingerprint.prefix(8)))" }

  /// Compares the keys.
  public static func == (first: Peer, second: Peer) -> Bool { first.identity.key == second.identity.key }

  /// Hashes the key.
  public func hash(into hasher: inout Hasher) { hasher.combine(identity.key) }
}
