import P2PSystem

/// One component of a path that a reader asks for. It stands for that very name, or else for what it matches.
package struct NamePattern: Sendable {
  package let text: BytePath
  private let tokens: [Glob.Token]?

  package init(_ text: BytePath) {
    self.text = text
    tokens = text.bytes.contains(where: "*?[\\".utf8.contains) ? Glob.tokens(of: text.bytes) : nil
  }

  package var hasWildcards: Bool { tokens != nil }

  /// False only if no name can match both.
  package func mayOverlap(_ other: NamePattern) -> Bool {
    guard hasWildcards else { return Name(text).map(other.matches) != false }
    guard other.hasWildcards else { return other.mayOverlap(self) }
    func agree(_ first: some Sequence<UInt8>, _ second: some Sequence<UInt8>) -> Bool {
      zip(first, second).first { $0 != $1 || "*?[]\\".utf8.contains($0) }
        .map { "*?[]\\".utf8.contains($0) || "*?[]\\".utf8.contains($1) } != false
    }
    return agree(text.bytes, other.text.bytes) && agree(text.bytes.reversed(), other.text.bytes.reversed())
  }

  /// As in a shell, only a pattern that starts with a dot matches a name that does.
  package func matches(_ name: Name) -> Bool {
    guard name.path != text else { return true }
    guard let tokens, name.bytes.first != .dot || text.bytes.first == .dot else { return false }
    return name.bytes.withUnsafeBytes(Glob(tokens: tokens[...]).matches)
  }
}
