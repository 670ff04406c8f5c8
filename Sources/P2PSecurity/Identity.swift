import P2PSystem

/// The Ed25519 key with which this machine proves who it is.
package final class Identity: Sendable {
  let seed: [UInt8]
  package let fingerprint: Fingerprint

  /// A fresh identity that is stored nowhere.
  package convenience init() { self.init(seed: Machine.randomBytes(32)) }

  private init(seed: [UInt8]) {
    self.seed = seed
    fingerprint = Fingerprint(publicKey: Sodium.library.ed25519PublicKey(seed: seed))
  }

  static let format = StoredFormat(
    kind: "identity", largest: 4096,
    remedy: "Restore it from a backup, or remove it to get a new identity, with which every peer must pair again.")

  convenience init(parsing text: [UInt8], subject: String) throws {
    let lines = try Self.format.lines(of: text, subject: subject)
    guard lines.count == 2, let seed = lines[0].value(of: "ed25519").flatMap({ [UInt8](hex: $0) }), seed.count == 32
    else { throw Self.format.damaged(subject, "it does not hold a key and its fingerprint") }
    self.init(seed: seed)
    // Any 32 bytes are a key, so only the fingerprint can show that a digit has changed.
    guard lines[1].value(of: "fingerprint").flatMap(Fingerprint.init) == fingerprint else {
      throw Self.format.damaged(subject, "its key does not match its fingerprint")
    }
  }

  var text: [UInt8] { Self.format.text(["ed25519 \(seed.hex)", "fingerprint \(fingerprint)"]) }
}
