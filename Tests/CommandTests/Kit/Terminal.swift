import TestSupport

extension Command {
  /// On a pseudo-terminal: what is written to the child is typed, and its `output` is the screen.
  func onTerminal(columns: Int = 100) -> Command {
    let words = arguments.map { "'" + $0.word.description.replacing("'", with: #"'\''"#) + "'" }
    let line = "stty cols \(columns) rows 24; exec " + words.joined(separator: " ")
    return with {
      $0.arguments = ["script", "--quiet", "--return", "--flush", "--command", line, "/dev/null"]
      $0.input = .pipe
      $0.environment["TERM"] = "xterm"
    }
  }
}

extension Child {
  /// Waits for the screen to match, and returns what the pattern has captured.
  @discardableResult
  func waitForScreen<Found>(_ pattern: Regex<Found>) async throws -> Found {
    try await eventually("a match on the screen: \(output.suffix(2000))") { output.firstMatch(of: pattern)?.output }
  }

  /// Types a line once the question is on the screen.
  func answer(_ question: String, with line: String) async throws {
    try await waitUntil("\"\(question)\" on the screen: \(output.suffix(2000))") { output.contains(question) }
    try await write(line + "\n")
  }
}
