import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// Resources that have been checked and sorted into transfers: one for all files and folders, and one for each stream.
struct SendPlan: Sendable {
  enum Stream {
    case url(String)
    case pipe(PipeSource)
    case descriptor(Int32)
    case command(BytePath)
  }

  /// Tells a source that is named twice from two sources that would take the same name.
  private enum Identity: Equatable {
    case file(FileIdentity?)
    case content(FileIdentity, of: BytePath)
    case url(String)
    case descriptor(Int32)
    case command(BytePath)
  }

  let options: SendOptions
  let folder: [Name]
  var files: Walk.Plan?
  private(set) var streams: [(Stream, Name)] = []
  private var taken: [Name: Identity] = [:]

  init(_ resources: [Resource], options: SendOptions) throws {
    self.options = options
    folder = try options.folderNames()
    guard options.context.count <= Limits.context else { throw Fault(.limit, "an offer's context has at most 2 KiB") }
    let excludes = options.allExcludes
    let (root, follows) = (LinuxHandle.workingFolder, options.followsLinks)
    var (sources, lists): ([Source], [PathList]) = ([], [])
    // A wildcard may have named one that cannot be read. And the first run of a move takes sources away, after which the
    // same command must still finish the job.
    let hasSource = resources.contains {
      if case .file(let path) = $0.origin { (try? root.status(of: path)) != nil } else { false }
    }
    let postponed: [SystemError] =
      resources.count > 1 && hasSource ? [.accessDenied] + (options.removesSources ? [.notFound] : []) : []
    for resource in resources {
      switch resource.origin {
      case .file(let path):
        // Among several, a wildcard may have named that link beside its snapshot.
        let typed = resources.count == 1 && path.isLatestSnapshot ? BytePath(path.bytes + [.slash]) : path
        let source = try Source(typed, as: resource.name, followsLinks: follows, from: root, postponing: postponed)
        if source.names.isEmpty, resources.count > 1 { try takeContents(of: source, leavingOut: excludes) }
        if let name = source.names.first, try !take(name, for: .file(source.identity)) { continue }
        if let name = source.names.first, let pipe = PipeSource(source.path, followsLinks: follows) {
          if !excludes.excludes(path.components.last ?? "", isFolder: false) { streams.append((.pipe(pipe), name)) }
        } else {
          sources.append(source)
        }
      case .list(let list):
        try list.check()
        lists.append(list)
      case .url(let url):
        let name = try Name(chosen: resource.name ?? Self.name(of: url))
        if try take(name, for: .url(url)) { streams.append((.url(url), name)) }
      case .descriptor(let number):
        let name = try Name(chosen: resource.name ?? "")
        if try take(name, for: .descriptor(number)) { streams.append((.descriptor(number), name)) }
      case .command(let line):
        let name = try Name(chosen: resource.name ?? "")
        if try take(name, for: .command(line)) { streams.append((.command(line), name)) }
      }
    }
    let list = lists.count == 1 ? lists[0] : PathList(lists.lazy.flatMap { $0.sources.lazy.map(\.path) })
    if !taken.isEmpty {
      for name in list.topNames where taken[name] != nil {
        _ = try take(name, for: .file(try? root.status(of: name.path, following: follows)?.identity))
      }
    }
    if options.verifies, let (_, name) = streams.first {
      throw Fault(.invalidArgument, "\"\(name)\" is a pipe or a URL, and cannot be verified")
    }
    if options.snapshots != nil, streams.count + (sources.isEmpty && list.isEmpty ? 0 : 1) > 1 {
      throw Fault(.invalidArgument, "a pipe or a URL can be in a snapshot only by itself")
    }
    guard !sources.isEmpty || !list.isEmpty || streams.isEmpty else { return }
    var plan = Walk.Plan(sources: sources, list: list, prefix: folder, excludes: excludes)
    (plan.options, plan.sync, plan.hasStreams) = (options.walk, options.sync, !streams.isEmpty)
    plan.safeguards = options.safeguards
    try plan.check()
    files = plan
  }

  /// The paths among the sources that can be read only once.
  var pipes: [BytePath] { streams.compactMap { if case .pipe(let pipe) = $0.0 { pipe.path } else { nil } } }

  /// For a folder whose contents go beside other sources.
  private mutating func takeContents(of source: Source, leavingOut excludes: Excludes) throws {
    let folder = try LinuxHandle.workingFolder.open(source.path, .folder(following: true))
    try folder.forEachName { name in
      guard let status = try folder.status(of: name.path),
        !excludes.excludes(name.path, isFolder: status.kind == .folder)
      else { return }
      _ = try take(name, for: .content(status.identity, of: source.path))
    }
  }

  /// Returns false if the same source has the name already.
  private mutating func take(_ name: Name, for identity: Identity) throws -> Bool {
    guard let owner = taken.updateValue(identity, forKey: name) else { return true }
    guard owner == identity else {
      throw Fault(.invalidArgument, "two sources are named \"\(name)\"", hint: Hint.renameOne)
    }
    return false
  }

  private static func name(of url: String) throws -> BytePath {
    let source = try Fault.reading("the URL") { try HTTPSource(url: url, timeout: .zero) }
    guard let name = HTTPSource.name(of: url) else {
      throw Fault(.invalidArgument, "\(source.shownURL) does not end in a file name", hint: Hint.giveName)
    }
    return name
  }

  func proposal(for plan: Walk.Plan) -> Proposal { completed(plan.proposal) }

  func proposal(forStream name: Name) -> Proposal {
    var proposal = completed(Proposal(kind: .stream, names: [name]))
    (proposal.sync.keepsNewer, proposal.sync.aim) = (options.keepsNewer, options.sync.aim)
    proposal.sourceKeys = [Checksum(ofSourceNamed: name)]
    return proposal
  }

  func proposal(for source: HTTPSource, named name: Name, head: HTTPSource.Head) -> Proposal {
    var proposal = proposal(forStream: name)
    (proposal.size, proposal.modified) = (head.size, head.modified)
    proposal.version = head.validator.map { Checksum(of: Array("\(source.urlWithoutLogin) \($0)".utf8)) }
    return proposal
  }

  private func completed(_ proposal: Proposal) -> Proposal {
    var proposal = proposal
    (proposal.folder, proposal.context, proposal.isDryRun) = (folder, options.context, options.isDryRun)
    proposal.comparesContents = options.comparesContents || options.removesSources
    return proposal
  }
}

extension Fault {
  /// Blames the source for what goes wrong in `body`.
  static func reading<Result>(_ source: String, _ body: () throws -> Result) throws -> Result {
    do {
      return try body()
    } catch let error where error is HTTPError || error is SystemError {
      throw Fault(.source, "the sender cannot read \(source): \(error)")
    }
  }
}
