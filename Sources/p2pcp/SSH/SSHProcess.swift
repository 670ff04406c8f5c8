import P2PSystem
import P2PWire
import PeerTransfer

/// A running ssh with a one-time receiver behind it, and what it has to say when it fails.
final class SSHProcess: Sendable {
  /// More than any login script prints.
  private static let mostNoise = 1 << 20

  let child: ConnectedProcess
  private let host: String
  private let program: BytePath
  private let console: Console
  /// Lines of standard error wait a moment before they are shown: if ssh then ends, they are the cause.
  private let recentErrors = Locked<[String]>([])
  private let errorsEnded = Promise<Void>()
  /// Kept for as long as ssh runs, which would end if its terminal closed.
  private let questions: SSHQuestions?
  private let asking: Task<Void, any Error>?

  /// Without a `sharedKeyboard`, ssh has the user's terminal to itself.
  init(_ words: [BytePath], host: String, program: BytePath, console: Console, sharedKeyboard: Keyboard?) throws {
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

  func hand(over request: SSHSetup.Request) async throws -> SSHSetup.Reply {
    let reply = try await offload("handover") { [child] () -> SSHSetup.Reply? in
      // If ssh has failed already, its status says more than a broken pipe.
      try? child.input.write(request.line())
      var noise = 0
      while let line = child.output.readLine() {
        if let reply = try SSHSetup.Reply(line: line) { return reply }
        noise += line.count + 1
        guard noise < Self.mostNoise else {
          throw Failure(.protocolViolation, "\(self.host) prints endless text instead of starting p2pcp")
        }
      }
      return nil
    }
    guard let reply else { throw try await failureToStart() }
    showErrors()
    return reply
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

  private func failureToStart() async throws -> Failure {
    let (status, words) = try await lastWords()
    switch status {
    case 126, 127:
      return Failure(
        .configuration, "\(program) is not installed on \(host), or cannot be run there\(words)",
        hint: "Install p2pcp there, or give its path with --remote-p2pcp.")
    case 255:
      let refusals = ["Permission denied", "Host key verification failed", "Too many authentication failures"]
      return Failure(
        refusals.contains { words.contains($0) } ? .notTrusted : .notFound, "ssh could not log in to \(host)\(words)",
        hint: "Check that plain ssh reaches it; --ssh passes options, as in --ssh 'ssh -i KEY'.")
    case 2 where words.hasPrefix(": p2pcp: "):
      return Failure(.configuration, "\(program) on \(host) refuses\(words.dropFirst(": p2pcp".count))")
    default:
      return Failure(.configuration, "\(program) did not start on \(host) (exit code \(status))\(words)")
    }
  }

  private func lastWords() async throws -> (status: Int32, words: String) {
    let status = try await child.process.status.value
    // A shared connection's master may keep standard error open for good.
    _ = try await within(.milliseconds(200)) { [errorsEnded] in try await errorsEnded.value }
    return (
      status,
      recentErrors.value.isEmpty
        ? "" : ": " + recentErrors.value.suffix(3).joined(separator: " ").replacing(/\s{2,}/, with: ". ")
    )
  }

  private func collectErrors() {
    while true {
      let deadline = recentErrors.value.isEmpty ? Instant.never : .now + .milliseconds(500)
      if Descriptor.wait(for: [(child.errors, .readable)], until: deadline) == nil {
        showErrors()
      } else if let line = child.errors.readLine(limit: 1000) {
        if recentErrors.value.count >= 100 { showErrors() }
        if !line.isEmpty { recentErrors.withLock { $0.append(printable(line)) } }
      } else {
        errorsEnded.resolve(.success(()))
        return
      }
    }
  }

  private func showErrors() {
    recentErrors.withLock { lines in
      for line in lines { console.say("ssh \(host): \(line)") }
      lines = []
    }
  }
}
