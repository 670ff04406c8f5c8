import P2PSecurity
import P2PSystem
import PeerTransfer

/// What ssh starts at a peer. Whoever has logged in is the receiver, and needs no leave.
enum SSHReceiver {
  static func run(_: Arguments, _ console: Console) async throws -> ExitCode {
    let request = try await SSHSetup.Request.receive()
    let named = try request.whole(request.path)
    // Under sudo, the configuration that this process knows of is root's.
    let login = request.isUnderSudo == true ? try request.whole("") : nil
    let privateFiles = [Home.usualPath(environment: { _ in nil }, userHome: login)].compactMap { $0 }
    guard request.reads != true else {
      var share = LoginShare(at: named)
      share.only = try request.errand?.wants(as: .named("get"))
      try await OneTimeListener(request: request, role: .share(share), privateFiles: privateFiles)
        .run(console) { CallBack.place(request, to: $0) }
      return .success
    }
    if let errand = request.errand { return try await fetch(errand, into: named, for: request, hiding: privateFiles) }
    let hasFolder = named.isFolder
    let namesFile = request.mayNameFile == true && !hasFolder
    if namesFile { try named.refuseLinkOrDevice() }
    var receiving = ReceiveOptions()
    if request.choosesPolicy { receiving.onConflict = request.policy }
    if request.makesPath == false { receiving.foldersToMake = namesFile ? 0 : 1 }
    receiving.dotNames = .anywhere
    (receiving.allowsDeleting, receiving.allowsOwners, receiving.forwards) = (true, true, true)
    if let backups = request.backupFolder.flatMap(BytePath.init(hex:)) {
      receiving.backupFolder = RawPath(path: try request.whole(backups))
    }
    let role = OneTimeListener.Role.receive(into: namesFile ? named.folder : named, receiving)
    try await OneTimeListener(request: request, role: role, hasFolder: hasFolder, privateFiles: privateFiles)
      .run(console)
    return .success
  }

  /// As the destination of a copy between two servers.
  private static func fetch(
    _ errand: SSHSetup.Errand, into folder: BytePath, for request: SSHSetup.Request, hiding privateFiles: [BytePath]
  )
    async throws -> ExitCode
  {
    var arguments = try errand.arguments(as: .named("get"))
    arguments.operands.append(request.path.bytes.last == .slash ? folder.appending("") : folder)
    return try await ErrandRunner(request: request).run(arguments.outputStyle) { [arguments] ways, console in
      try await Get.run(arguments, console, through: ways, hiding: privateFiles)
    }
  }
}
