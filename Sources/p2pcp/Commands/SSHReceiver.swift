import P2PSystem
import PeerTransfer

/// The far end of an ssh peer: an unlisted listener for one key, which ends when its standard input does.
enum SSHReceiver {
  /// sshd may not notice for hours that the sender's machine is gone, so having no session also ends the receiver.
  private static let longestIdleness = Duration.seconds(30)

  static func run(_: Arguments, _ console: Console) async throws -> ExitCode {
    let (input, output) = (Descriptor.standardInput, Descriptor.standardOutput)
    guard let line = try await offload("request", { input.readLine() }), let request = try SSHSetup.Request(line: line),
      let path = [UInt8](hex: request.folder).map({ BytePath($0) }), !path.bytes.contains(0),
      let policy = ConflictPolicy.byName[request.chosenPolicy ?? request.onConflict],
      (0...1e9).contains(request.timeout)
    else { throw Failure.usage("this command is for `p2pcp send --to ssh://…` to run, and got no valid request") }
    let named = underHome(path)
    let hasFolder = named.isFolder
    let namesFile = request.mayNameFile == true && !hasFolder
    if namesFile { try named.refuseLinkOrDevice() }
    let folder = RawPath(path: namesFile ? named.folder : named)
    // Whoever has logged in is the receiver, and needs no leave.
    var receiving = ReceiveOptions()
    if policy != .backup || request.chosenPolicy != nil { receiving.onConflict = policy }
    if request.makesPath == false { receiving.foldersToMake = namesFile ? 0 : 1 }
    receiving.dotNames = .anywhere
    (receiving.allowsDeleting, receiving.allowsOwners, receiving.forwards) = (true, true, true)
    receiving.backupFolder = request.backupFolder.flatMap { [UInt8](hex: $0) }.map {
      RawPath(path: underHome(BytePath($0)))
    }

    var options = PeerOptions()
    options.sharedKey = try SharedKey(hex: request.key)
    options.timeout = .seconds(request.timeout)
    var listener = PeerListener(options: options)
    (listener.port, listener.advertises) = (0, false)
    (listener.admitsPairedPeers, listener.refusesPairing) = (false, true)
    listener.sharedAccount = request.reads == true ? folder : nil
    let port = Promise<UInt16>()
    listener.onEvent = { if case .listening(let endpoint) = $0 { port.resolve(.success(endpoint.port)) } }

    let activity = Locked((sessions: 0, lastEnd: Instant.now))
    try await race { [listener, receiving] in
      try await promptly {
        try await listener.run { session in
          activity.withLock { $0.sessions += 1 }
          defer { activity.withLock { $0 = ($0.sessions - 1, Instant.now) } }
          // The sender is told of each failure, and reports it.
          for try await offer in session.offers { _ = try? await offer.accept(into: folder, options: receiving) }
        }
      }
    } against: {
      try await race {
        let reply = SSHSetup.Reply(
          port: try await port.value, address: ownAddress, hasFolder: hasFolder, hasSafeguards: true)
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
    if request.reads != true { await console.mentionPartials(in: folder) }
    return .success
  }

  private static func underHome(_ path: BytePath) -> BytePath {
    path.isAbsolute ? path : path.components.reduce(Machine.home ?? ".") { $0.appending($1) }
  }

  /// `SSH_CONNECTION` holds the client's address and port, then the server's.
  private static var ownAddress: String? {
    Machine.environment("SSH_CONNECTION")?.description.split(separator: " ").dropFirst(2).first.map(String.init)
  }
}
