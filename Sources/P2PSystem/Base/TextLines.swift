/// The lines of a text file, whichever editor saved it: without a byte-order mark, and without their LF or CRLF.
///
/// They are made one at a time, since an array of them would take many times the room of the text.
package struct TextLines: Sequence, IteratorProtocol {
  /// No text has a NUL in it, and UTF-16 has many.
  package struct HoldsNUL: Error, CustomStringConvertible {
    package static let hint = "If it is in UTF-16, save it as UTF-8."
    let line: Int
    package var description: String { "line \(line) holds a NUL byte" }
  }

  private var rest: ArraySlice<UInt8>
  private var number = 1

  package init(_ text: [UInt8]) throws(HoldsNUL) {
    if let nul = text.firstIndex(of: 0) { throw HoldsNUL(line: text[..<nul].count { $0 == .newline } + 1) }
    rest = text[...].withoutByteOrderMark
  }

  package mutating func next() -> (number: Int, text: ArraySlice<UInt8>)? {
    guard !rest.isEmpty else { return nil }
    let line = rest[..<(rest.firstIndex(of: .newline) ?? rest.endIndex)]
    rest = rest.dropFirst(line.count + 1)
    return (number.takeNext(), line.last == .carriageReturn ? line.dropLast() : line)
  }
}

extension ArraySlice<UInt8> {
  package var withoutByteOrderMark: ArraySlice<UInt8> { dropFirst(starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0) }
}

extension UInt8 {
  package static var carriageReturn: UInt8 { UInt8(ascii: "\r") }

  package var isBlank: Bool { self == UInt8(ascii: " ") || self == UInt8(ascii: "\t") }
}
