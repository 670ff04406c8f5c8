import P2PSystem

/// Questions to the person at the terminal, one at a time.
final class Keyboard: Sendable {
  private let input: Descriptor
  private let screen: Screen
  /// A process has one terminal, however many ask on it.
  private static let isTaken = Locked(false)
  private static let changes = ChangeSignal()
  /// A secret was asked for and the question withdrawn, so the person may still be typing it.
  private static let isSecretUnfinished = Locked(false)

  /// Nil without a terminal.
  init?(_ console: Console) {
    guard Terminal.isPresent, let input = Terminal.openInput() else { return nil }
    (self.input, screen) = (input, console.screen)
  }

  /// For questions that ssh itself would ask, which it does also while standard error is redirected.
  static func atControllingTerminal() -> Keyboard? {
    Terminal.openControlling().map { Keyboard(input: $0, screen: Screen(OutputWriter($0, patience: .forever))) }
  }

  private init(input: Descriptor, screen: Screen) { (self.input, self.screen) = (input, screen) }

  /// Runs a dialogue once every earlier one has ended.
  func inTurn<Value>(_ dialogue: () async throws -> Value) async throws -> Value {
    try await Self.changes.next { Self.isTaken.withLock { $0.turnOn() } ? () : nil }
    defer {
      Self.isTaken.value = false
      Self.changes.notify()
    }
    if Self.isSecretUnfinished.value {
      _ = try await askVerbatim("That login has ended. Press Return for the next question. ", isSecret: true)
    }
    return try await dialogue()
  }

  /// Forgets what was typed before a question was seen.
  func discardTypeAhead() { Terminal.discard(input) }

  /// The answer without its surrounding spaces, or nil at the end of input.
  func ask(_ question: String) async throws -> String? {
    try await readLine(after: question).map { String(decoding: $0, as: UTF8.self).trimmed }
  }

  /// The answer exactly as it was typed, and only once the question was there. Nil at the end of input.
  func askVerbatim(_ question: String, isSecret: Bool) async throws -> [UInt8]? {
    let showTyping = isSecret ? try Terminal.hideTyping(at: input) : {}
    defer { showTyping() }
    discardTypeAhead()
    Self.isSecretUnfinished.value = isSecret
    let answer = try await readLine(after: question)
    Self.isSecretUnfinished.value = false
    return answer
  }

  private func readLine(after question: String) async throws -> [UInt8]? {
    var answer: [UInt8]?
    screen.pose(question)
    defer { screen.withdrawQuestion(wasAnswered: answer != nil) }
    let cancelled = try Wakeup()
    // The thread of a withdrawn question must not stay to take the answer to the next.
    defer { cancelled.signal() }
    answer = try await offload("keyboard") { [input] in input.readLine(limit: .max, unless: cancelled) }
    return answer
  }
}

extension String {
  var isYes: Bool { ["y", "yes"].contains(lowercased()) }
}
