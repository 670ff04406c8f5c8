import P2PSystem
import PeerTransfer

/// The way to an `ssh://` peer: ssh starts a receiver, and the data goes to it directly, or else through ssh.
struct SSHRoute {
  typealias Body = @Sendable (PeerSession) async throws -> Void

  /// A firewall that drops packets gives no answer to wait for.
  private static let timeToDial = Duration.seconds(2)

  private let target: SSHTarget
  private let ssh: [BytePath]
  private let program: BytePath
  private let onConflict: ConflictPolicy

  init(to target: SSHTarget, _ arguments: Arguments) throws(Failure) {
    guard let words = ShellQuoting.split(arguments[.ssh] ?? "ssh"), !words.isEmpty else {
      throw .usage("--ssh needs a command, with every quote closed")
    }
    self.target = target
    ssh = words.map(\.expandingHome)
    program = arguments[.remoteProgram] ?? "p2pcp"
    onConflict = try arguments.conflictPolicy(.remoteConflict) ?? .backup
  }

  func withSession(options: PeerOptions, patience: Duration?, console: Console, _ body: @escaping Body) async throws {
    let key = SharedKey()
    var options = options
    options.sharedKey = key
    let request = SSHSetup.Request(
      key: key.hex, folder: target.folder.bytes.hex, onConflict: onConflict.name, timeout: options.timeout / .seconds(1)
    )
    let command = BytePath(ShellQuoting.quote(program).bytes + " \(SSHSetup.command)".utf8)
    let process = try SSHProcess(
      target.arguments(of: ssh, adding: "-T") + [command], host: target.host, program: program, console: console)

    let outcome = await Result { [options] in
      // On a terminal ssh may be waiting for a password.
      let limit = patience ?? (Terminal.isPresent ? .forever : options.timeout)
      guard let reply = try await within(limit, { try await process.hand(over: request) }) else {
        process.child.terminate()
        throw Failure(.notFound, "ssh has not reached \(target.host) within \(Format.duration(limit))")
      }
      try await race {
        if try await dial(reply, options: options, body) { return }
        console.say("No direct route to \(target.host) (port \(reply.port)): sending through ssh, which is slower.")
        var options = options
        options.streams = 0
        let entrance = try SSHTunnel(input: process.child.output, output: process.child.input).startEntrance()
        try await withPeerSession(to: entrance.description, options: options, body)
      } against: {
        throw try await process.loss()
      }
    }
    await process.stop()
    try outcome.get()
  }

  /// Runs `body` on the first direct session. Returns false if there was none in time.
  private func dial(_ reply: SSHSetup.Reply, options: PeerOptions, _ body: @escaping Body) async throws -> Bool {
    // Whoever resolves this first, a session or the clock, decides.
    let isDirect = Promise<Bool>()
    @Sendable func attempt(_ host: String?) async throws -> Bool {
      guard let host else { return false }
      let hasWon = Locked(false)
      do {
        try await withPeerSession(to: HostPort(host, port: reply.port).description, options: options) { session in
          hasWon.value = isDirect.resolve(.success(true))
          if hasWon.value { try await body(session) }
        }
      } catch {
        if hasWon.value { throw error }
      }
      return hasWon.value
    }

    return try await race {
      try await withThrowingTaskGroup(of: Bool.self) { group in
        defer { group.cancelAll() }
        let own = reply.address.flatMap { SocketAddress(host: $0, port: 0)?.host }
        group.addTask { try await attempt(own) }
        // Behind address translation, the machine's own address is not the one that reaches it.
        group.addTask {
          guard try await within(.milliseconds(200), { try await isDirect.value }) == nil else { return false }
          let host = try await configuredHost()
          return try await attempt(host == own ? nil : host)
        }
        return try await group.contains(true)
      }
    } against: {
      try await Task.sleep(for: Self.timeToDial)
      return isDirect.resolve(.success(false)) ? false : try await Promise<Bool>().value
    }
  }

  /// The host as the user's ssh configuration spells it out.
  private func configuredHost() async throws -> String {
    // Another program might not know the option, and would log in once more.
    guard ssh[0].components.last == "ssh", let child = try? ChildProcess(target.arguments(of: ssh, adding: "-G")) else {
      return target.host
    }
    defer { child.terminate() }
    return try await offload("ssh -G") {
      while let line = child.output.readLine() {
        if line.starts(with: "hostname ".utf8) { return printable(line.dropFirst("hostname ".count)) }
      }
      return target.host
    }
  }
}
