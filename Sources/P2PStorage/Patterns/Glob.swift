import P2PSystem

/// A pattern for paths, with `?`, `*`, `[…]` and `**` as git has them.
///
/// `fnmatch` has no `**` and depends on the locale. A match here takes at most the pattern's length times the
/// path's: after a mismatch, only the latest star ever needs to take more.
struct Glob {
  /// A byte that stands for itself, or one of the values below. Two bytes each keep a long list of patterns small.
  typealias Token = UInt16

  private static let slash = Token(UInt8.slash)
  private static let star: Token = 256
  private static let anyByte: Token = 257
  private static let anyNames: Token = 258
  /// Followed by the `ByteSet.words` of its members.
  private static let oneOf: Token = 259

  let tokens: ArraySlice<Token>

  /// One token for each star. Nil if a bracket is left open, a class is unknown or a backslash has nothing to escape.
  static func bareTokens(of pattern: ArraySlice<UInt8>) -> [Token]? {
    var rest = pattern
    var tokens: [Token] = []
    while let byte = rest.popFirst() {
      switch Unicode.Scalar(byte) {
      case "*": tokens.append(star)
      case "?": tokens.append(anyByte)
      case "[":
        guard let set = ByteSet(bracket: &rest) else { return nil }
        tokens += [oneOf] + set.words
      case "\\":
        guard let escaped = rest.popFirst() else { return nil }
        tokens.append(Token(escaped))
      default: tokens.append(Token(byte))
      }
    }
    return tokens
  }

  static func tokens(of pattern: ArraySlice<UInt8>) -> [Token]? {
    guard let tokens = bareTokens(of: pattern) else { return nil }
    guard tokens.contains(star) else { return tokens }
    var parts = tokens.split(separator: slash, omittingEmptySubsequences: false).map { name -> ArraySlice<Token> in
      name.count >= 2 && name.allSatisfy { $0 == star } ? [anyNames] : name
    }
    // `a/**` is what lies in `a`, and not `a` itself.
    if parts.last == [anyNames] { parts.insert([star], at: parts.count - 1) }
    return Array(parts.joined(separator: [slash]))
  }

  /// The one path that the tokens match, if they have no wildcard.
  static func literal(_ tokens: [Token]) -> [UInt8]? {
    tokens.allSatisfy { $0 < star } ? tokens.map { UInt8($0) } : nil
  }

  func matches(_ path: UnsafeRawBufferPointer) -> Bool {
    // Settles most names for the common `*.ext` without a scan.
    if let last = tokens.last, last < Self.star, UInt8(last) != path.last { return false }
    func endOfName(at start: Int) -> Int { path[start...].firstIndex(of: .slash) ?? path.count }
    var (next, start) = (tokens.startIndex, 0)
    var retry: (next: Int, start: Int)?
    while start < path.count {
      let end = endOfName(at: start)
      let part = next <= tokens.endIndex ? tokens[next...].prefix { $0 != Self.slash } : nil
      if part?.first == Self.anyNames {
        next += 2
        retry = (next, start)
      } else if let part, Glob(tokens: part).matchesAsRsync(path.part(from: start, count: end - start)) {
        (next, start) = (part.endIndex + 1, end + 1)
      } else {
        guard let last = retry else { return false }
        (next, start) = (last.next, endOfName(at: last.start) + 1)
        retry = (next, start)
      }
    }
    return next > tokens.endIndex
      || tokens[next...].split(separator: Self.slash, omittingEmptySubsequences: false)
        .allSatisfy { $0.first == Self.anyNames }
  }

  /// For `bareTokens`. To rsync, two stars stand for any bytes wherever they are, slashes included.
  /// Within one name, git agrees.
  func matchesAsRsync(_ path: UnsafeRawBufferPointer) -> Bool {
    var (token, index) = (tokens.startIndex, 0)
    var (inName, acrossNames): ((token: Int, index: Int)?, (token: Int, index: Int)?)
    while index < path.count {
      let (current, byte) = (token < tokens.endIndex ? tokens[token] : nil, path[index])
      if current == Self.star {
        let stars = tokens[token...].prefix { $0 == Self.star }.count
        token += stars
        if stars > 1 { (inName, acrossNames) = (nil, (token, index)) } else { inName = (token, index) }
      } else if current == Token(byte) || current == Self.anyByte && byte != .slash {
        (token, index) = (token + 1, index + 1)
      } else if current == Self.oneOf, byte != .slash, ByteSet.contains(byte, words: tokens[(token + 1)...]) {
        (token, index) = (token + 1 + ByteSet.wordCount, index + 1)
      } else if let last = inName, path[last.index] != .slash {
        (token, index) = (last.token, last.index + 1)
        inName = (token, index)
      } else {
        guard let last = acrossNames else { return false }
        (token, index) = (last.token, last.index + 1)
        (inName, acrossNames) = (nil, (token, index))
      }
    }
    return tokens[token...].allSatisfy { $0 == Self.star }
  }
}

private struct ByteSet {
  /// Each class as the first and last bytes of its ranges.
  private static let classes = [
    "alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\0\u{1F}\u{7F}\u{7F}", "digit": "09",
    "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ",
    "xdigit": "09AFaf",
  ]

  static let wordCount = 18

  /// Fifteen members a word. The top bit is always set, so that no word can be taken for another token.
  private(set) var words = [Glob.Token](repeating: 0x8000, count: wordCount)

  /// Reads from behind a `[` through its `]`.
  init?(bracket rest: inout ArraySlice<UInt8>) {
    let isNegated = rest.take("!".utf8) || rest.take("^".utf8)
    repeat {
      if let name = rest.takeClassName() {
        guard let bounds = Self.classes[name].map({ Array($0.utf8) }) else { return nil }
        for pair in stride(from: 0, to: bounds.count, by: 2) { insert(bounds[pair], through: bounds[pair + 1]) }
        continue
      }
      guard let first = rest.takeMember() else { return nil }
      insert(first, through: first)
      if !rest.starts(with: "-]".utf8), rest.take("-".utf8) {
        guard let last = rest.takeMember() else { return nil }
        insert(first, through: last)
      }
    } while !rest.take("]".utf8)
    if isNegated { words = words.map { $0 ^ 0x7FFF } }
  }

  static func contains(_ byte: UInt8, words: ArraySlice<Glob.Token>) -> Bool {
    words[words.startIndex + Int(byte / 15)] >> (byte % 15) & 1 == 1
  }

  private mutating func insert(_ first: UInt8, through last: UInt8) {
    for byte in stride(from: Int(first), through: Int(last), by: 1) { words[byte / 15] |= 1 << (byte % 15) }
  }
}

extension ArraySlice<UInt8> {
  /// Removes `prefix` if it is there, and says whether it was.
  @discardableResult
  mutating func take(_ prefix: some Collection<UInt8>) -> Bool {
    guard starts(with: prefix) else { return false }
    self = dropFirst(prefix.count)
    return true
  }

  fileprivate mutating func takeMember() -> UInt8? {
    take("\\".utf8)
    return popFirst()
  }

  /// Removes `[:alpha:]` and returns `alpha`.
  fileprivate mutating func takeClassName() -> String? {
    guard starts(with: "[:".utf8), let end = firstIndex(of: UInt8(ascii: "]")),
      case let inside = self[startIndex + 2..<end], inside.last == UInt8(ascii: ":")
    else { return nil }
    self = self[(end + 1)...]
    return String(decoding: inside.dropLast(), as: UTF8.self)
  }
}
