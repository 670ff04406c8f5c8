import P2PSystem
import PeerTransfer

/// A file of paths, patterns or peers, read the same whichever editor saved it.
struct ListFile {
  /// Far above any real list; it stops a disk image or `/dev/zero`, given by mistake, from filling the memory.
  private static let largest = 1 << 30
  private static let dotSlash = Array("./".utf8)

  private let name: String
  private let contents: [UInt8]

  static let loneMarkHint = "To rsync it clears the list. Leave out the patterns before it instead."

  init(name: String, contents: [UInt8]) { (self.name, self.contents) = (name, contents) }

  /// `-` is standard input. It blocks.
  init(reading path: BytePath, allowsNUL: Bool) throws {
    let name = path == "-" ? "standard input" : path.description
    do {
      try self.init(name: name, contents: Self.read(path, allowsNUL: allowsNUL))
    } catch let error as SystemError {
      throw Failure(.source, "cannot read the list in \(name): \(error)")
    }
  }

  func paths(separatedByNUL: Bool) throws(Failure) -> AnySequence<BytePath> {
    let lines =
      separatedByNUL
      ? AnySequence(pieces) : AnySequence(try lines(nulHint: " If they separate the paths, add -0.").lazy.map(\.text))
    return AnySequence(
      lines.lazy.filter { !$0.isEmpty }.map { line -> BytePath in
        var path = line
        while path.starts(with: Self.dotSlash) { path = path.dropFirst(2).drop { $0 == .slash } }
        return path.isEmpty ? "." : BytePath(path)
      })
  }

  /// A pattern that could be meant in two ways is refused, since the wrong guess would send what is secret.
  func patterns() throws(Failure) -> AnySequence<ArraySlice<UInt8>> {
    let lines = try lines()
    for (number, text) in lines {
      let pattern = text.trimmed(while: \.isBlank)
      guard pattern != [UInt8(ascii: "!")] else {
        throw .usage("\(name), line \(number): a lone ! is not supported", hint: Self.loneMarkHint)
      }
      guard let start = pattern.commentStart, start > pattern.startIndex, pattern.first != UInt8(ascii: ";"),
        start > pattern.startIndex + 2 || !"+-".utf8.contains(pattern[pattern.startIndex])
      else { continue }
      throw .usage(
        "\(name), line \(number): the # in \"\(printable(pattern.prefix(200)))\" may start a comment, or be part of a name",
        hint: "Put a comment on a line of its own. In a name, write [#].")
    }
    return AnySequence(lines.lazy.map(\.text))
  }

  func peers() throws(Failure) -> AnySequence<BytePath> {
    let peers = try lines().lazy.map { _, text in
      BytePath(text[..<(text.commentStart ?? text.endIndex)].trimmed(while: \.isBlank))
    }
    return AnySequence(peers.filter { !$0.isEmpty })
  }

  /// Those that are not blank.
  private func lines(nulHint: String = "") throws(Failure) -> some Sequence<TextLines.Element> {
    let lines: TextLines
    do { lines = try TextLines(contents) } catch {
      throw .usage("\(name): \(error)", hint: TextLines.HoldsNUL.hint + nulHint)
    }
    // A file with such line ends would be one line, which matches nothing.
    if let line = lines.first(where: { $0.text.contains(.carriageReturn) }) {
      throw .usage(
        "\(name): line \(line.number) holds a carriage return", hint: "Save it with LF or CRLF at the end of each line."
      )
    }
    return lines.lazy.filter { !$0.text.allSatisfy(\.isBlank) }
  }

  /// What lies between NULs, one at a time: an array of them would take many times the room of the list.
  private var pieces: some Sequence<ArraySlice<UInt8>> {
    sequence(state: contents[...].withoutByteOrderMark) { (rest: inout ArraySlice<UInt8>) -> ArraySlice<UInt8>? in
      guard !rest.isEmpty else { return nil }
      let piece = rest[..<(rest.firstIndex(of: 0) ?? rest.endIndex)]
      rest = rest.dropFirst(piece.count + 1)
      return piece
    }
  }

  private static func read(_ path: BytePath, allowsNUL: Bool) throws -> [UInt8] {
    let file = path == "-" ? Descriptor.standardInput : try Descriptor(reading: path)
    let size = try? LinuxHandle.workingFolder.status(of: path == "-" ? "/dev/stdin" : path, following: true)?.size
    guard size ?? 0 <= largest else { throw SystemError.fileTooLarge }
    let buffer = Buffer(size: 1 << 16)
    var contents: [UInt8] = []
    contents.reserveCapacity(Int(size ?? 0))
    Descriptor.wait(for: [(file, .readable)])
    while case let count = try file.read(into: buffer.bytes), count > 0 {
      guard contents.count + count <= largest else { throw SystemError.fileTooLarge }
      contents += buffer.prefix(count)
      // The list will be refused, whatever follows.
      if !allowsNUL, buffer.prefix(count).contains(0) { break }
    }
    return contents
  }
}

extension ArraySlice<UInt8> {
  /// A `#` at the start of a line or behind a blank. Elsewhere it may be part of a name.
  var commentStart: Int? {
    indices.first { self[$0] == UInt8(ascii: "#") && ($0 == startIndex || self[$0 - 1].isBlank) }
  }
}
