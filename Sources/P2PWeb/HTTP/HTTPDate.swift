import P2PSystem

/// A time in a header, to the second (RFC 9110, 5.6.7).
struct HTTPDate {
  /// From the year down to the second.
  private let fields: [Int]

  private static let months = "jan feb mar apr may jun jul aug sep oct nov dec".split(separator: " ")

  static func text(of time: Timestamp) -> String { time.formatted("%a, %d %b %4Y %H:%M:%S GMT") }

  /// Takes "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT" and "Sun Nov  6 08:49:37 1994".
  init?(_ text: String) {
    var words = text.lowercased().split { " :-".contains($0) }
    if words.count == 7 { words = [0, 2, 1, 6, 3, 4, 5].map { words[$0] } + ["gmt"] }
    guard words.count == 8, ["gmt", "utc", "+0000"].contains(words[7]), let month = Self.months.firstIndex(of: words[2])
    else { return nil }
    let numbers = [3, 1, 4, 5, 6].compactMap { Int(words[$0]) }
    guard numbers.count == 5 else { return nil }
    let century = words[3].count > 2 ? 0 : numbers[0] < 70 ? 2000 : 1900
    fields = [century + numbers[0], month] + numbers[1...]
  }

  func isBefore(_ time: Timestamp) -> Bool {
    HTTPDate(Self.text(of: time)).map { fields.lexicographicallyPrecedes($0.fields) } == true
  }
}
