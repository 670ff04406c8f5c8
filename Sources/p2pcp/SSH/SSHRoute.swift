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
  private let onConflict: ConflictPolicy?
  private let (makesPath, deletes): (Bool, Bool)
  private let backupFolder: BytePath?

  init(to target: SSHTarget, _ arguments: Arguments) throws(Failure) {
    guard let words = ShellQuoting.split(arguments[.ssh] ?? "ssh"), !words.isEmpty else {
      throw .usage("--ssh needs a command, with every quote closed")
    }
    self.target = target
    ssh = words.map(\.expandingHome)
    program = arguments[.remoteProgram] ?? "p2pcp"
    onConflict = try arguments.conflictPolicy(.remoteConflict)
    (makesPath, deletes) = (arguments.has(.mkpath), arguments.has(.delete))
    // The shell here has expanded an unquoted tilde already, and a quoted one means the home folder there.
    backupFolder = arguments[.backupDir].map { $0.bytes.starts(with: "~/".utf8) ? BytePath($0.bytes.dropFirst(2)) : $0 }
  }

  func withSession(options: PeerOptions, patience: Duration?, console: Console, _ body: @escaping Body) async throws {
    let key = SharedKey()
    var options = options
    options.sharedKey = key
    // An older p2pcp must get as far as its reply, which shows that it is older.
    let common = onConflict == .rename ? .skip : onConflict ?? .backup
    var request = SSHSetup.Request(
      key: key.hex, folder: target.folder.bytes.hex, onConflict: common.name, timeout: options.timeout / .seconds(1))
    (request.chosenPolicy, request.makesPath) = (onConflict?.name, makesPath)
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
      if !reads { try checkAge(of: reply) }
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

  private func checkAge(of reply: SSHSetup.Reply) throws(Failure) {
    func refuse(_ what: String, hint: String = "Upgrade it.") -> Failure {
      Failure(.other, "\(target.host) has a p2pcp that is too old \(what)", hint: hint)
    }
    guard reply.hasFolder != nil else { throw refuse("to work with this release") }
    guard reply.hasSafeguards != true else { return }
    if onConflict == .rename { throw refuse("for --on-conflict rename") }
    if onConflict == .backup, deletes, backupFolder == nil { throw refuse("for --on-conflict backup with --delete") }
    if reply.hasFolder == false, !makesPath, !mayNameFile, target.folder.components.count > 1 {
      throw refuse(
        "to tell how much of \"\(target.folder)\" is missing", hint: "Upgrade it, or add --mkpath to make all of that.")
    }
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
