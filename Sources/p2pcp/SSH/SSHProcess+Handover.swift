import P2PSecurity
import P2PSystem
import PeerTransfer

/// From the login to the far end's reply, or to the reason why there is none.
extension SSHProcess {
  /// More than any login script prints.
  private static let mostNoise = 1 << 20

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
      let isPaired = (try? PairedPeer.all())?.contains { $0.isDestination && PeerName.same($0.name, host) } == true
      let refusals = ["Permission denied", "Host key verification failed", "Too many authentication failures"]
      return Failure(
        refusals.contains { words.contains($0) } ? .notTrusted : .notFound, "ssh could not log in to \(host)\(words)",
        hint: isPaired
          ? "A colon means ssh. For the paired peer, write `send FILE --to \(host)` or `get PATH --from \(host)`."
          : "Check that plain ssh reaches it. -i, -J, -o and -P work as for scp.")
    case 1...4 where words.contains(" p2pcp: "):
      let cause = words.split(separator: " p2pcp:").last ?? ""
      return Failure(status == 4 ? .declined : .configuration, "\(program) on \(host) refuses:\(cause)")
    default:
      let cause = words.isEmpty ? lastLine.map { ": " + $0 } ?? "" : words
      let hint = "A restricted shell that runs no sh needs its own p2pcp, and --remote-p2pcp p2pcp."
      return Failure(
        .configuration, "\(program) did not start on \(host) (exit code \(status))\(cause)",
        hint: self.program == nil ? hint : nil)
    }
  }
}
