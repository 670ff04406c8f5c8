import P2PSystem

/// An entry as patterns see it.
struct PatternPath: Sendable {
  /// From where rsync starts a pattern with a leading slash, which is above a folder that is sent under its name.
  let whole: BytePath
  /// Where in `whole` the part under that folder begins. A `.gitignore` starts there.
  let top: Int

  init(_ whole: BytePath = "", top: Int = 0) { (self.whole, self.top) = (whole, top) }

  /// A folder that is sent under its name, or by its path something under that folder.
  init(underSource path: BytePath) {
    self.init(path, top: (path.bytes.firstIndex(of: .slash) ?? path.length) + 1)
  }

  func appending(_ name: Name) -> PatternPath { PatternPath(whole.appending(name.path), top: top) }
}

/// Compiled patterns, of which the last that matches decides.
struct PatternSet: Sendable {
  struct Traits: OptionSet {
    let rawValue: UInt8

    static let exception = Traits(rawValue: 1)
    static let needsFolder = Traits(rawValue: 2)
    /// Where a match starts. With none of these three, the pattern is for a name at any depth.
    static let atTop = Traits(rawValue: 4)
    static let atRoot = Traits(rawValue: 8)
    static let atAnyName = Traits(rawValue: 16)
    /// The readings in which the pattern counts.
    static let own = Traits(rawValue: 32)
    static let rsync = Traits(rawValue: 64)
    static let both: Traits = [.own, .rsync]

    var hasRsyncWildcards: Bool { !isDisjoint(with: [.atRoot, .atAnyName]) }
  }

  struct Match {
    /// Without the slashes at its ends.
    let pattern: ArraySlice<UInt8>
    let traits: Traits
    /// In `PatternPath.whole`.
    let start: Int
  }

  fileprivate struct GlobRule {
    let tokens: Range<Int>
    let text: Range<Int>
    /// The plain patterns from this position on come after the rule.
    let nextPlain: Int
    let traits: Traits
  }

  struct Builder {
    fileprivate var plain = SortedStrings.Builder()
    fileprivate var (globs, tokens, text): ([GlobRule], [Glob.Token], [UInt8]) = ([], [], [])
    fileprivate(set) var allTraits: Traits = []

    mutating func add(_ pattern: ArraySlice<UInt8>, _ glob: [Glob.Token]?, _ traits: Traits) {
      guard let glob, !glob.isEmpty else { return }
      allTraits.formUnion(traits)
      if let literal = Glob.literal(glob) { return plain.append(literal, tag: traits.rawValue) }
      globs.append(
        GlobRule(
          tokens: tokens.count..<tokens.count + glob.count, text: text.count..<text.count + pattern.count,
          nextPlain: plain.nextPosition, traits: traits))
      tokens += glob
      text += pattern
    }
  }

  /// The patterns without a wildcard, tagged with their `Traits`. They are looked up, and not tried one by one.
  private let plain: SortedStrings
  private let globs: [GlobRule]
  private let tokens: [Glob.Token]
  private let text: [UInt8]
  private let allTraits: Traits

  init(_ builder: consuming Builder) {
    (globs, tokens, text, allTraits) = (builder.globs, builder.tokens, builder.text, builder.allTraits)
    plain = SortedStrings(exchange(&builder.plain, with: SortedStrings.Builder()))
  }

  var isEmpty: Bool { allTraits.isEmpty }

  func lastMatch(on path: PatternPath, isFolder: Bool, in reading: Traits) -> Match? {
    guard !isEmpty else { return nil }
    let bytes = path.whole.bytes
    let nameStart = bytes.lastIndex(of: .slash).map { $0 + 1 } ?? 0
    let starts =
      allTraits.contains(.atAnyName)
      ? bytes.indices.filter { $0 == 0 || bytes[$0 - 1] == .slash } : [0, min(path.top, nameStart), nameStart]
    func applies(_ traits: Traits, at start: Int) -> Bool {
      guard traits.contains(reading), isFolder || !traits.contains(.needsFolder) else { return false }
      return traits.contains(.atAnyName)
        || start == (traits.contains(.atTop) ? path.top : traits.contains(.atRoot) ? 0 : nameStart)
    }
    var (position, match): (Int, Match?) = (0, nil)
    for start in starts {
      let found = path.whole.withCString { text in
        plain.last(equalTo: text + start) { applies(Traits(rawValue: $0), at: start) }
      }
      guard let found, found.position > position else { continue }
      (position, match) = (
        found.position, Match(pattern: bytes[start...], traits: Traits(rawValue: found.tag), start: start)
      )
    }
    for rule in globs.reversed() {
      guard position < rule.nextPlain else { break }
      let glob = Glob(tokens: tokens[rule.tokens])
      let start = starts.last { start in
        applies(rule.traits, at: start)
          && bytes[start...].withUnsafeBytes {
            rule.traits.hasRsyncWildcards ? glob.matchesAsRsync($0) : glob.matches($0)
          }
      }
      if let start { return Match(pattern: text[rule.text], traits: rule.traits, start: start) }
    }
    return match
  }
}
