import P2PSystem

/// One line of the config file, in any of the usual spellings: `dir ~/In`, `dir = ~/In`, `--dir=~/In`.
enum ConfigLine {
  case nothing
  case version(Int)
  case section(kind: String, name: String)
  case option(String, Value)

  /// All that follows an option's name.
  struct Value {
    fileprivate let text: ArraySlice<UInt8>
  }

  init(_ line: ArraySlice<UInt8>) throws(Failure) {
    let text = line.trimmed(while: \.isBlank)
    guard !text.contains(.carriageReturn) else {
      throw .usage("it holds a carriage return", hint: "Save the file with LF or CRLF at the end of each line.")
    }
    let words = printable(text.withoutComment).lowercased().replacing(#"\x09"#, with: " ").split(separator: " ")
    if words.isEmpty || text.first == UInt8(ascii: ";") {
      self = .nothing
    } else if words.count == 3, words.starts(with: ["p2pcp", "config"]), let version = Int(words[2]) {
      self = .version(version)
    } else if text.first == UInt8(ascii: "[") {
      guard let end = text.lastIndex(of: UInt8(ascii: "]")).flatMap({ min($0, text.withoutComment.endIndex - 1) }),
        text[end] == UInt8(ascii: "]"), text[(end + 1)...].withoutComment.isEmpty
      else { throw .usage("a section's line ends with ]", hint: "Put each option on a line of its own.") }
      let inner = text[..<end].dropFirst().trimmed(while: \.isBlank)
      let kind = inner.prefix { !$0.isBlank }
      let name = inner[kind.endIndex...].trimmed(while: \.isBlank)
      guard name.quotation != nil || !name.contains(where: { $0.isBlank || "*?,".utf8.contains($0) }) else {
        throw .usage(
          "a section is for one name, without wildcards",
          hint: "Options for all peers go under [send] or [get]. Put a name with a space in quotes.")
      }
      self = .section(kind: printable(kind).lowercased(), name: String(decoding: name.quotation ?? name, as: UTF8.self))
    } else {
      let name = text.prefix { !$0.isBlank && !$0.assigns }
      let rest = text[name.endIndex...].drop(while: \.isBlank)
      let bare = printable(name.drop { $0 == .dash }.prefix(80))
      self = .option(
        bare.count == 1 ? bare : bare.lowercased(),
        Value(
          text: rest.first?.assigns == true && !rest.starts(with: "::".utf8)
            ? rest.dropFirst().drop(while: \.isBlank) : rest))
    }
  }
}

extension ConfigLine.Value {
  /// No value of these kinds holds a `#`.
  private static let plainKinds = ["N", "SIZE", "RATE", "SECONDS", "LEVEL", "POLICY", "RIGHTS", "MODES", "ADDRESS"]

  func read(for option: Option) throws(Failure) -> BytePath {
    let (quoted, plain) = (text.quotation, text.withoutComment)
    guard let kind = option.placeholder else {
      guard ["", "yes", "true", "on"].contains(printable(quoted ?? plain).lowercased()) else {
        throw .usage("\(option.name) takes no value", hint: "To switch it off, leave the line out.")
      }
      return ""
    }
    guard !(quoted ?? plain).isEmpty else {
      throw .usage(
        "\(option.name) needs a value", hint: "Write \(option.name) = \(kind), in quotes if it starts with #.")
    }
    let hasSemicolon =
      kind != "COMMAND" && zip(plain, plain.dropFirst()).contains { $0.isBlank && $1 == UInt8(ascii: ";") }
    guard quoted != nil || !hasSemicolon && (plain.count == text.count || Self.plainKinds.contains(kind)) else {
      throw .usage(
        "the \(hasSemicolon ? ";" : "#") may start a comment, or be part of the value",
        hint: "Put the value in quotes, or the comment on a line of its own.")
    }
    // As one pattern, a list would match nothing, and all that it names would be sent.
    let afterSign = plain.dropFirst(plain.starts(with: "- ".utf8) || plain.starts(with: "+ ".utf8) ? 2 : 0)
    guard quoted != nil || kind != "PATTERN" || !afterSign.contains(where: { $0.isBlank || #",;"'"#.utf8.contains($0) })
    else {
      throw .usage(
        "this may be one pattern, or several", hint: "Give each a line of its own, or put the one in quotes.")
    }
    return BytePath(quoted ?? plain)
  }
}

extension ArraySlice<UInt8> {
  fileprivate var withoutComment: ArraySlice<UInt8> { self[..<(commentStart ?? endIndex)].trimmed(while: \.isBlank) }

  /// What stands between the quotes, if only a comment follows them. A command may start with a quoted word.
  fileprivate var quotation: ArraySlice<UInt8>? {
    guard let mark = first, "\"'".utf8.contains(mark), let end = dropFirst().firstIndex(of: mark),
      self[(end + 1)...].withoutComment.isEmpty
    else { return nil }
    return self[..<end].dropFirst()
  }
}

extension UInt8 {
  fileprivate var assigns: Bool { "=:".utf8.contains(self) }
}
