/// Text that is safe to show: what is not UTF-8, or would steer a terminal, appears as an escape such as `\x1b`.
package func printable(_ bytes: some Collection<UInt8>) -> String {
  var text = ""
  var input = bytes.makeIterator()
  var parser = Unicode.UTF8.ForwardParser()
  var rest = bytes[...]
  while true {
    switch parser.parseScalar(from: &input) {
    case .emptyInput:
      return text
    case .error(let length):
      for byte in rest.prefix(length) { text += "\\x" + [byte].hex }
      rest = rest.dropFirst(length)
    case .valid(let encoded):
      text += printable(Unicode.UTF8.decode(encoded))
      rest = rest.dropFirst(encoded.count)
    }
  }
}

private func printable(_ scalar: Unicode.Scalar) -> String {
  switch scalar.value {
  case 0x0A: "\\n"
  case 0..<0x20, 0x7F: "\\x" + [UInt8(scalar.value)].hex
  // C1 controls, line separators, and the marks that reverse the direction of text.
  case 0x80...0x9F, 0x061C, 0x200E, 0x200F, 0x2028...0x202E, 0x2066...0x2069: "\\u{\(String(scalar.value, radix: 16))}"
  default: String(scalar)
  }
}

extension Sequence<UInt8> {
  package var hex: String { map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined() }
}

extension [UInt8] {
  /// Reads pairs of hex digits in either letter case.
  package init?(hex: some StringProtocol) {
    let digits = hex.compactMap { $0.isASCII ? $0.hexDigitValue : nil }
    guard digits.count == hex.count, digits.count.isMultiple(of: 2) else { return nil }
    self = stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
  }
}

extension BidirectionalCollection {
  package func trimmed(while isPadding: (Element) -> Bool) -> SubSequence {
    var rest = drop(while: isPadding)
    while let last = rest.last, isPadding(last) { rest = rest.dropLast() }
    return rest
  }
}

extension StringProtocol {
  package var trimmed: String { String(trimmed(while: \.isWhitespace)) }
}

extension Character {
  /// White space, or a byte order mark that came along from the clipboard.
  package var isBlank: Bool { isWhitespace || self == "\u{FEFF}" }
}
