import P2PSystem
import P2PWire
import PeerTransfer

/// `p2pcp send`: one transfer to each peer, all at once. Peers with other options in the config file get a `Send` of
/// their own.
struct Send {
  private var sources: SendSources
  private var routes: [NamedPeer] = []
  private var caller: Caller
  private let checksums: ChecksumList?
  private let arguments: Arguments
  /// Those of the whole command.
  private var peerCount = 0
  private var console: Console { caller.console }

  static func run(_ typed: Arguments, _ console: Console) async throws -> ExitCode {
    var line = typed
    let peers = try await takePeers(from: &line, console)
    var sends = try line.groups(of: peers).map { try Send($0.arguments, to: $0.peers, console) }
    let count = sends.reduce(0) { $0 + $1.routes.count }
    for index in sends.indices {
      sends[index].peerCount = count
      try sends[index].sources.check(peerCount: count)
    }
    do {
      for index in sends.indices { try await sends[index].load() }
    } catch {
      let failure = line.locating(Failure(error))
      let code = console.report(failure)
      for send in sends where code != .usage {
        for route in send.routes { send.report(for: route).abandon(with: failure) }
      }
      return code
    }
    if count == 0 { sends[0].routes = [try await sends[0].caller.pick(for: .to)] }
    return try await withThrowingTaskGroup(of: ExitCode.self) { group in
      for send in sends { group.addTask { try await send.run() } }
      return ExitCode(combining: try await group.reduce(into: []) { $0.append($1) })
    }
  }

  /// Empty for a destination on this machine in cp's spelling, and if the user is yet to pick one.
  private static func takePeers(from line: inout Arguments, _ console: Console) async throws -> [BytePath] {
    try SendSources.checkInputIsReadOnce(line)
    try AmbiguousLines(line).checkDefaultPeerIsMeant()
    if line.has(.peersFrom) { return try await offload("list") { [line] in try line.peers() } }
    if line.has(.to) { return line.all(.to) }
    if let last = line.operands.last, last.isRemotePath, !last.exists,
      line.operands.count > 1 || line.has(.filesFrom) || line.has(.exec)
    {
      return [line.operands.removeLast()]
    }
    try AmbiguousLines(line).checkLastSourceIsNoPeer()
    if line.hasPeerSections, !line.isSCP { line = try await line.pickingPeer(for: .to, console) }
    return []
  }

  private mutating func load() async throws {
    try await sources.load(arguments, console)
    console.tellOfOmissions(arguments)
    try sources.check(peerCount: peerCount)
    if checksums != nil, let stream = sources.firstStream {
      throw Failure.usage("--checksums reads each file again, which \(stream) cannot be")
    }
    if arguments.has(.follow), let stream = sources.firstStream {
      throw Failure.usage("--watch is for files and folders, and not for \(stream)")
    }
    try await caller.loadKey(arguments, for: routes)
  }

  private func run() async throws -> ExitCode {
    if arguments.has(.follow) { return try await watch() }
    let code = await transferToAll(forwarding: !arguments.has(.noForward))
    return await checksums?.write(after: code) ?? code
  }

  private func watch() async throws -> ExitCode {
    let followers = try Follower.all(count: routes.count, options: sources.options)
    return await withTaskGroup(of: ExitCode.self) { group in
      for (follower, route) in zip(followers, routes) {
        let loop = WatchLoop(follower: follower, route: route, caller: caller, title: sources.title) {
          resources(for: route, $0)
        }
        group.addTask { await loop.run(report(for: route)) }
      }
      return ExitCode(combining: await group.reduce(into: []) { $0.append($1) })
    }
  }

  private func transferToAll(forwarding: Bool) async -> ExitCode {
    let broadcast = Broadcast(
      sources.resources, options: sources.options, peerCount: routes.count, forwards: forwarding)
    let fleet = FleetReport(title: sources.title, peers: routes.map(\.name), console: console)
    return await fleet.following {
      await withTaskGroup(of: (index: Int, code: ExitCode).self) { group in
        for (index, route) in routes.enumerated() {
          let report = report(for: route, place: fleet.place(of: index))
          group.addTask { (index, await transfer(broadcast, on: route, report: report)) }
        }
        return await group.reduce(into: []) { $0.append($1) }.sorted { $0.index < $1.index }.map(\.code)
      }
    }
  }

