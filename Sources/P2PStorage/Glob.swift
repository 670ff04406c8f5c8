import P2PSystem

/// A pattern for paths, with `?`, `*`, `[…]` and `**` as git has them.
///
/// `fnmatch` has no `**` and depends on the locale. A match here takes at most the pattern's length times the
/// path's: after a mismatch, only the latest star ever needs to take more.
struct Glob {
  private enum Token: Equatable {
    case byte(UInt8)
    case oneOf(ByteSet)
    case star
  }

  private enum Part {
    case name([Token])
    case anyNames
  }

  private var parts: [Part] = []

  /// Nil if a bracket is left open, a class is unknown or a backslash has nothing to escape.
  init?(_ pattern: ArraySlice<UInt8>) {
    var rest = pattern
    var tokens: [Token] = []
    while let byte = rest.popFirst() {
      switch Unicode.Scalar(byte) {
      case "*": tokens.append(.star)
      case "?": tokens.append(.oneOf(ByteSet().inverted))
      case "[":
        guard let set = ByteSet(bracket: &rest) else { return nil }
        tokens.append(.oneOf(set))
      case "\\":
        guard let escaped = rest.popFirst() else { return nil }
        tokens.append(.byte(escaped))
      default: tokens.append(.byte(byte))
      }
    }
    parts = tokens.split(separator: .byte(.slash), omittingEmptySubsequences: false).map { name in
      name.count >= 2 && name.allSatisfy { $0 == .star } ? .anyNames : .name(Array(name))
    }
    // `a/**` is what lies in `a`, and not `a` itself.
    if case .anyNames = parts.last { parts.insert(.name([.star]), at: parts.count - 1) }
  }

  func matches(_ path: UnsafeRawBufferPointer) -> Bool {
    func endOfName(at start: Int) -> Int { path[start...].firstIndex(of: .slash) ?? path.count }
    var (part, start) = (0, 0)
    var retry: (part: Int, start: Int)?
    while start < path.count {
      let end = endOfName(at: start)
      switch part < parts.count ? parts[part] : nil {
      case .anyNames:
        part += 1
        retry = (part, start)
      case .name(let tokens) where Self.match(tokens, path.part(from: start, count: end - start)):
        (part, start) = (part + 1, end + 1)
      default:
        guard let last = retry else { return false }
        (part, start) = (last.part, endOfName(at: last.start) + 1)
        retry = (part, start)
      }
    }
    return parts[part...].allSatisfy { if case .anyNames = $0 { true } else { false } }
  }

  private static func match(_ tokens: [Token], _ name: UnsafeRawBufferPointer) -> Bool {
    // Settles most names for the common `*.ext` without a scan.
    if case .byte(let last) = tokens.last, last != name.last { return false }
    var (token, index) = (0, 0)
    var retry: (token: Int, index: Int)?
    while index < name.count {
      switch token < tokens.count ? tokens[token] : nil {
      case .star:
        token += 1
        retry = (token, index)
      case .byte(name[index]):
        (token, index) = (token + 1, index + 1)
      case .oneOf(let set) where set.contains(name[index]):
        (token, index) = (token + 1, index + 1)
      default:
        guard let last = retry else { return false }
        (token, index) = (last.token, last.index + 1)
        retry = (token, index)
      }
    }
    return tokens[token...].allSatisfy { $0 == .star }
  }
}

private struct ByteSet: Equatable {
  /// Each class as the first and last bytes of its ranges.
  private static let classes = [
    "alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\0\u{1F}\u{7F}\u{7F}", "digit": "09",
    "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ",
    "xdigit": "09AFaf",
  ]

  private var bits = SIMD4<UInt64>.zero

  init() {}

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
    if isNegated { self = inverted }
  }

  var inverted: ByteSet {
    var others = self
    others.bits = ~bits
    return others
  }

  func contains(_ byte: UInt8) -> Bool { bits[Int(byte / 64)] >> (byte % 64) & 1 == 1 }

  private mutating func insert(_ first: UInt8, through last: UInt8) {
    for byte in stride(from: Int(first), through: Int(last), by: 1) { bits[byte / 64] |= 1 << (byte % 64) }
  }
}

extension ArraySlice<UInt8> {
  /// Removes `prefix` if it is there, and says whether it was.
  @discardableResult
  mutating func take(_ prefix: some Collection<UInt8>) -> Bool {
    guard starts(with: prefix) else { return false }
    removeFirst(prefix.count)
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
