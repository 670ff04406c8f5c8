import P2PSystem
import PeerTransfer

/// Numbers and names as people read them. Any of them may come from a peer, so none can trap.
enum Format {
  /// `1,204`.
  static func count(_ number: Int) -> String {
    guard number >= 1000 else { return String(number) }
    return count(number / 1000) + "," + String(1000 + number % 1000).dropFirst()
  }

  /// `1 file`, `1,204 files`.
  static func count(_ number: Int, _ noun: String) -> String { count(number) + " " + (number == 1 ? noun : noun + "s") }

  /// `1.3/2.1 GiB`.
  static func size(_ bytes: Int, of total: Int) -> String { bytes.inUnit(of: total) + "/" + total.asSize }

  static func rate(_ bytesPerSecond: Double) -> String { Int(saturating: bytesPerSecond).asSize + "/s" }

  /// `0.04 s`, `19 s`, `2 min 5 s`, `3 h 20 min`.
  static func duration(_ duration: Duration) -> String {
    let time = duration / .seconds(1)
    let seconds = Int(saturating: time)
    return switch time {
    case ..<0.995: "0." + String(100 + max(1, Int(saturating: time * 100))).dropFirst() + " s"
    case ..<9.95: time.withTenths + " s"
    case ..<119.5: "\(seconds) s"
    case ..<3599.5: "\(seconds / 60) min \(seconds % 60) s"
    default: "\(seconds / 3600) h \(seconds / 60 % 60) min"
    }
  }

  /// `0:07`, `1:02:03`.
  static func clock(seconds: Int) -> String {
    func pair(_ number: Int) -> Substring { String(100 + number % 60).dropFirst() }
    return (seconds < 3600 ? "\(seconds / 60)" : "\(seconds / 3600):\(pair(seconds / 60))") + ":\(pair(seconds))"
  }

  static func quoted(_ name: String) -> String { "\"\(printable(name.utf8))\"" }

  /// `a, b, c and 12 more`, from the first few of `total` names.
  static func title(_ names: [RawPath], of total: Int) -> String {
    let shown = names.prefix(3).map(\.description)
    guard !shown.isEmpty else { return "files" }
    return shown.joined(separator: ", ") + (total > shown.count ? " and \(count(total - shown.count)) more" : "")
  }
}
