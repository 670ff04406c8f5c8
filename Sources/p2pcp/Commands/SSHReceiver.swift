import P2PSystem
import PeerTransfer

/// The far end of an `ssh://` peer: an unlisted receiver for one key, which ends when its standard input does.
enum SSHReceiver {
  /// sshd may not notice for hours that the sender's machine is gone, so having no session also ends the receiver.
  private static let longestIdleness = Duration.seconds(30)

  static func run(_: Arguments, _ console: Console) async throws -> ExitCode {
    let (input, output) = (Descriptor.standardInput, Descriptor.standardOutput)
    guard let line = try await offload("request", { input.readLine() }), let request = try SSHSetup.Request(line: line),
      let path = [UInt8](hex: request.folder).map({ BytePath($0) }), !path.bytes.contains(0),
      let policy = ConflictPolicy.byName[request.onConflict], (0...1e9).contains(request.timeout)
    else { throw Failure.usage("this command is for `p2pcp send --to ssh://…` to run, and got no valid request") }
    let folder = RawPath(path: path.isAbsolute ? path : BytePath((Machine.home ?? ".").bytes + path.bytes.dropFirst()))

    var options = PeerOptions()
    options.sharedKey = try SharedKey(hex: request.key)
    options.timeout = .seconds(request.timeout)
    var listener = PeerListener(options: options)
    (listener.port, listener.advertises) = (0, false)
    (listener.admitsPairedPeers, listener.refusesPairing) = (false, true)
    let port = Promise<UInt16>()
    listener.onEvent = { if case .listening(let endpoint) = $0 { port.resolve(.success(endpoint.port)) } }

    let activity = Locked((sessions: 0, lastEnd: Instant.now))
    try await race { [listener] in
      try await promptly {
        try await listener.run { session in
          activity.withLock { $0.sessions += 1 }
          defer { activity.withLock { $0 = ($0.sessions - 1, Instant.now) } }
          var options = ReceiveOptions()
          options.onConflict = policy
          // The sender is told of each failure, and reports it.
          for try await offer in session.offers { _ = try? await offer.accept(into: folder, options: options) }
        }
      }
    } against: {
      try await race {
        let reply = SSHSetup.Reply(port: try await port.value, address: ownAddress)
        try await offload("relay") {
          // A login script may have left its last line open.
          try output.write([.newline] + reply.line())
          SSHTunnel(input: input, output: output).runExit(toPort: reply.port)
        }
      } against: {
        while activity.withLock({ $0.sessions > 0 || Instant.now < $0.lastEnd + longestIdleness }) {
          try await Task.sleep(for: .seconds(1))
        }
      }
    }
    // ssh takes the line to the sender, who alone has a reader.
    await Partials.mention(in: folder, on: console)
    return .success
  }

  /// `SSH_CONNECTION` holds the client's address and port, then the server's.
  private static var ownAddress: String? {
    Machine.environment("SSH_CONNECTION")?.description.split(separator: " ").dropFirst(2).first.map(String.init)
  }
}
