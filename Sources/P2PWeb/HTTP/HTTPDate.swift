import P2PSystem

/// A time in a header, to the second (RFC 9110, 5.6.7).
struct HTTPDate {
  private let time: Timestamp

  private static let formats =
    ["GMT", "UTC", "+0000"].map { "%a, %d %b %Y %T " + $0 } + ["%a, %d-%b-%y %T GMT", "%a %b %d %T %Y"]

  static func text(of time: Timestamp) -> String { time.formatted("%a, %d %b %4Y %H:%M:%S GMT") }

  init?(_ text: String) {
    guard let time = Self.formats.compactMap({ Timestamp(BytePath(text), format: $0) }).first else { return nil }
    self.time = time
  }

  func isBefore(_ other: Timestamp) -> Bool { time.seconds < other.seconds }
}
