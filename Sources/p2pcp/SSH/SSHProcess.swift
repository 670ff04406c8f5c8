import P2PSystem
import P2PWire
import PeerTransfer

/// A running ssh with the far end behind it, and what it writes to standard error.
final class SSHProcess: Sendable {
  let child: ConnectedProcess
  let host: String
  /// Nil if a `StartScript` chooses it.
  let program: BytePath?
  private let console: Console
  /// Lines of standard error wait a moment before they are shown: if ssh then ends, they are the cause.
  private let recentErrors = Locked<[String]>([])
  /// On a slow path, the end can come after its cause has been shown.
  private let lastShown = Locked<(lines: [String], time: Instant)>(([], .longAgo))
  private let errorsEnded = Promise<Void>()
  private let errorReader = Locked<(@Sendable ([UInt8]) -> Void)?>(nil)
  /// Kept for as long as ssh runs, which would end if its terminal closed.
  private let questions: SSHQuestions?
  private let asking: Task<Void, any Error>?

  /// Without a `sharedKeyboard`, ssh has the user's terminal to itself.
  init(_ words: [BytePath], host: String, program: BytePath?, console: Console, sharedKeyboard: Keyboard?) throws {
    do {
      questions = try sharedKeyboard.map { try SSHQuestions(from: host, keyboard: $0, console: console) }
      child = try ConnectedProcess(words, terminal: questions?.terminal)
    } catch {
      throw Failure(
        .configuration, "cannot run \(words[0]): \(error)", hint: "Install an ssh client, or name one with --ssh.")
    }
    (self.host, self.program, self.console) = (host, program, console)
    asking = questions.map { questions in Task { try await questions.relay() } }
    try spawn("ssh errors") { self.collectErrors() }
  }

  deinit { asking?.cancel() }

  /// From now on, each line of standard error goes there.
  func divertErrors(to reader: @escaping @Sendable ([UInt8]) -> Void) { errorReader.value = reader }

  /// Returns the exit code, once all of the diverted lines have been read.
  func ending() async throws -> Int32 {
    let status = try await child.process.status.value
    // A shared connection's master may keep standard error open for good.
    while try await within(.milliseconds(200), { [errorsEnded] in try await errorsEnded.value }) == nil,
      errorReader.value != nil, Descriptor.wait(for: [(child.errors, .readable)], until: .now) != nil
    {}
    return status
  }

  /// Waits for ssh to end, which it should not do while the transfer runs.
  func loss() async throws -> Failure {
    let (_, words) = try await lastWords()
    return Failure(.lost, "the ssh connection to \(host) has ended\(words)", hint: Hint.forCommand(Hint.resume))
  }

  /// Gives the receiver a moment to end, so that it is gone when the command returns.
  func stop() async {
    // A question that is still open has hidden the typing, which must show again before the command ends.
    asking?.cancel()
    _ = await asking?.result
    child.input.closeForWriting()
    if (try? await within(.seconds(1), { try await self.lastWords().status })) == 0 { showErrors() }
    child.process.terminate()
  }

  func lastWords() async throws -> (status: Int32, words: String) {
    let status = try await ending()
    let (recent, shown) = (recentErrors.value, lastShown.value)
    let lines = recent.isEmpty && Instant.now < shown.time + .seconds(10) ? shown.lines : recent
    return (status, lines.isEmpty ? "" : ": " + lines.suffix(3).joined(separator: " ").replacing(/\s{2,}/, with: ". "))
  }

  private func collectErrors() {
    while true {
      let deadline = recentErrors.value.isEmpty ? Instant.never : .now + .milliseconds(500)
      if Descriptor.wait(for: [(child.errors, .readable)], until: deadline) == nil {
        showErrors()
      } else if let line = child.errors.readLine(limit: errorReader.value == nil ? 1000 : 1 << 20) {
        if let reader = errorReader.value {
          reader(line)
          continue
        }
        if recentErrors.value.count >= 100 { showErrors() }
        if !line.isEmpty { recentErrors.withLock { $0.append(printable(line)) } }
      } else {
        errorsEnded.resolve(.success(()))
        return
      }
    }
  }

  func showErrors() {
    recentErrors.withLock { lines in
      for line in lines { console.say("ssh \(host): \(line)") }
      if !lines.isEmpty { lastShown.value = (exchange(&lines, with: []), .now) }
    }
  }
}
