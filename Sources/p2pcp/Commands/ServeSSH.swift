import P2PStorage
import P2PSystem
import P2PWire
import PeerTransfer

/// `p2pcp serve-ssh`: takes the place of whatever a key asks for, and keeps it inside one folder.
///
/// The folder is shared as by `share`, or received into as by `recv`. So the path that the client names is only told
/// back to it, and the client's own entries lead there, a name at a time and through no link.
struct ServeSSH {
  private let arguments: Arguments
  private let top: BytePath
  private let folder: ConfinedFolder
  private let receiving: ReceiveOptions
  private let privateFiles: [BytePath]

  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let server = try ServeSSH(arguments)
    // scp and rsync would wait for a greeting, while this waits for a request.
    let asked = Machine.environment("SSH_ORIGINAL_COMMAND")?.description
    guard asked?.contains(SSHSetup.command) ?? !Terminal.isPresent else {
      throw Failure(
        .declined, "this key is only for copies with p2pcp",
        hint: asked == nil ? "serve-ssh belongs behind command= in authorized_keys." : nil)
    }
    let request = try await SSHSetup.Request.receive()
    var listener = try server.listener(for: request)
    (listener.privateFiles, listener.allowsRemoving) = (server.privateFiles, try arguments.rights().contains(.remove))
    try await listener.run(console)
    return .success
  }

  private init(_ arguments: Arguments) throws {
    guard !arguments.has(.readOnly) || !arguments.has(.writeOnly) else {
      throw Failure.usage("--read-only and --write-only cannot be used together")
    }
    guard try !arguments.rights().contains(.remove) || !arguments.has(.readOnly) && !arguments.has(.snapshot) else {
      throw Failure.usage("--allow remove cannot be used with --read-only or --snapshot")
    }
    var receiving = try ReceiveOptions(arguments)
    receiving.snapshots = try arguments.snapshots()
    (self.arguments, top, self.receiving) = (arguments, arguments.operands[0].expandingHome, receiving)
    var options = PeerOptions()
    options.privateFiles = [arguments.path(.backupDir)].compactMap { $0 }
    privateFiles = options.privateFiles
    do { folder = try ConfinedFolder(top, hiding: options.ownPaths) } catch {
      throw Failure.usage("the folder of this key cannot be opened: \(error)", hint: "Is its disk mounted?")
    }
  }

  private func listener(for request: SSHSetup.Request) throws -> OneTimeListener {
    if request.isUnderSudo == true { throw refusal("use --sudo") }
    if request.port ?? .max < 1024 { throw refusal("listen on a port below 1024") }
    if request.path.bytes.first == UInt8(ascii: "~") || request.path.components.contains("..") {
      throw refusal("reach \"\(request.path!)\", which may be outside its folder")
    }
    guard request.reads == true else { return try receiver(for: request) }
    if arguments.has(.writeOnly) { throw refusal("read or list") }
    var share = LoginShare(at: request.path)
    (share.confinement, share.only) = (folder, try request.errand?.wants(as: .named("get")))
    return OneTimeListener(request: request, role: .share(share))
  }

  private func receiver(for request: SSHSetup.Request) throws -> OneTimeListener {
    if arguments.has(.readOnly) { throw refusal("write") }
    if request.errand != nil { throw refusal("fetch from another server") }
    if request.backupFolder != nil { throw refusal("choose the folder for backups") }
    var receiving = receiving
    if request.choosesPolicy, receiving.chosenPolicy != request.policy {
      guard receiving.chosenPolicy == nil, request.policy != .overwrite else {
        throw refusal("use --on-conflict \(request.policy.name)")
      }
      receiving.onConflict = request.policy
    }
    var names = try folder.components(of: request.path)
    // To look them up would show what a share hides.
    let isHome = Machine.homes.contains { (try? $0.resolved()) == (try? top.resolved()) }
    if names.contains(where: { Name($0)?.isReserved != false }) || isHome && names.first?.bytes.first == .dot {
      throw refusal("reach \"\(request.path!)\"")
    }
    guard request.level != nil || names.isEmpty else {
      throw Failure.usage("the sender's p2pcp is too old to name a folder under this key's. Upgrade it")
    }
    // Snapshots always go into a folder.
    let mayNameFile = request.mayNameFile == true && receiving.snapshots == nil
    let missing = try countMissing(of: names, mayEndInFile: mayNameFile)
    guard missing <= 1 || request.makesPath != false else {
      throw Failure.usage("there is no folder \"\(request.path.folder)\". --mkpath makes all that is missing")
    }
    if mayNameFile, missing > 0 { names.removeLast() }
    return OneTimeListener(
      request: request, role: .receive(into: top, receiving), hasFolder: missing == 0 || receiving.snapshots != nil,
      folderUnderTop: names.reduce("") { $0.appending($1) })
  }

  /// How many names at the end of the path are no folders yet.
  private func countMissing(of names: [BytePath], mayEndInFile: Bool) throws -> Int {
    var inner = try LinuxHandle.workingFolder.open(top, .passage)
    for (index, spelled) in names.enumerated() {
      let name = inner.snapshot(linkedAs: spelled)?.path ?? spelled
      let kind = try inner.status(of: name)?.kind
      if kind == nil || kind == .file && mayEndInFile && index == names.count - 1 { return names.count - index }
      guard kind == .folder else { throw Failure.usage("\"\(name)\" is not a folder, and no link is followed") }
      inner = try inner.open(name, .folder(following: false))
    }
    return 0
  }

  private func refusal(_ act: String) -> Failure { Failure(.declined, "this key may not \(act)") }
}
