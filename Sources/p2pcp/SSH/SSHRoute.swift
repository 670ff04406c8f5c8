import P2PStorage
import P2PSystem
import PeerTransfer

/// The way to an ssh peer: ssh starts a listener, and the data goes directly, or else through ssh.
struct SSHRoute {
  typealias Body = @Sendable (PeerSession, SSHSetup.Reply?) async throws -> Void

  var login: SSHLogin
  var reads = false
  var mayNameFile = false
  /// The peers may forward to each other, which is worth a wait for a direct connection.
  var isOneOfMany = false
  let allowsDirect: Bool
  private let port: UInt16?
  private let onConflict: ConflictPolicy?
  private let (makesPath, deletes): (Bool, Bool)
  private let backupFolder: BytePath?
  /// The sources of which only the contents may go.
  private let contents: [BytePath]

  var target: SSHTarget { login.target }

  init(to target: SSHTarget, _ arguments: Arguments) throws(Failure) {
    login = try SSHLogin(to: target, arguments)
    onConflict = try arguments.conflictPolicy(.remoteConflict)
    (makesPath, deletes, allowsDirect) = (arguments.has(.mkpath), arguments.has(.delete), !arguments.has(.noDirect))
    port = try arguments.integer(.remotePort, in: 1...65_535).map(UInt16.init)
    // The shell here has expanded an unquoted tilde already, and a quoted one means the home folder there.
    backupFolder = arguments[.backupDir].map { $0.bytes.starts(with: "~/".utf8) ? BytePath($0.bytes.dropFirst(2)) : $0 }
    if !allowsDirect, let other = [Option.remotePort, .interface].first(where: arguments.has) {
      throw .usage("\(other.flag) is for direct connections, and cannot be used with --no-direct")
    }
    contents =
      arguments.operands.filter { arguments[.as]?.names == [] || $0.meansContents }
      + (arguments.has(.filesFrom) ? ["."] : [])
    // Release 1.1 lacks some of these, and cannot do the others safely in every case.
    let demanding: [Option] = [
      .sudo, .noDirect, .remotePort, .removeSource, .delete, .update, .exclude, .excludeFrom, .include, .snapshot,
      .follow,
    ]
    login.prefersOwnRelease =
      demanding.contains(where: arguments.has) || onConflict == .rename || target.isAtOtherHome
      || !arguments.leftAlone.isEmpty || arguments.verifies || !contents.isEmpty
  }

  func withSession(options: PeerOptions, patience: Duration?, console: Console, _ body: @escaping Body) async throws {
    let key = SharedKey()
    try await withListener(request(with: key, timeout: options.timeout), patience: patience, console: console) {
      process, reply in
      let tunnel = try SSHTunnel(input: process.child.output, output: process.child.input).startEntrance()
      var ways = Ways(to: target.host, reply, key: key, tunnel: tunnel, named: namedAddresses(port: reply.port))
      (ways.allowsDirect, ways.isPatient) = (allowsDirect, isOneOfMany)
      try await race { [ways] in
        try await ways.withSession(options: options, console: console, body)
      } against: {
        throw try await process.loss()
      }
    }
  }

  func request(with key: SharedKey, timeout: Duration) -> SSHSetup.Request {
    // An older p2pcp must get as far as its reply, which shows that it is older.
    let common = onConflict == .rename ? .skip : onConflict ?? .backup
    var request = SSHSetup.Request(
      key: key.hex, folder: target.folder.bytes.hex, onConflict: common.name, timeout: timeout / .seconds(1))
    (request.chosenPolicy, request.makesPath) = (onConflict?.name, makesPath)
    (request.reads, request.mayNameFile) = (reads ? true : nil, mayNameFile ? true : nil)
    request.backupFolder = reads ? nil : backupFolder?.bytes.hex
    (request.port, request.isHidden) = (port, allowsDirect ? nil : true)
    return request
  }

  /// Runs `body` while the listener does.
  func withListener<Value>(
    _ request: SSHSetup.Request, patience: Duration?, console: Console,
    _ body: (SSHProcess, SSHSetup.Reply) async throws -> Value
  ) async throws -> Value {
    let result = try await login.run(request, patience: patience, console: console) { process, reply -> Value? in
      guard let failure = objection(to: reply, for: request) else { return try await body(process, reply) }
      guard login.choosesProgram, !login.prefersOwnRelease else { throw failure }
      return nil
    }
    if let result { return result }
    var again = self
    again.login.prefersOwnRelease = true
    return try await again.withListener(request, patience: patience, console: console, body)
  }

  /// Behind address translation, the machine's own address is not the one that reaches it. The result blocks once.
  func namedAddresses(port: UInt16) -> @Sendable () -> [SocketAddress] {
    let known = Locked<[SocketAddress]?>(nil)
    return { [login] in
      known.withLock { known in
        let all = known ?? (try? SocketAddress.lookUp(login.configuredHost(), port: port)) ?? []
        known = all
        return all.filter { $0.isIPv6 == login.wantsIPv6 ?? $0.isIPv6 }
      }
    }
  }

  private func objection(to reply: SSHSetup.Reply, for request: SSHSetup.Request) -> Failure? {
    func tooOld(_ what: String, hint: String = "Upgrade it.") -> Failure {
      Failure(.other, "\(target.host) has a p2pcp that is too old \(what)", hint: hint)
    }
    guard reply.level == nil else { return nil }
    guard reply.hasFolder != nil else { return tooOld("to work with this release") }
    if login.usesSudo { return tooOld("for --sudo") }
    if !allowsDirect { return tooOld("for --no-direct") }
    if port != nil { return tooOld("for --remote-port") }
    if target.isAtOtherHome { return tooOld("for ~user") }
    if request.errand != nil { return tooOld("for a copy between two servers") }
    guard !reads else { return nil }
    func isPrivate(_ folder: BytePath) -> Bool {
      (try? LinuxHandle.workingFolder.status(of: folder, following: true))?.mode.keepsSomebodyOut == true
    }
    if reply.hasFolder == false, contents.contains(where: isPrivate) {
      return tooOld("to keep a new folder as private as its source", hint: "Upgrade it, or make the folder first.")
    }
    if onConflict == .rename { return tooOld("for --on-conflict rename") }
    if onConflict == .backup, deletes, backupFolder == nil { return tooOld("for --on-conflict backup with --delete") }
    guard reply.hasFolder == false, !makesPath, !mayNameFile, target.folder.components.count > 1 else { return nil }
    return tooOld(
      "to tell how much of \"\(target.folder)\" is missing", hint: "Upgrade it, or add --mkpath to make all of that.")
  }
}
