import P2PSystem

/// The two ways to read a line.
extension PatternSet.Builder {
  /// By the rules of `.gitignore`, for a line that is no comment. Git takes `./build` for a pattern that matches nothing,
  /// and whoever types it means `/build`.
  mutating func add(gitLine line: ArraySlice<UInt8>, isTyped: Bool, in readings: PatternSet.Traits) {
    var (pattern, traits) = (line, readings)
    if pattern.take("!".utf8) { traits.insert(.exception) }
    if pattern.takeLast("/".utf8) { traits.insert(.needsFolder) }
    if pattern.contains(.slash) { traits.insert(.atTop) }
    if !isTyped || !pattern.take("./".utf8) { pattern.take("/".utf8) }
    add(pattern, Glob.tokens(of: pattern), traits)
  }

  /// By the rules of rsync's filters.
  mutating func add(rsyncPattern line: ArraySlice<UInt8>, in readings: PatternSet.Traits) {
    var (pattern, traits) = (line, readings)
    if pattern.takeLast("/".utf8) { traits.insert(.needsFolder) }
    if pattern.takeLast("/***".utf8) {
      add(rsyncPattern: pattern + "/".utf8, in: readings)
      return add(rsyncPattern: pattern + (traits.contains(.needsFolder) ? "/**/" : "/**").utf8, in: readings)
    }
    let hasWildcards = pattern.contains(where: "*?[".utf8.contains)
    if pattern.take("/".utf8) {
      traits.insert(.atRoot)
    } else if pattern.contains(.slash) || pattern.hasDoubleStar {
      traits.insert(.atAnyName)
      pattern.take("**/".utf8)
    }
    add(pattern, hasWildcards ? Glob.bareTokens(of: pattern) : pattern.map(Glob.Token.init), traits)
  }
}

extension ArraySlice<UInt8> {
  var hasDoubleStar: Bool { zip(self, dropFirst()).contains { $0 == UInt8(ascii: "*") && $1 == $0 } }

  /// Without what `isPadding` at its end, unless a backslash keeps that.
  func withoutTrailing(_ isPadding: (UInt8) -> Bool) -> ArraySlice<UInt8> {
    var line = self
    while line.last.map(isPadding) == true,
      line.dropLast().reversed().prefix(while: { $0 == UInt8(ascii: "\\") }).count.isMultiple(of: 2)
    {
      line = line.dropLast()
    }
    return line
  }

  /// Removes `suffix` if it is there, and says whether it was.
  @discardableResult
  mutating func takeLast(_ suffix: some Collection<UInt8>) -> Bool {
    guard self.suffix(suffix.count).elementsEqual(suffix) else { return false }
    self = dropLast(suffix.count)
    return true
  }
}
