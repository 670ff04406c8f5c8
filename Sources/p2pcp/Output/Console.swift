import P2PSystem
import PeerTransfer

/// Decides where each kind of output goes: listings and JSON to standard output, all else to standard error.
final class Console: Sendable {
  enum Level: Comparable { case quiet, normal, verbose }

  struct Style {
    var writesJSON = false
    /// Standard output is taken, so JSON goes to standard error, and has it to itself.
    var outputIsPayload = false
    var level = Level.normal
    /// Standard output is a tunnel, so listings and JSON go to standard error, each line behind this.
    var resultMark = ""
    /// A listener that stays serves others, and drops lines rather than wait for a reader who has stopped.
    var waitsForReaders = true
  }

  let style: Style
  let screen: Screen
  /// Nil where it is the screen's own writer, or is not ours to write to.
  private let output: OutputWriter?
  /// Whether a listing or JSON has been written: what the command was asked for, unlike the lines for people.
  private let hasResults = Locked(false)

  init(_ style: Style) {
    self.style = style
    let patience: Duration = style.waitsForReaders ? .forever : .seconds(2)
    screen = Screen(OutputWriter(.standardError, patience: patience))
    let isTaken = style.outputIsPayload || !style.resultMark.isEmpty
    output = isTaken || Terminal.outputsAreJoined ? nil : OutputWriter(.standardOutput, patience: patience)
  }

  private var speaks: Bool { !(style.writesJSON && style.outputIsPayload) }
  var showsProgress: Bool { speaks && style.level > .quiet && Terminal.canRedraw }
  var isBackedUp: Bool { (output ?? screen.writer).isFull }
  var outputFailure: SystemError? { (output ?? screen.writer).failure }

  /// A line for people, shown from `level` up.
  func say(_ line: String, at level: Level = .normal) {
    if speaks, level <= style.level {
      screen.print(Terminal.canRedraw ? line.wrapped(to: Terminal.size.columns) : line)
    }
  }

  func emit(_ event: @autoclosure () -> Event) {
    if style.writesJSON { list(event().line) }
  }

  @discardableResult
  func report(_ failure: Failure, peer: String? = nil, origin: Event.Origin? = nil) -> ExitCode {
    // With several transfers at once, a message must show whose it is.
    let name =
      peer.map { printable($0.utf8) }.flatMap {
        failure.message.contains($0) ? nil : $0 + ($0.hasSuffix(":") ? " " : ": ")
      } ?? ""
    say("p2pcp: " + name + failure.message + (failure.hint.map { "\n       " + $0 } ?? ""), at: .quiet)
    var event = Event("error", peer: peer, ["code": failure.code, "message": failure.message, "hint": failure.hint])
    event.add(origin)
    emit(event)
    return failure.exitCode
  }

  /// Comes before each line of a kind that has no bound. It may block, so it is not for a task to call.
  @Sendable func waitForRoom() {
    output?.waitForRoom()
    screen.writer.waitForRoom()
  }

  /// Writes what is left. Results that could not be written are a failure, unless their reader just had enough.
  func close(after code: ExitCode) -> ExitCode {
    var code = code
    let patience: Duration = Interruption.exitCode == nil ? .forever : .milliseconds(400)
    output?.drain(patience: patience)
    if output?.isIncomplete == true { say("p2pcp: some output was dropped: nobody read it in time", at: .quiet) }
    screen.writer.drain(patience: patience)
    if hasResults.value, (output ?? screen.writer).isIncomplete, code != Interruption.exitCode { code = .failed }
    // Whoever closes standard output wants no events.
    let harmless: [SystemError] = style.writesJSON ? [.brokenPipe, .badDescriptor] : [.brokenPipe]
    if code == .success, hasResults.value, let error = outputFailure, !harmless.contains(error) {
      code = report(Failure(.destination, "cannot write to standard output: \(error)"))
      screen.writer.drain(patience: patience)
    }
    return code
  }

  /// A line of what the command was asked for.
  func list(_ line: String) {
    hasResults.value = true
    if let dropped = (output ?? screen.writer).takeDroppedCount() {
      report(
        Failure(exitCode: .failed, code: "log_dropped", message: "\(dropped) lines were dropped: nobody read them"))
    }
    if let output { output.write(line + "\n") } else { screen.print(style.resultMark + line) }
  }
}
