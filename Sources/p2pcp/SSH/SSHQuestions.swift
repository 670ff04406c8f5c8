import P2PSystem

/// Brings the questions of one ssh to the user, in turn with those of other peers and under the name of its host.
///
/// ssh asks at `/dev/tty`, where several would take each other's answers. So each gets a terminal of its own. Unlike
/// `SSH_ASKPASS`, that also serves old versions, proxy commands and other programs in ssh's place.
struct SSHQuestions: Sendable {
  /// A question is written at once, so a program that has been silent for this long has finished it.
  private static let pause = Duration.milliseconds(100)
  private static let longestText = 16 << 10
  private static let endOfInput: UInt8 = 4

  let terminal: PseudoTerminal
  private let host: String
  private let keyboard: Keyboard
  private let console: Console

  init(from host: String, keyboard: Keyboard, console: Console) throws {
    (terminal, self.host, self.keyboard, self.console) = (try PseudoTerminal(), host, keyboard, console)
  }

  /// Runs until the task is cancelled.
  func relay() async throws {
    let master = terminal.master
    var awaitsEcho = false
    while let text = try await offload("ssh terminal", { Self.nextText(from: master) }) {
      var lines = text.filter { $0 != UInt8(ascii: "\r") }.split(separator: .newline, omittingEmptySubsequences: false)
      if exchange(&awaitsEcho, with: false) { lines.removeFirst() }
      let shown = lines.filter { !$0.isEmpty }.map { "ssh \(host): \(printable($0))" }
      let isSecret = !Terminal.echoes(master)
      guard !shown.isEmpty, isSecret || lines.last?.isEmpty == false else {
        for line in shown { console.say(line, at: .quiet) }
        continue
      }
      let answer = try await keyboard.inTurn {
        try await keyboard.askVerbatim(shown.joined(separator: "\n"), isSecret: isSecret || !Terminal.echoes(master))
      }
      awaitsEcho = answer != nil && Terminal.echoes(master)
      try await offload("ssh terminal") { try master.write(answer.map { $0 + [.newline] } ?? [Self.endOfInput]) }
    }
  }

  /// All that is written up to the next pause. Nil once the terminal is closed.
  private static func nextText(from master: Descriptor) -> [UInt8]? {
    let buffer = Buffer(size: longestText)
    var count = 0
    repeat {
      guard let more = try? master.read(into: buffer.bytes.part(from: count)), more > 0 else { break }
      count += more
    } while count < longestText && Descriptor.wait(for: [(master, .readable)], until: .now + pause) != nil
    return count == 0 ? nil : Array(buffer.prefix(count))
  }
}
