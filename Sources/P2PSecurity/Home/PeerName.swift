import P2PSystem

/// The rules for what a peer is called.
package enum PeerName {
  /// In bytes: what fits a DNS label.
  private static let longest = 63

  /// Why this cannot be a name, or nil if it can.
  package static func problem(with name: String) -> String? {
    if name.isEmpty { return "a name cannot be empty" }
    if name.utf8.count > longest { return "a name can have at most \(longest) bytes" }
    if name.unicodeScalars.contains(where: isControl) { return "a name cannot hold control characters" }
    if name.utf8.contains(UInt8(ascii: ":")) { return "a name cannot hold a colon, which stands before a port" }
    if trimmed(name) != name { return "a name cannot start or end with a space" }
    return nil
  }

  /// Letter case, the way an accent is encoded and spaces at the ends make no difference.
  package static func same(_ first: String, _ second: String) -> Bool { folded(first) == folded(second) }

  /// The valid name that is nearest to what a peer calls itself.
  package static func cleaned(_ claimed: String) -> String {
    let visible = String(String.UnicodeScalarView(claimed.unicodeScalars.filter { !isControl($0) && $0 != ":" }))
    let name = shortened(trimmed(visible), to: longest)
    return name.isEmpty ? "peer" : name
  }

  package static func folded(_ name: String) -> String { trimmed(name).lowercased() }

  /// `name-2`, `name-3` and so on, with as much of the name as fits.
  static func numbered(_ name: String, _ number: Int) -> String {
    let suffix = "-\(number)"
    return shortened(name, to: longest - suffix.utf8.count) + suffix
  }

  private static func shortened(_ name: String, to limit: Int) -> String {
    var kept = name.unicodeScalars.prefix(limit)
    while Substring(kept).utf8.count > limit { kept = kept.dropLast() }
    return trimmed(String(kept))
  }

  private static func trimmed(_ name: String) -> String {
    String(name.unicodeScalars.trimmed { $0.properties.isWhitespace })
  }

  private static func isControl(_ scalar: Unicode.Scalar) -> Bool {
    !(" "..."~").contains(scalar) && printable(scalar.utf8) != String(scalar)
  }
}