  private func transfer(_ broadcast: Broadcast, on route: NamedPeer, report: TransferReport) async -> ExitCode {
    let isReached = Locked(false)
    do {
      try await promptly {
        try await caller.withSession(on: route, whileSlow: { report.showStatus("connecting…") }) { session, reply in
          isReached.value = true
          try await report.following(session) {
            try await report.part(sources.title, sources.options) {
              try await broadcast.send(
                resources(for: route, reply), to: session,
                under: reply?.folderUnderTop.flatMap(BytePath.init(hex:)) ?? "",
                onEntry: report.onEntry(noting: route.key == routes[0].key ? checksums.map { $0.note } : nil),
                progress: report.onProgress, onAlteredData: report.showAlteration)
            }
          }
          tellOfNewFolder(route, reply)
        }
      }
      return report.finish(nil)
    } catch {
      if !isReached.value { broadcast.giveUpOnPeer() }
      var failure = Failure(error)
      if failure.isInterruption {
        failure.hint =
          sources.readOnce.map { "Running the command again starts \($0) from the beginning." }
          ?? Hint.forCommand(Hint.resume)
      }
      return report.finish(failure)
    }
  }

  /// As for scp, a path that is no folder at the peer is the new name of a single file.
  private func resources(for route: NamedPeer, _ reply: SSHSetup.Reply?) -> [Resource] {
    if let name = route.local?.fileName, let file = sources.onlyFile { return [file.renamed(name)] }
    guard let ssh = route.ssh, ssh.mayNameFile, reply?.hasFolder == false, let file = sources.onlyFile,
      let name = ssh.target.folder.components.last
    else { return sources.resources }
    return [file.renamed(name)]
  }

  /// Whoever is used to scp has meant the path as a new name.
  private func tellOfNewFolder(_ route: NamedPeer, _ reply: SSHSetup.Reply?) {
    let isNew = route.local.map { $0.isNew && $0.fileName == nil } ?? (reply?.hasFolder == false)
    guard isNew, peerCount < 2, route.ssh?.mayNameFile != true,
      let folder = route.local?.folder ?? route.ssh?.target.plainFolder,
      folder.bytes.last != .slash, let name = sources.onlyName, !sources.options.isDryRun, !sources.options.verifies
    else { return }
    let option = sources.onlyFile == nil ? "add `--as .`" : "use --as."
    console.say(
      "\"\(folder)\" is a new folder\(route.ssh == nil ? "" : " there"), so the copy is \(folder.appending(name)). To rename it instead, \(option)"
    )
  }

  private func report(for route: NamedPeer, place: FleetReport.Place? = nil) -> TransferReport {
    TransferReport(.sender, peer: route.name, isOneOfMany: peerCount > 1, place: place, console: console)
  }

  private init(_ line: Arguments, to peers: [BytePath], _ console: Console) throws {
    var arguments = line
    if arguments.isSCP { try AmbiguousLines(arguments).checkDestinationIsSingle(peers.first) }
    if arguments.isSCP, peers.isEmpty, !arguments.has(.peersFrom), let last = arguments.operands.popLast() {
      try AmbiguousLines(arguments).checkIsNoPeer(last)
      routes = [try NamedPeer(folder: last, arguments)]
    }
    if arguments.has(.follow), let other = [Option.dryRun, .snapshot, .checksums].first(where: arguments.has) {
      throw Failure.usage("\(other.flag) cannot be used with --watch")
    }
    (sources, self.arguments) = (try SendSources(arguments), arguments)
    (caller, checksums) = (try Caller(arguments, console), try ChecksumList(arguments, console))
    var seen: Set<BytePath> = []
    for word in peers {
      if word.isRemotePath { try AmbiguousLines(arguments).check(remoteDestination: word) }
      if case let route = try NamedPeer(word, after: .to, arguments), seen.insert(route.key).inserted {
        routes.append(route)
      }
    }
    guard !routes.isEmpty || caller.keyboard != nil else { throw Failure.noPeer(for: .to) }
    if arguments.isSCP, sources.onlyFile != nil, let folder = routes.first?.ssh?.target.folder,
      folder.bytes.last != .slash
    {
      let names = folder.components.dropFirst(routes[0].ssh?.target.isAtOtherHome == true ? 1 : 0)
      routes[0].ssh?.mayNameFile = names.last.flatMap { Name($0) } != nil
    }
    if arguments.isSCP, sources.onlyFile != nil, !routes.isEmpty { try routes[0].local?.takeAsFileName() }
    for route in routes { try route.local?.checkIsNoFile() }
    for option in [Option.remoteConflict, .backupDir] where arguments.has(option) {
      guard routes.isEmpty || routes.contains(where: \.isReceiver) else { continue }
      throw Failure.usage(
        "\(option.flag) applies only to ssh peers (host:dir, ssh://…) and to folders here",
        hint: "Other receivers choose: `p2pcp recv \(option.flag)`.")
    }
  }
}
