import Glibc

/// A path as the kernel sees it. `String` would merge two spellings of `é` and repair Latin-1.
package struct BytePath: Hashable, Sendable, ExpressibleByStringLiteral, CustomStringConvertible {
  /// Ends in a NUL, so that a system call needs no copy.
  private let terminated: [UInt8]

  @specialized(where Bytes == UnsafeRawBufferPointer)
  package init<Bytes: Collection<UInt8>>(_ bytes: Bytes) {
    let count = bytes.count
    terminated = Array(unsafeUninitializedCapacity: count + 1) { room, filled in
      room[room.initialize(fromContentsOf: bytes)] = 0
      filled = count + 1
    }
  }

  package init(_ text: String) { self.init(text.utf8) }
  package init(stringLiteral text: String) { self.init(text.utf8) }
  package init(_ names: [Name]) { self.init(Array(names.map(\.bytes).joined(separator: [.slash]))) }

  package var bytes: ArraySlice<UInt8> { terminated.dropLast() }
  package var length: Int { terminated.count - 1 }
  package var isEmpty: Bool { length == 0 }
  package var isAbsolute: Bool { terminated[0] == .slash }
  package var description: String { printable(bytes) }

  /// The parts between slashes, without the empty ones and `.`.
  package var components: [BytePath] { bytes.split(separator: .slash).map { BytePath($0) }.filter { $0 != "." } }

  /// The folders that lead to it from `/` or `.`, and then itself.
  package var way: [BytePath] {
    components.reduce(into: [isAbsolute ? "/" : "."]) { $0.append($0[$0.count - 1].appending($1)) }
  }

  /// The components as names, or nil if the path is absolute or could lead out of the folder it is relative to.
  package var names: [Name]? {
    let parts = components
    let names = parts.compactMap { Name($0) }
    return isAbsolute || names.count < parts.count ? nil : names
  }

  /// The folder that holds the last component.
  package var folder: BytePath { bytes.lastIndex(of: .slash).map { BytePath(bytes[...$0]) } ?? "." }

  package func appending(_ tail: BytePath) -> BytePath {
    isEmpty ? tail : BytePath(bytes + (bytes.last == .slash ? [] : [.slash]) + tail.bytes)
  }

  package func precedes(_ other: BytePath) -> Bool { withCString { own in other.withCString { strcmp(own, $0) < 0 } } }

  /// The kernel would take a path with a NUL in it for its first part. The empty path, which names nothing, stands in.
  package func withCString<Result>(_ body: (UnsafePointer<CChar>) -> Result) -> Result {
    terminated.withUnsafeBytes { bytes in
      let start = bytes.baseAddress!.assumingMemoryBound(to: CChar.self)
      return body(strlen(start) == bytes.count - 1 ? start : start + (bytes.count - 1))
    }
  }
}

/// One component of a path that cannot lead out of its folder.
package struct Name: Hashable, Sendable, CustomStringConvertible {
  package static let longest = 255

  package let path: BytePath

  package init?(_ path: BytePath) {
    let (plain, dots) = path.withCString { (Int(strcspn($0, "/")), Int(strspn($0, "."))) }
    guard (1...Self.longest).contains(path.length), plain == path.length, path.length > 2 || dots < path.length
    else { return nil }
    self.path = path
  }

  /// For a name that this program spells itself.
  package init(known text: String) { self.init(BytePath(text))! }

  package var bytes: ArraySlice<UInt8> { path.bytes }
  package var description: String { path.description }
}

extension UInt8 {
  package static var slash: UInt8 { UInt8(ascii: "/") }
  package static var newline: UInt8 { UInt8(ascii: "\n") }
  package static var dot: UInt8 { UInt8(ascii: ".") }
  package static var dash: UInt8 { UInt8(ascii: "-") }
}
