import P2PSystem
import P2PWire
import PeerTransfer

/// A running ssh with a one-time receiver behind it, and what it has to say when it fails.
final class SSHProcess: Sendable {
  /// More than any login script prints.
  private static let mostNoise = 1 << 20

  let child: ConnectedProcess
  private let host: String
  /// Nil if a `StartScript` chooses it.
  private let program: BytePath?
  private let console: Console
  /// Lines of standard error wait a moment before they are shown: if ssh then ends, they are the cause.
  private let recentErrors = Locked<[String]>([])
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

  /// `patience` is for the login, and for each piece of the helper.
  func hand(over request: SSHSetup.Request, upload: HelperUpload, patience: Duration) async throws -> SSHSetup.Reply {
    let (line, lastProgress) = (try request.line(), Locked(Instant.now))
    guard line.count <= SSHSetup.longestLine else { throw Failure(.limit, "there are too many patterns to send") }
    let answer = try await race {
      try await offload("handover") {
        try self.awaitReply(to: line, upload: upload) { lastProgress.value = .now }
      }
    } against: {
      while case let left = patience - (.now - lastProgress.value), left > .zero {
        try await Task.sleep(for: min(left, .seconds(60)))
      }
      self.child.process.terminate()
      throw Failure(.notFound, "ssh has not reached \(self.host) within \(Format.duration(patience))")
    }
    switch answer {
    case .reply(let reply):
      showErrors()
      return reply
    case .noHelper(let failure):
      let words = try await within(.seconds(2)) { try await self.lastWords().words } ?? ""
      throw Failure(.configuration, failure.message + words, hint: failure.hint)
    case .end(let lastLine):
      throw try await failureToStart(after: lastLine)
    }
  }

  private enum Answer {
    case reply(SSHSetup.Reply)
    case noHelper(Failure)
    case end(lastLine: String?)
  }

  private func awaitReply(to request: [UInt8], upload: HelperUpload, noteProgress: () -> Void) throws -> Answer {
    // If ssh has failed already, its status says more than a broken pipe.
    try? child.input.write(request)
    var (upload, noise, lastLine): (_, _, String?) = (upload, 0, nil)
    while let line = child.output.readLine() {
      if let reply = try SSHSetup.Reply(line: line) { return .reply(reply) }
      noise += line.count + 1
      guard noise < Self.mostNoise else {
        throw Failure(.protocolViolation, "\(host) prints endless text instead of starting p2pcp")
      }
      guard program == nil, line.starts(with: StartScript.marker.utf8) else {
        if !line.isEmpty { lastLine = printable(line.prefix(200)) }
        continue
      }
      do {
        let text = printable(line.dropFirst(StartScript.marker.utf8.count).prefix(200))
        if try upload.answer(text, to: child.input, noteProgress: noteProgress) { try? child.input.write(request) }
      } catch let failure as Failure {
        return .noHelper(failure)
      }
    }
    return .end(lastLine: lastLine)
  }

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

  /// `lastLine` is of standard output, where a restricted shell may say why.
  private func failureToStart(after lastLine: String?) async throws -> Failure {
    let (status, words) = try await lastWords()
    let program = program ?? "p2pcp"
    switch status {
    case _ where words.contains("sudo:") && !words.contains("p2pcp: ") && status != 255:
      return Failure(
        .configuration, "sudo does not start \(program) on \(host)\(words)",
        hint: "--sudo needs an account that may use sudo there without a password.")
    case 126...127 where self.program != nil:
      return Failure(
        .configuration, "\(program) is not installed on \(host), or cannot be run there\(words)",
        hint: "Install p2pcp there, or give its path with --remote-p2pcp.")
    case 255:
      let refusals = ["Permission denied", "Host key verification failed", "Too many authentication failures"]
      return Failure(
        refusals.contains { words.contains($0) } ? .notTrusted : .notFound, "ssh could not log in to \(host)\(words)",
        hint: "Check that plain ssh reaches it. -i, -J, -o and -P work as for scp.")
    case 1...4 where words.contains(": p2pcp: ") || words.contains(" p2pcp: "):
      let cause = words.split(separator: " p2pcp:").last ?? ""
      return Failure(status == 4 ? .declined : .configuration, "\(program) on \(host) refuses:\(cause)")
    default:
      return Failure(
        .configuration,
        "\(program) did not start on \(host) (exit code \(status))\(words.isEmpty ? lastLine.map { ": " + $0 } ?? "" : words)",
        hint: self.program == nil
          ? "If the account has a restricted shell that runs no sh, it needs its own p2pcp, and --remote-p2pcp p2pcp."
          : nil)
    }
  }

  private func lastWords() async throws -> (status: Int32, words: String) {
    let status = try await ending()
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

  private func showErrors() {
    recentErrors.withLock { lines in
      for line in lines { console.say("ssh \(host): \(line)") }
      lines = []
    }
  }
}
