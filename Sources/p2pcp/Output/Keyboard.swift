import P2PSystem

/// Questions to the person at the terminal, one at a time.
final class Keyboard: Sendable {
  private let input: Descriptor
  private let screen: Screen
  private let isTaken = Locked(false)
  private let changes = ChangeSignal()

  /// Nil without a terminal.
  init?(_ console: Console) {
    guard Terminal.isPresent, let input = Terminal.openInput() else { return nil }
    (self.input, screen) = (input, console.screen)
  }

  /// Runs a dialogue once every earlier one has ended.
  func inTurn<Value>(_ dialogue: () async throws -> Value) async throws -> Value {
    try await changes.next { isTaken.withLock { $0.turnOn() } ? () : nil }
    defer {
      isTaken.value = false
      changes.notify()
    }
    return try await dialogue()
  }

  /// Forgets what was typed before a question was seen.
  func discardTypeAhead() { Terminal.discard(input) }

  /// The answer without its surrounding spaces, or nil at the end of input.
  func ask(_ question: String) async throws -> String? {
    var answer: String?
    screen.pose(question)
    defer { screen.withdrawQuestion(wasAnswered: answer != nil) }
    let cancelled = try Wakeup()
    // The thread of a withdrawn question must not stay to take the answer to the next.
    defer { cancelled.signal() }
    answer = try await offload("keyboard") { [input] in
      input.readLine(limit: .max, unless: cancelled).map { String(decoding: $0, as: UTF8.self).trimmed }
    }
    return answer
  }
}
