// What editors, shells and the clipboard do to a small piece of text.

extension [UInt8] {
  package var withoutByteOrderMark: ArraySlice<UInt8> { dropFirst(starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0) }

  package var hasUTF16Mark: Bool { starts(with: [0xFF, 0xFE]) || starts(with: [0xFE, 0xFF]) }

  /// Whether this looks like ASCII saved as UTF-16, as Windows PowerShell does with `>`.
  package var isUTF16: Bool {
    let zeros = prefix(4).map { $0 == 0 }
    return hasUTF16Mark || zeros == [false, true, false, true] || zeros == [true, false, true, false]
  }
}

extension Character {
  /// White space, or a byte order mark that came along.
  package var isBlank: Bool { isWhitespace || self == "\u{FEFF}" }
}
