import P2PSystem
import P2PWire

extension Shares {
  /// The walk that answers a fetch. Throws if anything that it names cannot be had.
  package func plan(for request: ReadRequest) throws -> Walk.Plan {
    let folders = try folderCache(for: request)
    var (sources, taken): ([Source], [Name: FileIdentity]) = ([], [:])
    let isListed = request.kind == .fetchListed
    let list = PathList(isListed ? request.paths : [])
    try list.check()
    let paths = isListed ? list.sources.map(\.path) : request.paths.isEmpty ? [""] : request.paths
    for path in paths {
      var spots = try find(path, matchingWildcards: !isListed, through: folders)
      if !isListed, request.name == nil { spots = try spots.flatMap { try named($0, through: folders) } }
      for spot in spots {
        let names = try isListed ? spot.names.compactMap { Name($0) } : names(for: spot, as: request.name)
        if !isListed, let name = names.first, let other = taken.updateValue(spot.status.identity, forKey: name) {
          if other == spot.status.identity { continue }
          throw Fault(.invalidArgument, "two sources are named \"\(name)\"", hint: Hint.renameOne)
        }
        // Among several, one that cannot be read fails by itself.
        let isAlone = paths.count == 1 && spots.count == 1
        sources.append(try source(at: spot, as: names, isListed: isListed, folders, mustBeReadable: isAlone))
        if sources.count > Limits.matches { throw Fault.tooManyMatches }
      }
    }
    guard request.name == nil || sources.count == 1 else {
      throw Fault(.invalidArgument, "\(sources.count) sources cannot all have one name")
    }
    var plan = Walk.Plan(sources: sources, excludes: Excludes(lines: request.excludes))
    (plan.options, plan.sync, plan.hidden) = (request.walk, request.sync, folders.hidden)
    plan.safeguards = request.safeguards
    try plan.check()
    return plan
  }

  /// Gives each item of a listing as it is found. A folder that is named stands for what it holds.
  package func list(_ request: ReadRequest, noteProgress: () throws -> Void, _ found: (ListedItem) throws -> Void)
    throws
  {
    let folders = try folderCache(for: request)
    let path = request.paths.first ?? ""
    for spot in try find(path, matchingWildcards: true, through: folders) {
      let isNamed = spot.names.last.map { $0 == path.components.last || $0 == "/" } ?? true
      let target = isConfined ? spot.status : try? folders.open(folder(at: spot)).status()
      let showsContents = isNamed && target?.kind == .folder
      let names = showsContents ? [] : try names(for: spot, as: nil)
      let start = spot.names.dropLast(names.count).reduce(BytePath("")) { $0.appending($1) }
      var plan = Walk.Plan(sources: [
        try source(at: spot, as: names, isListed: false, folders, mustBeReadable: showsContents)
      ])
      plan.entersFolders = request.kind == .listAll
      let walk = Walk(plan, folders: folders)
      while let step = try walk.next(noteProgress: noteProgress) {
        if let item = ListedItem(step, under: start) { try found(item) }
      }
    }
  }

  /// The walk of the one thing that has this very path, or without a path of all the shares. If it `isFolder`, a walk
  /// for a `listing` gives only the names in it.
  package func plan(exactly path: BytePath, listing: Bool) throws -> (plan: Walk.Plan, isFolder: Bool) {
    let (folders, isTop) = (makeFolderCache(followsLinks: false), path.components.isEmpty)
    let spots = try find(path, matchingWildcards: isTop, through: folders)
    let isFolder = isTop || spots[0].status.kind == .folder
    var plan = Walk.Plan(
      sources: try spots.map { spot in
        let names = listing && isFolder && !isTop ? [] : try names(for: spot, as: nil)
        return try source(at: spot, as: names, isListed: false, folders, mustBeReadable: !isTop)
      })
    (plan.entersFolders, plan.hidden) = (!listing, folders.hidden)
    return (plan, isFolder)
  }

  private func folderCache(for request: ReadRequest) throws -> FolderCache {
    guard !request.walk.followsLinks || !isConfined else { throw Fault.linksAreNotFollowed }
    return makeFolderCache(followsLinks: request.walk.followsLinks)
  }

  /// None for a folder that has no name of its own, such as `..`: it stands for its contents.
  private func names(for spot: Spot, as chosen: BytePath?) throws -> [Name] {
    guard let chosen else { return spot.ownName.map { [$0] } ?? [] }
    return chosen.names == [] ? [] : [try Name(chosen: chosen)]
  }

  private func source(
    at spot: Spot, as names: [Name], isListed: Bool, _ folders: FolderCache, mustBeReadable: Bool
  )
    throws -> Source
  {
    let shown = spot.names.reduce(BytePath("")) { $0.appending($1) }
    let (home, path) = names.isEmpty ? (folder(at: spot), ".") : (spot.home, spot.path)
    do {
      if mustBeReadable, names.isEmpty || spot.status.kind == .file || spot.status.kind == .folder {
        let status = try folders.open(home).open(path, .read(following: folders.followsLinks)).status()
        if folders.hides(nil, status) { throw SystemError.notFound }
      }
    } catch let error as SystemError {
      throw Fault(.source, "the sender cannot read \"\(shown)\": \(error)")
    }
    return Source(
      shared: path, in: home, spot.status, named: spot.ownName, as: names, filter: spot.filter, isListed: isListed)
  }
}

extension ListedItem {
  /// Nil for what a fetch would skip.
  package init?(_ step: Walk.Step, under start: BytePath) {
    guard let name = step.entry.name else { return nil }
    let path = start.appending(step.folder.path(of: name))
    switch step.entry {
    case .file(_, let info): self.init(path, .file, size: info.size, modified: info.attributes.modified)
    case .folder(_, let attributes?): self.init(path, .folder, size: 0, modified: attributes.modified)
    case .link(_, _, let modified): self.init(path, .link, size: 0, modified: modified)
    case .omitted(_, .failed(let reason)):
      self.init(path, .folder, size: 0, modified: Timestamp(seconds: 0))
      failure = reason
    default: return nil
    }
  }
}
