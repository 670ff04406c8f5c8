import P2PSystem

/// Patterns with the rules of `.gitignore`, on bytes.
package struct Excludes: Sendable {
  private let lastFirst: [Rule]

  package init(lines: [BytePath]) { lastFirst = lines.reversed().compactMap { Rule($0.bytes) } }

  package var isEmpty: Bool { lastFirst.isEmpty }

  /// `path` is relative, and none of the folders above it is excluded: the walk would not have come here.
  package func excludes(_ path: BytePath, isFolder: Bool) -> Bool {
    path.bytes.withUnsafeBytes { path in
      let name = path.part(from: path.lastIndex(of: .slash).map { $0 + 1 } ?? 0)
      let decisive = lastFirst.first { (isFolder || !$0.needsFolder) && $0.glob.matches($0.isAnchored ? path : name) }
      return decisive?.isException == false
    }
  }
}

private struct Rule {
  let glob: Glob
  let isException: Bool
  let needsFolder: Bool
  /// Whether the pattern is for the whole path, and not for a name at any depth.
  let isAnchored: Bool

  /// Nil for a comment, a blank line and a pattern that nothing can match.
  init?(_ line: ArraySlice<UInt8>) {
    var pattern = line
    pattern.take([0xEF, 0xBB, 0xBF])
    if pattern.last == UInt8(ascii: "\r") { pattern.removeLast() }
    if pattern.take("#".utf8) { return nil }
    while pattern.last == UInt8(ascii: " "), !pattern.endsInEscapedByte { pattern.removeLast() }

    isException = pattern.take("!".utf8)
    needsFolder = pattern.last == .slash
    if needsFolder { pattern.removeLast() }
    isAnchored = pattern.contains(.slash)
    // To git, `./build` matches nothing. Whoever writes it means `/build`.
    if !pattern.take("./".utf8) { pattern.take("/".utf8) }
    guard !pattern.isEmpty, let glob = Glob(pattern) else { return nil }
    self.glob = glob
  }
}

extension ArraySlice<UInt8> {
  fileprivate var endsInEscapedByte: Bool {
    !dropLast().reversed().prefix { $0 == UInt8(ascii: "\\") }.count.isMultiple(of: 2)
  }
}
