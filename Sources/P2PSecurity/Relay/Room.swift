import P2PSystem

/// Where one listener waits at a relay: 60 bits of a hash of its key and of a salt that it keeps from strangers.
///
/// So the relay can tell that a listener owns its room, and a client that the relay has led it to the owner.
package struct Room: Hashable, Sendable, CustomStringConvertible {
  /// Crockford's base 32, which has no letters that are easily mixed up.
  private static let alphabet = Array("0123456789abcdefghjkmnpqrstvwxyz")
  private static let length = 12

  private let letters: [Character]

  package init(of key: Fingerprint, salt: [UInt8]) {
    let hash = Proof.make(key: salt, "p2pcp room".utf8 + key.bytes)
    letters = hash.prefix(Self.length).map { Self.alphabet[Int($0 % 32)] }
  }

  /// Letter case and dashes make no difference.
  package init?(_ typed: some StringProtocol) {
    letters = typed.lowercased().filter { $0 != "-" && !$0.isBlank }.map { ["o": "0", "i": "1", "l": "1"][$0] ?? $0 }
    guard letters.count == Self.length, letters.allSatisfy(Self.alphabet.contains) else { return nil }
  }

  package var description: String { letters.pages(of: 4).map { String($0) }.joined(separator: "-") }
}
