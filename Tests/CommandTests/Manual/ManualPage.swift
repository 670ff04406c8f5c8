import Foundation
import TestSupport

/// The examples in one page of the manual, in order.
struct ManualPage {
  struct Example {
    /// The name in its prompt, or else alpha.
    var host = "alpha"
    var line: String
    /// What the page shows under it.
    var output: [String] = []
    var isOnTerminal = true

    var exitCode: Int32 { line.firstMatch(of: /# exits with (\d+)/).flatMap { Int32($0.1) } ?? 0 }
  }

  let text: String
  private(set) var examples: [Example] = []
  private(set) var configFiles: [String] = []

  init(_ path: String) throws {
    text = try String(contentsOfFile: Repository.root + "/" + path, encoding: .utf8)
    for block in text.matches(of: /(?s)```(\w+)\n(.*?)```/) {
      let lines = block.2.replacing("\\\n", with: "").replacing("|\n", with: "|").split(separator: "\n").map(
        String.init)
      switch block.1 {
      case "sh": examples += lines.map { Example(line: $0) }
      case "console": for line in lines { add(fromTranscript: line) }
      case "crontab":
        examples += lines.compactMap { $0.wholeMatch(of: /(?:[\d*]+ ){5}(.*)/) }
          .map { Example(line: String($0.1), isOnTerminal: false) }
      case "ini": configFiles.append(String(block.2))
      default: throw TestFailure("\(path) has a block of \(block.1), which nothing checks")
      }
    }
  }

  private mutating func add(fromTranscript line: String) {
    guard let typed = line.wholeMatch(of: /(\w*)\$ +(.*)/) else {
      return examples[examples.count - 1].output.append(line)
    }
    examples.append(Example(host: typed.1.isEmpty ? "alpha" : String(typed.1), line: String(typed.2)))
  }
}
