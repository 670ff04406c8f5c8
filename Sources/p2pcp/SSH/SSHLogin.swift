import P2PSystem

/// How ssh is run for one peer, and what it starts there.
struct SSHLogin {
  let target: SSHTarget
  /// Set while other peers are dialled too, which may have questions of their own.
  var sharedKeyboard: Keyboard?
  /// An older p2pcp there is passed over, if there is a helper to take its place.
  var prefersOwnRelease = false
  let usesSudo: Bool
  private let ssh: [BytePath]
  /// Those that were given in scp's spelling.
  private let sshOptions: [BytePath]
  private let program: BytePath?
  private let mayInstall: Bool

  /// As with scp, what `ssh_config` sets up for a person's login to the host must not apply.
  private static let overrides = [
    "RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no", "ForwardAgent=no", "ForwardX11=no",
  ]

  init(to target: SSHTarget, _ arguments: Arguments) throws(Failure) {
    guard let words = ShellQuoting.split(arguments[.ssh] ?? "ssh"), !words.isEmpty else {
      throw .usage("--ssh needs a command, with every quote closed")
    }
    (self.target, ssh, sshOptions) = (target, words.map(\.expandingHome), arguments.borrowed.sshOptions)
    (program, mayInstall, usesSudo) = (arguments[.remoteProgram], !arguments.has(.noInstall), arguments.has(.sudo))
  }

  var choosesProgram: Bool { program == nil }

  /// Logs in, and runs `body` with the far end's reply. `patience` is nil unless the user has given one.
  func run<Value>(
    _ request: SSHSetup.Request, patience: Duration?, console: Console,
    _ body: (SSHProcess, SSHSetup.Reply) async throws -> Value
  ) async throws -> Value {
    var request = request
    (request.level, request.isUnderSudo) = (SSHSetup.level, usesSudo ? true : nil)
    let process = try SSHProcess(
      arguments(adding: "-T") + [command], host: target.host, program: program, console: console,
      sharedKeyboard: sharedKeyboard)
    let outcome = await Result { [request] in
      // On a terminal ssh may be waiting for a password.
      let limit = patience ?? (Terminal.isPresent ? .forever : .seconds(request.timeout))
      let upload = HelperUpload(to: target.host, isAllowed: mayInstall, console: console)
      return try await body(process, try await process.hand(over: request, upload: upload, patience: limit))
    }
    await process.stop()
    return try outcome.get()
  }

  /// The host as the user's ssh configuration spells it out. It blocks.
  func configuredHost() -> String {
    // Another program might not know the option, and would log in once more.
    guard ssh[0].components.last == "ssh", let child = try? ConnectedProcess(arguments(adding: "-G")) else {
      return target.host
    }
    defer { child.process.terminate() }
    while let line = child.output.readLine() {
      if line.starts(with: "hostname ".utf8) { return printable(line.dropFirst("hostname ".count)) }
    }
    return target.host
  }

  /// Nil unless `-4` or `-6` is given.
  var wantsIPv6: Bool? { sshOptions.last { $0 == "-4" || $0 == "-6" }.map { $0 == "-6" } }

  private func arguments(adding flag: String) -> [BytePath] {
    let login = (target.user.map { ["-l", $0] } ?? []) + (target.port.map { ["-p", String($0)] } ?? [])
    // Another program might not know these options.
    let options = ssh.contains { $0.components.last == "ssh" } ? Self.overrides.flatMap { ["-o", $0] } : []
    return ssh + ([flag] + options + login).map { BytePath($0) } + sshOptions + ["--", BytePath(target.host)]
  }

  /// For the login shell, of whichever kind.
  private var command: BytePath {
    let (sudo, task): ([BytePath], _) = (usesSudo ? ["sudo", "-n", "--"] : [], BytePath(SSHSetup.command))
    let words =
      if let program { (usesSudo ? ["cd", "&&"] : []) + sudo + [ShellQuoting.quote(program), task] } else {
        StartScript.words(
          for: try? Helper.own.get(), probe: prefersOwnRelease ? SSHSetup.newestCommand : "get", start: sudo + [task]
        ).map(ShellQuoting.quote)
      }
    return BytePath(Array(words.map(\.bytes).joined(separator: " ".utf8)))
  }
}
