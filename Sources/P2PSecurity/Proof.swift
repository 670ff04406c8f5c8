/// Shows that one holds a secret without giving it away.
package enum Proof {
  /// HMAC-SHA-256.
  package static func make(key: [UInt8], _ message: [UInt8]) -> [UInt8] { Sodium.library.hmacSHA256(key: key, message) }

  /// Takes the same time wherever the two differ.
  package static func equal(_ first: [UInt8], _ second: [UInt8]) -> Bool {
    Sodium.library.equalInConstantTime(first, second)
  }
}
