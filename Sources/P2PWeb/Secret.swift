import P2PSecurity
import P2PSystem

/// The part of the link that admits a browser. One that has crossed the network in the clear is replaced.
final class Secret: Sendable {
  private typealias Version = (text: String, replaced: Instant)

  let onReplacement = Locked<(@Sendable () -> Void)?>(nil)
  /// The present one comes first.
  private let versions = Locked([Secret.make()])

  private static let digits = 32

  var text: String { versions.withLock { $0[0].text } }

  /// When this secret was replaced: `never` for the present one, and nil for what is no secret at all.
  func replacementTime(of candidate: [UInt8]) -> Instant? {
    versions.value.first { Proof.equal(candidate, Array($0.text.utf8)) }?.replaced
  }

  /// Returns whether the bytes hold the present secret. A stranger, who lacks it, can therefore replace nothing.
  func replace(ifIn bytes: [UInt8]) -> Bool {
    let (exposed, lowered) = (text, Array(String(decoding: bytes, as: UTF8.self).lowercased().utf8))
    let starts = lowered.indices.dropLast(Self.digits - 1)
    guard starts.contains(where: { Proof.equal(Array(lowered[$0..<$0 + Self.digits]), Array(exposed.utf8)) }) else {
      return false
    }
    let isFirst = versions.withLock { versions in
      guard versions[0].text == exposed else { return false }
      versions[0].replaced = .now
      versions = [Self.make()] + versions.prefix(WebLimits.rememberedSecrets)
      return true
    }
    if isFirst { onReplacement.value?() }
    return true
  }

  private static func make() -> Version { (Machine.randomBytes(digits / 2).hex, .never) }
}
