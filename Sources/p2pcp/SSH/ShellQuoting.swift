import P2PSystem

/// Words to and from the syntax of a shell.
enum ShellQuoting {
  private static let (single, double, backslash) = (UInt8(ascii: "'"), UInt8(ascii: "\""), UInt8(ascii: "\\"))

  /// Splits at white space, honouring quotes and backslashes, and expands nothing. Nil if a quote is left open.
  static func split(_ line: BytePath) -> [BytePath]? {
    var words: [BytePath] = []
    var word: [UInt8]?
    var quote: UInt8?
    var rest = line.bytes
    while let byte = rest.popFirst() {
      if quote == nil, " \t\r\n".utf8.contains(byte) {
        if let whole = word.take() { words.append(BytePath(whole)) }
        continue
      }
      word = word ?? []
      if byte == quote {
        quote = nil
      } else if quote == nil, byte == single || byte == double {
        quote = byte
      } else if byte == backslash, let next = rest.first,
        quote == nil || (quote == double && "\"\\$`".utf8.contains(next))
      {
        word?.append(rest.removeFirst())
      } else {
        word?.append(byte)
      }
    }
    return quote == nil ? words + (word.map { [BytePath($0)] } ?? []) : nil
  }

  /// A path as one word for the remote login shell, which expands only a leading `~/`.
  static func quote(_ path: BytePath) -> BytePath {
    let home = path.bytes.prefix(path.bytes.starts(with: "~/".utf8) ? 2 : 0)
    // Even inside single quotes, fish reads a backslash and csh an exclamation mark. So both stand outside.
    let inside = path.bytes.dropFirst(home.count).flatMap {
      [single, backslash, UInt8(ascii: "!")].contains($0) ? [single, backslash, $0, single] : [$0]
    }
    return BytePath(Array(home) + [single] + inside + [single])
  }
}
