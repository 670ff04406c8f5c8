import P2PSystem

/// Numbers with units, as people type them. As in coreutils, `K` and `KiB` are 1024 bytes and `KB` is 1000.
enum Quantity {
  /// `64K`, `1m`, `1MiB`, `1.5 GB`.
  static func size(_ text: String) -> Int? {
    guard let (number, unit) = split(text), let factor = bytes(in: unit.lowercased()) else { return nil }
    return Int(exactly: (number * factor).rounded())
  }

  /// Bytes a second, from a size (`10M`, `1.5MiB/s`) or from bits (`100Mbit`, `1Gbps`).
  static func rate(_ text: String) -> Int? {
    guard var (number, unit) = split(text) else { return nil }
    if unit.lowercased().hasSuffix("/s") { unit.removeLast(2) }
    if unit.hasSuffix("Bps") { unit.removeLast(2) }
    // `Mb` is megabits to some and megabytes to others, and a guess would be wrong by a factor of eight.
    if ["Kb", "Mb", "Gb"].contains(unit) { return nil }
    unit = unit.lowercased()
    if let bits = ["bit", "bits", "bps"].first(where: unit.hasSuffix) {
      unit = unit.dropLast(bits.count) + "b"
      number /= 8
    }
    return bytes(in: unit).flatMap { Int(exactly: (number * $0).rounded()) }.flatMap { $0 > 0 ? $0 : nil }
  }

  /// `90`, `0.5`, `90s`, `10m`, `2h`, `30d`, `2w`; at most thirty years, which any clock can add.
  static func duration(_ text: String) -> Duration? {
    let units: [String: Double] = ["": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800]
    guard let (number, unit) = split(text), let factor = units[unit.lowercased()] else { return nil }
    return number * factor <= 1e9 ? .seconds(number * factor) : nil
  }

  private static func split(_ text: String) -> (number: Double, unit: String)? {
    let text = text.trimmed
    let digits = text.prefix { $0 == "." || ("0"..."9").contains($0) }
    guard let number = Double(digits), number.isFinite else { return nil }
    return (number, String(text.dropFirst(digits.count)).trimmed)
  }

  private static func bytes(in unit: String) -> Double? {
    guard let prefix = unit.first, unit != "b" else { return 1 }
    guard let power = Array("kmgtpe").firstIndex(of: prefix),
      let base = ["": 1024.0, "i": 1024, "ib": 1024, "b": 1000][String(unit.dropFirst())]
    else { return nil }
    return (0...power).reduce(1) { product, _ in product * base }
  }
}
