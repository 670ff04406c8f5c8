import P2PSystem

/// What a machine is known by: the SHA-256 of its raw Ed25519 public key.
package struct Fingerprint: Hashable, Sendable, CustomStringConvertible {
  package let bytes: [UInt8]

  /// For an end that has no key.
  package static let none = Fingerprint(String(repeating: "0", count: 64))!

  init(publicKey: [UInt8]) { bytes = Sodium.library.sha256(publicKey) }

  /// Reads 64 hex digits, whatever their letter case and the white space or colons between them.
  package init?(_ typed: String) {
    guard let bytes = [UInt8](hex: typed.filter { !$0.isBlank && $0 != ":" }), bytes.count == 32 else { return nil }
    self.bytes = bytes
  }

  package var description: String { bytes.hex }
}
