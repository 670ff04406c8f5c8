/// What one end says to pairing both ways.
package enum Consent: Sendable {
  case withheld
  case given
  /// A person decides. The question is cancelled if the other end says no, or if it takes too long.
  case asked(@Sendable (_ peerName: String) async -> Bool)

  package var isGiven: Bool { if case .given = self { true } else { false } }

  /// For an end with two voices: one yes is enough, and otherwise the first that has a person decides.
  package func or(_ other: Consent) -> Consent {
    switch (self, other) {
    case (.withheld, _), (_, .given): other
    default: self
    }
  }
}
