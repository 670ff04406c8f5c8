import FoundationEssentials
import P2PSystem

/// Shows here what the destination of a `ServerCopy` writes to its standard error.
final class ErrandOutput: Sendable {
  private struct Progress: Decodable {
    let bytes: Int
    let totalBytes: Int?
    let files: Int
    let totalFiles: Int?
    let bytesPerSecond: Double
  }

  /// Comes before each line that is meant for standard output.
  static let resultMark = "p2pcp-result "

  private let console: Console
  private let title: String
  private let host: String

  init(of host: String, _ console: Console, title: String) {
    (self.host, self.console, self.title) = (host, console, title)
  }

  /// It may block.
  @Sendable func show(_ line: [UInt8]) {
    console.waitForRoom()
    guard line.starts(with: Self.resultMark.utf8) else { return console.say(labelled(printable(line)), at: .quiet) }
    let result = line.dropFirst(Self.resultMark.utf8.count)
    if console.style.writesJSON || !isForBar(result) { console.list(printable(result)) }
    guard console.showsProgress, result.starts(with: #"{"event":"progress""#.utf8) else { return }
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    guard let progress = try? decoder.decode(Progress.self, from: Data(result)), progress.bytes >= 0,
      progress.files >= 0, (0...1e15).contains(progress.bytesPerSecond)
    else { return }
    let bar = ProgressBar(
      title: title, bytes: progress.bytes, totalBytes: progress.totalBytes, files: progress.files,
      totalFiles: progress.totalFiles, bytesPerSecond: progress.bytesPerSecond)
    console.screen.show({ bar.row(width: $0, usesColour: Terminal.usesColour) }, for: self)
  }

  func end() { if console.showsProgress { console.screen.show(nil, for: self) } }

  /// Its "here" is not the user's. A hint goes on from the line before.
  private func labelled(_ line: String) -> String {
    let start = line.hasPrefix("p2pcp: ") ? "p2pcp: " : ""
    return line.hasPrefix(" ") ? line : start + host + ": " + line.dropFirst(start.count)
  }

  private func isForBar(_ result: ArraySlice<UInt8>) -> Bool {
    console.showsProgress && result.starts(with: #"{"event":""#.utf8)
  }
}
