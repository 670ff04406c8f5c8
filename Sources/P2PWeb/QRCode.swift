internal import CQREncode

/// A link as a pattern that a phone's camera can read off a terminal.
package struct QRCode {
  private let width: Int
  private let modules: [Bool]

  /// The standard asks for four. Cameras do with two, and the code then fits a terminal of 24 rows.
  private static let margin = 2
  /// The most bytes that any QR code holds.
  private static let capacity = 2953

  /// Nil if libqrencode is not installed, or the text is too long.
  package init?(_ text: String) {
    var library = qrencode_calls()
    guard text.utf8.count <= Self.capacity, qrencode_load(&library), let code = library.encode(text, 0, QR_ECLEVEL_L)
    else { return nil }
    defer { library.free(code) }
    width = Int(code.pointee.width)
    modules = UnsafeBufferPointer(start: code.pointee.data, count: width * width).map { $0 & 1 == 1 }
  }

  package var columns: Int { width + 2 * Self.margin }

  /// Two rows of modules to a line. The ink stands for the light modules, as suits light text on a dark ground.
  package var lines: [String] {
    let span = -Self.margin..<width + Self.margin
    return stride(from: span.lowerBound, to: span.upperBound, by: 2).map { row in
      String(span.map { ["█", "▄", "▀", " "][(isDark(row, $0) ? 1 : 0) + (isDark(row + 1, $0) ? 2 : 0)] })
    }
  }

  private func isDark(_ row: Int, _ column: Int) -> Bool {
    (0..<width).contains(row) && (0..<width).contains(column) && modules[row * width + column]
  }
}
