/// Sizes as people read them. Any of them may come from a peer, so none can trap.
extension Int {
  private static let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]

  /// `512 B`, `2.1 GiB`, `113 MiB`.
  package var asSize: String { inUnit(of: self) + " " + Self.units[power] }

  /// The number alone, in the unit that `other.asSize` has.
  package func inUnit(of other: Int) -> String {
    let number = Double(self) / Double(1 << (10 * other.power))
    return other.power > 0 && number < 99.95 ? number.withTenths : String(Int(saturating: number))
  }

  /// Rounded, and at least 0.
  package init(saturating number: Double) { self = number > 0 ? Int(exactly: number.rounded()) ?? .max : 0 }

  private var power: Int { (1..<Self.units.count).last { self >> (10 * $0 - 10) >= 1000 } ?? 0 }
}

extension Double {
  package var withTenths: String {
    let tenths = Int(saturating: self * 10)
    return "\(tenths / 10).\(tenths % 10)"
  }
}
