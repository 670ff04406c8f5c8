import P2PSystem

/// The frame of every file in the home: the line `p2pcp KIND 1`, and then lines of words.
struct StoredFormat {
  private static let version = 1

  let kind: String
  /// In bytes.
  let largest: Int
  /// What the user can do about a damaged file.
  let remedy: String

  struct Line {
    let number: Int
    fileprivate let bytes: ArraySlice<UInt8>

    /// Exactly `count` words, of which the last is the rest of the line. Nil if there are fewer, or if one is not UTF-8.
    func words(_ count: Int) -> [String]? {
      let words = bytes.split(maxSplits: count - 1, whereSeparator: isSpace)
        .compactMap { String(validating: $0.drop(while: isSpace), as: UTF8.self) }
      return words.count == count ? words : nil
    }

    /// What follows the first word, if that is `label`.
    func value(of label: String) -> String? { words(2).flatMap { $0[0].lowercased() == label ? $0[1] : nil } }
  }

  func text(_ lines: [String]) -> [UInt8] {
    (["p2pcp \(kind) \(Self.version)"] + lines).flatMap { Array($0.utf8) + [UInt8(ascii: "\n")] }
  }

  /// The lines after the first, without the blank ones. Messages call the file `subject`.
  func lines(of text: [UInt8], subject: String) throws -> [Line] {
    if isNewer(text) { throw SecurityError.newer(subject) }
    guard text.count <= largest else { throw damaged(subject, "it is larger than \(largest / 1024) KiB") }
    let lines = Self.withoutBlanks(try TextLines(text, subject: subject))
    guard let first = lines.first else { throw damaged(subject, "it is empty") }
    guard version(in: first) == Self.version else {
      throw damaged(subject, "it does not start with \"p2pcp \(kind) \(Self.version)\"")
    }
    return Array(lines.dropFirst())
  }

  func isNewer(_ text: [UInt8]) -> Bool {
    let start = try? TextLines(Array(text.prefix(1024).prefix { $0 != 0 }))
    return start.flatMap { Self.withoutBlanks($0).first }.flatMap(version(in:)).map { $0 > Self.version } ?? false
  }

  func damaged(_ subject: String, _ cause: String) -> SecurityError {
    SecurityError("\(subject) is damaged: \(cause)", hint: remedy)
  }

  private func version(in line: Line) -> Int? {
    guard let words = line.words(3), words[0].lowercased() == "p2pcp", words[1].lowercased() == kind else { return nil }
    return Int(words[2])
  }

  private static func withoutBlanks(_ lines: TextLines) -> [Line] {
    lines.map { Line(number: $0, bytes: $1.trimmed(while: isSpace)) }.filter { !$0.bytes.isEmpty }
  }
}

extension TextLines {
  /// Messages call the file `subject`.
  init(_ text: [UInt8], subject: String) throws(SecurityError) {
    do { try self.init(text) } catch {
      throw SecurityError("\(subject): \(error), as in UTF-16", hint: "Save it as UTF-8.")
    }
  }
}

private func isSpace(_ byte: UInt8) -> Bool { byte == 0x20 || byte == 0x09 || byte == 0x0D }
