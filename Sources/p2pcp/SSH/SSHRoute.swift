import P2PSystem
import PeerTransfer

/// The way to an ssh peer: ssh starts a listener, and the data goes directly, or else through ssh.
struct SSHRoute {
  typealias Body = @Sendable (PeerSession, SSHSetup.Reply?) async throws -> Void

  /// A firewall that drops packets gives no answer to wait for.
  private static let timeToDial = Duration.seconds(2)

  let target: SSHTarget
  var reads = false
  var mayNameFile = false
  /// Set while other peers are dialled too, which may have questions of their own.
  var sharedKeyboard: Keyboard?
  private let ssh: [BytePath]
  private let program: BytePath
  private let onConflict: ConflictPolicy
  private let backupFolder: BytePath?

  init(to target: SSHTarget, _ arguments: Arguments) throws(Failure) {
    guard let words = ShellQuoting.split(arguments[.ssh] ?? "ssh"), !words.isEmpty else {
      throw .usage("--ssh needs a command, with every quote closed")
    }
    self.target = target
    ssh = words.map(\.expandingHome)
    program = arguments[.remoteProgram] ?? "p2pcp"
    onConflict = try arguments.conflictPolicy(.remoteConflict) ?? .backup
    // The shell here has expanded an unquoted tilde already, and a quoted one means the home folder there.
    backupFolder = arguments[.backupDir].map { $0.bytes.starts(with: "~/".utf8) ? BytePath($0.bytes.dropFirst(2)) : $0 }
  }

  func withSession(options: PeerOptions, patience: Duration?, console: Console, _ body: @escaping Body) async throws {
    let key = SharedKey()
    var options = options
    options.sharedKey = key
    var request = SSHSetup.Request(
      key: key.hex, folder: target.folder.bytes.hex, onConflict: onConflict.name, timeout: options.timeout / .seconds(1)
    )
    (request.reads, request.mayNameFile) = (reads ? true : nil, mayNameFile ? true : nil)
    request.backupFolder = reads ? nil : backupFolder?.bytes.hex
    let command = BytePath(ShellQuoting.quote(program).bytes + " \(SSHSetup.command)".utf8)
    let process = try SSHProcess(
      target.arguments(of: ssh, adding: "-T") + [command], host: target.host, program: program, console: console,
      sharedKeyboard: sharedKeyboard)

    let outcome = await Result { [options, request] in
      // On a terminal ssh may be waiting for a password.
      let limit = patience ?? (Terminal.isPresent ? .forever : options.timeout)
      guard let reply = try await within(limit, { try await process.hand(over: request) }) else {
        process.child.process.terminate()
        throw Failure(.notFound, "ssh has not reached \(target.host) within \(Format.duration(limit))")
      }
      guard request.backupFolder == nil || reply.hasFolder != nil else {
        throw Failure(.other, "\(target.host) has a p2pcp that is too old for --backup-dir", hint: "Upgrade it.")
      }
      try await race {
        if try await dial(reply, options: options, body) { return }
        guard options.interfaces.isEmpty else {
          throw Failure(
            .notFound, "no direct route to \(target.host) (port \(reply.port)) through the interfaces that are named",
            hint: "Without --interface the data goes through ssh, on whichever interface ssh uses.")
        }
        console.say("No direct route to \(target.host) (port \(reply.port)): going through ssh, which is slower.")
        var options = options
        options.streams = 0
        let entrance = try SSHTunnel(input: process.child.output, output: process.child.input).startEntrance()
        try await withPeerSession(to: entrance.description, options: options) { try await body($0, reply) }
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
          if hasWon.value { try await body(session, reply) }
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
    guard ssh[0].components.last == "ssh", let child = try? ConnectedProcess(target.arguments(of: ssh, adding: "-G"))
    else {
      return target.host
    }
    defer { child.process.terminate() }
    return try await offload("ssh -G") {
      while let line = child.output.readLine() {
        if line.starts(with: "hostname ".utf8) { return printable(line.dropFirst("hostname ".count)) }
      }
      return target.host
    }
  }
}
