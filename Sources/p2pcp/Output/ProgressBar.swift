import P2PSystem
import PeerTransfer

/// One row that shows how far a transfer has come.
struct ProgressBar {
  private static let (shortest, longest) = (10, 30)

  var title: String
  var bytes = 0
  var totalBytes: Int?
  var files = 0
  var totalFiles: Int?
  var bytesPerSecond = 0.0

  /// At most `width` columns. The figures that matter least go first, and then the bar.
  func row(width: Int, usesColour: Bool) -> String {
    // Room is kept for each figure at its widest, so that the bar does not jump as they change.
    var figures = self.figures
    let title = title.fitted(to: max(width / 4, width - 84))
    var room: Int { width - title.width - figures.reduce(0) { $0 + 2 + max($1.room, $1.text.count) } }
    while figures.count > 1, room < (fraction == nil ? 0 : Self.shortest + 2) {
      figures.remove(at: figures.indices.min { figures[$0].worth < figures[$1].worth }!)
    }
    let text = figures.map { "  " + $0.text }.joined()
    guard let fraction, room >= Self.shortest + 2 else { return (title + text).fitted(to: width) }
    return title + "  " + Self.bar(fraction, length: min(Self.longest, room - 2), usesColour: usesColour) + text
  }

  /// Nil if there is no telling.
  var secondsLeft: Int? {
    guard let fraction, let totalBytes, case let left = (1 - fraction) * Double(totalBytes) / bytesPerSecond else {
      return nil
    }
    return left < 360_000 ? Int(saturating: left) : nil
  }

  private var fraction: Double? { totalBytes.flatMap { $0 > 0 ? min(1, max(0, Double(bytes) / Double($0))) : nil } }

  private var figures: [(text: String, room: Int, worth: Int)] {
    var figures: [(text: String, room: Int, worth: Int)] = []
    if let fraction, let totalBytes {
      figures.append(("\(Int(fraction * 100))%", 3, 5))
      figures.append((Format.size(bytes, of: totalBytes), totalBytes.asSize.count + 5, 2))
    } else {
      figures.append((bytes.asSize, 0, 5))
    }
    if let totalFiles, totalFiles > 1 {
      let total = Format.count(totalFiles)
      figures.append(("\(Format.count(files))/\(total) files", 2 * total.count + 7, 1))
    } else if files > 1 {
      figures.append((Format.count(files, "file"), 0, 1))
    }
    figures.append((Format.rate(bytesPerSecond), 10, 3))
    if fraction != nil { figures.append(((secondsLeft.map(Format.clock) ?? "-:--") + " left", 9, 4)) }
    return figures
  }

  private static func bar(_ fraction: Double, length: Int, usesColour: Bool) -> String {
    let halves = Int(fraction * Double(2 * length))
    let done = String(repeating: "━", count: halves / 2) + (halves % 2 == 1 ? "╸" : "")
    let rest = String(repeating: "─", count: length - done.count)
    return usesColour ? "\u{1b}[32m\(done)\u{1b}[0;2m\(rest)\u{1b}[0m" : done + rest
  }
}

extension ProgressBar {
  /// Counts on from the parts of the transfer that have `ended`.
  init(_ progress: TransferProgress?, after ended: TransferSummary, title: String = "") {
    func sum(_ first: Int, _ second: Int) -> Int { Int(clamping: Int128(first) + Int128(second)) }
    self.init(
      title: title, bytes: sum(ended.bytes, progress?.bytes ?? 0),
      totalBytes: progress?.totalBytes.map { sum(ended.bytes, $0) },
      files: sum(ended.files, progress?.files ?? 0), totalFiles: progress?.totalFiles.map { sum(ended.files, $0) },
      bytesPerSecond: progress?.bytesPerSecond ?? 0)
  }
}
