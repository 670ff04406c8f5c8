import P2PSystem

/// Six digits that a person carries from one screen to another.
package struct PairingCode: Equatable, Sendable {
  package let digits: String

  package init() { digits = String(String(Int.random(in: 1_000_000...1_999_999)).dropFirst()) }

  /// White space and dashes do not matter.
  package init?(_ typed: String) {
    digits = typed.filter { !$0.isBlank && !$0.unicodeScalars.allSatisfy(\.properties.isDash) }
    guard digits.utf8.count == 6, digits.allSatisfy({ $0.isASCII && $0.isNumber }) else { return nil }
  }

  /// As it is shown: `482 193`.
  package var spaced: String { "\(digits.prefix(3)) \(digits.suffix(3))" }
}
