import P2PSystem
import P2PWire
import PeerTransfer

/// `p2pcp get`: one transfer from each peer, one after the other.
struct Get {
  private var sources: [RemoteSources]
  /// Nil for standard output.
  private let folder: BytePath?
  private let name: BytePath?
  private let keepsFolders: Bool
  /// As for scp, `folder` is the new name of a single file, unless it is a folder.
  private let mayNameFile: Bool
  private let isPerHost: Bool
  private var options: SendOptions
  private let receiving: ReceiveOptions
  private let hook: ReceiveHook?
  private let checksums: ChecksumList?
  private var caller: Caller
  private var console: Console { caller.console }

  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    if let copy = try ServerCopy(arguments, console) { return await copy.run() }
    let hidden = [arguments.path(.config)].compactMap { $0 }
    return try await run(arguments.configuredForSource(console), console, through: nil, hiding: hidden)
  }

  /// `ways` is as in `Caller`.
  static func run(_ arguments: Arguments, _ console: Console, through ways: Ways?, hiding privateFiles: [BytePath])
    async throws -> ExitCode
  {
    var get = try Get(arguments, console)
    (get.caller.ways, get.caller.options.privateFiles) = (ways, privateFiles)
    let routes = get.sources.compactMap(\.route)
    do {
      try await get.load(arguments)
      try await get.caller.loadKey(arguments, for: routes)
    } catch {
      let code = console.report(Failure(error))
      for route in routes where code != .usage {
        TransferReport(.fetcher, peer: route.name, console: console).abandon(with: Failure(error))
      }
      return code
    }
    var codes: [ExitCode] = []
    for source in get.sources where !Task.isCancelled {
      let route = if let route = source.route { route } else { try await get.caller.pick(for: .source) }
      codes.append(await get.transfer(source.paths, on: route))
    }
    await ReceiveHook.finish()
    return await get.checksums?.write(after: ExitCode(combining: codes)) ?? ExitCode(combining: codes)
  }

  private func transfer(_ paths: [BytePath], on route: NamedPeer) async -> ExitCode {
    let report = TransferReport(.fetcher, peer: route.name, isOneOfMany: sources.count > 1, console: console)
    let (arrivals, target) = (hook.map { _ in ReceiveHook.Arrivals() }, Locked(folder(for: route)))
    let title =
      (name ?? paths.first?.components.last ?? "files").description + (paths.count > 1 ? " +\(paths.count - 1)" : "")
    let outcome = await Result {
      try await promptly {
        try await caller.withReadingSession(on: route, whileSlow: { report.showStatus("connecting…") }) {
          session, reply in
          try await report.following(session) {
            try await report.part(title, options) {
              try await fetch(paths, on: route, over: session, reply, report, arrivals, target)
            }
          }
        }
      }
    }
    var failure: Failure?
    if case .failure(let error) = outcome { failure = Failure(error) }
    if failure?.isInterruption == true, folder != nil { failure?.hint = Hint.resume }
    let code = report.finish(failure)
    guard let folder = target.value, !options.isDryRun, !options.verifies else { return code }
    if let arrivals { hook?.run(for: arrivals, from: route.name, in: folder, endingWith: code) }
    if failure == nil, route.ssh != nil, !options.followsLinks, !options.archives, !keepsFolders {
      console.tellOfLinks(among: paths.compactMap(\.components.last).map { folder.appending(name ?? $0) })
    }
    // Whoever is used to scp has meant the path as a new name.
    if mayNameFile, folder == self.folder, let inner = paths[0].components.last.map(folder.appending), inner.isFolder {
      console.say("\"\(folder)\" is a new folder here, so the copy is \(inner). To rename it instead, add --as .")
    }
    return code
  }

  /// With `--per-host`, each host has a folder of its name, and two logins to one host have more of theirs.
  private func folder(for route: NamedPeer) -> BytePath? {
    guard isPerHost else { return folder }
    var name = route.name
    if let login = route.ssh?.target {
      let isShared = sources.count { $0.route?.ssh?.target.host == login.host } > 1
      name = isShared ? route.name + (login.port.map { ":\($0)" } ?? "") : login.host
    }
    return folder?.appending(BytePath(SenderFolder.encoded(name)))
  }

  private func fetch(
    _ paths: [BytePath], on route: NamedPeer, over session: PeerSession, _ reply: SSHSetup.Reply?,
    _ report: TransferReport, _ arrivals: ReceiveHook.Arrivals?, _ target: Locked<BytePath?>
  ) async throws -> TransferSummary {
    guard var folder = target.value else {
      return try await session.fetch(
        RawPath(path: paths.first ?? ""), writingTo: Descriptor.standardOutput.number,
        followingLinks: options.followsLinks, receiving: receiving, progress: report.onProgress)
    }
    guard !keepsFolders || !paths.isEmpty else { return TransferSummary() }
    var (order, receiving) = (FetchOrder(paths, as: name, keepsFolders: keepsFolders), receiving)
    order.isLogin = route.ssh != nil
    if mayNameFile, try await isOneFile(paths[0], at: session, reply) {
      (order.name, folder) = (folder.components.last, folder.folder)
      if receiving.foldersToMake < .max { receiving.foldersToMake -= 1 }
    }
    target.value = options.folder.map { folder.appending($0.path) } ?? folder
    let summary = try await session.fetch(
      order, into: RawPath(path: folder), options: options, receiving: receiving,
      onEntry: report.onEntry { [checksums] entry in
        arrivals?.note(entry)
        checksums?.note(entry)
      }, progress: report.onProgress)
    arrivals?.snapshot.value = summary.snapshot?.path
    return summary
  }

  private func isOneFile(_ path: BytePath, at session: PeerSession, _ reply: SSHSetup.Reply?) async throws -> Bool {
    if let known = reply?.namesOneFile { return known }
    let first = try await session.list(RawPath(path: path)).first { _ in true }
    return first.map { $0.kind != .folder && $0.path.path.components == path.components } == true
  }

  private mutating func load(_ arguments: Arguments) async throws {
    let listed: [BytePath]
    (options, listed) = try await offload("list") { [options, sources] in
      var options = options
      try options.readPatterns(arguments, for: sources.flatMap(\.paths))
      return (options, Array(try arguments.listedPaths()))
    }
    if keepsFolders { sources[0].paths = listed }
    console.tellOfOmissions(arguments)
  }

  private init(_ arguments: Arguments, _ console: Console) throws(Failure) {
    var (operands, local) = (arguments.operands, arguments.path(.dir))
    if local == nil, !arguments.has(.source), operands.count > 1, operands[0].isRemotePath,
      operands.last?.isRemotePath == false
    {
      local = operands.removeLast().expandingHome
    }
    guard !arguments.isSCP || local != nil || arguments.has(.stdout) else {
      guard operands.count < 2 else { throw AmbiguousLines.mixedSources }
      throw .usage("the destination is missing", hint: "To fetch into the current folder, add . at the end.")
    }
    var receiving = try ReceiveOptions(arguments)
    (options, caller, isPerHost) = (try SendOptions(arguments), try Caller(arguments, console), arguments.has(.perHost))
    receiving.isFolderUnnamed = local == nil && !isPerHost && !arguments.has(.into)
    if isPerHost, receiving.foldersToMake < .max { receiving.foldersToMake += 1 }
    self.receiving = receiving
    sources = try RemoteSources.all(operands, arguments)
    let ambiguous = AmbiguousLines(arguments)
    let typed = arguments[.source].map { operands.isEmpty && !arguments.has(.filesFrom) ? [$0] : [] } ?? operands
    for word in typed where word.isRemotePath { try ambiguous.check(source: word, isRemote: true) }
    for word in operands where !word.isRemotePath { try ambiguous.checkLastDot(of: word) }
    if let local { try ambiguous.check(localDestination: local) }
    try ambiguous.check(hosts: sources.map { ($0.route?.name ?? "", $0.paths) })
    folder = arguments.has(.stdout) ? nil : local ?? "."
    keepsFolders = arguments.has(.filesFrom)
    let contents = RemoteSources.contents(among: operands, arguments)
    guard !arguments.isSCP || contents.isEmpty || contents.count == sources.count && contents.count == operands.count
    else {
      throw .usage(
        "the contents of \"\(contents[0])\" cannot be fetched together with other sources",
        hint: "Use a separate command for each source.")
    }
    name = RemoteSources.newName(for: operands, arguments)
    guard name == nil || sources.count == 1 || isPerHost else {
      throw .usage(
        "several hosts would be fetched into the same folder", hint: "--per-host gives each host a folder of its own.")
    }
    hook = arguments[.onReceive].map { ReceiveHook($0, console: console) }
    checksums = try ChecksumList(arguments, console)
    mayNameFile =
      arguments.isSCP && operands.count == 1 && name == nil && !isPerHost && local?.isFolder != true
      && local?.bytes.last != .slash && !arguments.has(.snapshot)
    if mayNameFile { try local?.refuseLinkOrDevice(hint: "Name an ordinary file, or use --stdout.") }

    guard local != "-" else { throw .usage("- is not a folder", hint: "--stdout writes a file to standard output.") }
    guard !arguments.has(.source) || operands.count == 1 || !operands.contains(".") else {
      throw .usage(
        "\".\" would fetch all that is shared", hint: "The folder here is --dir DIR; this one is the default.")
    }
    guard sources[0].route != nil || caller.keyboard != nil else { throw .noPeer(for: .source) }
    guard !keepsFolders || operands.isEmpty && name == nil else {
      throw .usage("--files-from takes the place of all paths, and of --as")
    }
    guard name == nil || sources.allSatisfy({ $0.paths.count <= 1 }) else {
      throw .usage("--as names a single source", hint: "--into puts several in one folder.")
    }
    guard folder == nil else { return }
    guard operands.count <= 1, !keepsFolders else { throw .usage("--stdout takes a single file") }
    try arguments.refuseWithStdout([
      .dryRun, .delete, .as, .into, .exclude, .excludeFrom, .include, .minAge, .perHost, .removeSource,
    ])
  }
}
