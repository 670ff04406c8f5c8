import P2PSystem
import PeerTransfer

/// The far end of an ssh peer: an unlisted listener for one key, which ends when its standard input does.
struct OneTimeListener {
  enum Role {
    case share(LoginShare)
    case receive(into: BytePath, ReceiveOptions)
  }

  /// sshd may not notice for hours that the sender's machine is gone, so having no session also ends the receiver.
  private static let longestIdleness = Duration.seconds(30)

  let request: SSHSetup.Request
  let role: Role
  /// As in `SSHSetup.Reply`.
  var hasFolder = true
  var folderUnderTop: BytePath?
  var privateFiles: [BytePath] = []
  var allowsRemoving = true

  /// `whenListening` gets the port.
  func run(_ console: Console, whenListening: @escaping @Sendable (UInt16) -> Void = { _ in }) async throws {
    var options = PeerOptions()
    (options.sharedKey, options.timeout) = (try SharedKey(hex: request.key), .seconds(request.timeout))
    options.privateFiles = privateFiles
    var listener = PeerListener(options: options)
    (listener.port, listener.address) = (request.port ?? 0, request.isHidden == true ? "127.0.0.1" : nil)
    (listener.advertises, listener.admitsPairedPeers, listener.refusesPairing) = (false, false, true)
    if case .share(let share) = role { (listener.loginShare, listener.allowsRemoving) = (share, allowsRemoving) }
    let port = Promise<UInt16>()
    listener.onEvent = { if case .listening(let endpoint) = $0 { port.resolve(.success(endpoint.port)) } }

    let activity = Locked((sessions: 0, lastEnd: Instant.now))
    try await race { [listener] in
      try await promptly {
        try await listener.run { session in
          activity.withLock { $0.sessions += 1 }
          defer { activity.withLock { $0 = ($0.sessions - 1, Instant.now) } }
          try await withThrowingDiscardingTaskGroup { group in
            for try await offer in session.offers { group.addTask { await answer(offer) } }
          }
        }
      }
    } against: { [options] in
      try await race {
        var reply = SSHSetup.Reply(port: try await port.value, hasFolder: hasFolder)
        reply.folderUnderTop = folderUnderTop?.bytes.hex
        if case .share(let share) = role, share.only != nil {
          reply.namesOneFile = try await offload("find") { share.namesOneFile(hiding: options) }
        }
        whenListening(reply.port)
        try await offload("relay") { [reply] in
          try reply.send()
          SSHTunnel(input: .standardInput, output: .standardOutput).runExit(toPort: reply.port)
        }
      } against: {
        while activity.withLock({ $0.sessions > 0 || Instant.now < $0.lastEnd + Self.longestIdleness }) {
          try await Task.sleep(for: .seconds(1))
        }
      }
    }
    // ssh takes the line to the sender, who alone has a reader.
    if case .receive(let folder, _) = role { await console.mentionPartials(in: RawPath(path: folder)) }
  }

  private func answer(_ offer: Offer) async {
    guard case .receive(let folder, let options) = role else { return offer.decline(reason: "it only shares") }
    // The sender is told of each failure, and reports it.
    _ = try? await offer.accept(into: RawPath(path: folder), options: options)
  }
}
