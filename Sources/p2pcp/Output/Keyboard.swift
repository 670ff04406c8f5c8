import Glibc
import P2PSystem

/// Questions to the person at the terminal, one at a time.
final class Keyboard: Sendable {
  private let input: Descriptor
  private let screen: Screen
  private let isTaken = Locked(false)
  private let changes = ChangeSignal()

  /// Nil without a terminal. Standard input may be the payload, and then the answer comes from `/dev/tty`.
  init?(_ console: Console) {
    guard Terminal.isPresent else { return nil }
    let number =
      isatty(STDIN_FILENO) == 1 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open("/dev/tty", O_RDONLY | O_CLOEXEC)
    guard number != -1 else { return nil }
    input = Descriptor(owning: number)
    screen = console.screen
  }

  /// Runs a dialogue once every earlier one has ended.
  func inTurn<Value>(_ dialogue: () async throws -> Value) async throws -> Value {
    try await changes.next {
      isTaken.withLock { isTaken in
        defer { isTaken = true }
        return isTaken ? nil : ()
      }
    }
    defer {
      isTaken.value = false
      changes.notify()
    }
    return try await dialogue()
  }

  /// Forgets what was typed before a question was seen.
  func discardTypeAhead() { tcflush(input.number, TCIFLUSH) }

  /// The answer without its surrounding spaces, or nil at the end of input.
  func ask(_ question: String) async throws -> String? {
    var answer: String?
    screen.pose(question)
    defer { screen.withdrawQuestion(wasAnswered: answer != nil) }
    let cancelled = try Wakeup()
    // The thread of a withdrawn question must not stay to take the answer to the next.
    defer { cancelled.signal() }
    answer = try await offload("keyboard") { [input] in
      var line: [UInt8] = []
      var byte: UInt8 = 0
      while Descriptor.wait(for: [(cancelled.descriptor, .readable), (input, .readable)]) == 1,
        (try? withUnsafeMutableBytes(of: &byte) { try input.read(into: $0) }) == 1
      {
        if byte == .newline { return String(decoding: line, as: UTF8.self).trimmed }
        line.append(byte)
      }
      return nil
    }
    return answer
  }
}
