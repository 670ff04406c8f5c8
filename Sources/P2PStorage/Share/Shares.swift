import P2PSystem
import P2PWire

/// What a peer may read: a `SharedFolders`, or for one that has logged in an `AccountFiles`.
package protocol Shares: Sendable {
  var names: [Name] { get }
  /// The tool's own files and folders.
  var ownPaths: [BytePath] { get }
  /// No link is followed, a name is served only as it is spelled, and nothing shows of what lies outside.
  var isConfined: Bool { get }

  /// Where a path begins. The patterns that it uses up for that are taken.
  func start(
    of path: BytePath, taking patterns: inout ArraySlice<NamePattern>, matchingWildcards: Bool, _ folders: FolderCache
  ) throws -> [Spot]
  func absence(of path: BytePath) -> Fault
}

/// A name that a reader may reach.
package struct Spot {
  /// The reader's path to it.
  let names: [BytePath]
  let path: BytePath
  let home: FolderNode
  let status: FileStatus
  /// What the sharer leaves out inside it.
  let filter: Filter

  var ownName: Name? { names.last.flatMap { Name($0) } }
}

extension Shares {
  /// The tool's own files are looked up anew each time, since they are replaced when they change.
  func makeFolderCache(followsLinks: Bool) -> FolderCache {
    let root = LinuxHandle.workingFolder
    let own = ForbiddenNames(ownPaths: ownPaths, homes: isConfined ? Machine.homes : [], from: root)
    let hidden = Hidden(files: Set(own.ownFiles), homes: own.homes, isConfined: isConfined)
    return FolderCache(root: root, followsLinks: followsLinks, hidden: hidden, ownRemovals: nil)
  }

  /// What a path names, in order. The empty path names each share, or the account's base folder.
  func find(_ path: BytePath, matchingWildcards: Bool, through folders: FolderCache) throws -> [Spot] {
    var patterns = path.components.map(NamePattern.init)[...]
    var spots = try start(of: path, taking: &patterns, matchingWildcards: matchingWildcards, folders)
    for pattern in patterns {
      var next: [Spot] = []
      for spot in spots { try find(pattern, in: spot, matchingWildcards: matchingWildcards, folders, into: &next) }
      spots = next
    }
    if path.bytes.last == .slash { spots = try spots.compactMap { try followed($0, folders) } }
    guard !spots.isEmpty else { throw absence(of: path) }
    return spots
  }

  /// What a path with a slash at its end names: as for the kernel, the folder that a link leads to.
  private func followed(_ spot: Spot, _ folders: FolderCache) throws -> Spot? {
    guard spot.status.kind == .link else { return spot }
    guard !isConfined else { throw Fault.linksAreNotFollowed }
    let path = BytePath(spot.path.bytes + [.slash])
    return (try? folders.open(spot.home).status(of: path)).map {
      Spot(names: spot.names, path: path, home: spot.home, status: $0, filter: spot.filter)
    }
  }

  /// A folder without a name of its own, such as `..`, stands for each thing that it holds.
  func named(_ spot: Spot, through folders: FolderCache) throws -> [Spot] {
    guard spot.ownName == nil else { return [spot] }
    var spots: [Spot] = []
    for pattern: BytePath in [".*", "*"] {
      try find(NamePattern(pattern), in: spot, matchingWildcards: true, folders, into: &spots)
    }
    return spots
  }

  /// The folder that a spot is, or in an account that it links to.
  func folder(at spot: Spot) -> FolderNode { FolderNode(localPath: spot.path, home: spot.home, isPassage: !isConfined) }

  private func find(
    _ pattern: NamePattern, in outer: Spot, matchingWildcards: Bool, _ folders: FolderCache, into spots: inout [Spot]
  )
    throws
  {
    let node = folder(at: outer)
    guard let handle = try? folders.open(node) else { return }
    let latest = isConfined || matchingWildcards ? handle.snapshot(linkedAs: pattern.text) : nil
    let rules =
      folders.hidden?.homes.contains(outer.status.identity) == true ? outer.filter.hidingDotNames : outer.filter
    func spot(_ path: BytePath) -> Spot? {
      let (spelled, path) = (path, latest?.path ?? path)
      let name = Name(path)
      guard name != nil || !isConfined, let status = try? handle.status(of: path, following: folders.followsLinks),
        !folders.hides(name, status), name.map({ rules.excludes($0, isFolder: status.kind == .folder) }) != true
      else { return nil }
      let filter = name.map(outer.filter.entering) ?? outer.filter
      return Spot(names: outer.names + [spelled], path: path, home: node, status: status, filter: filter)
    }
    // Under another spelling, a volume that folds names would give what the patterns hide.
    var spelling = CaseFoldCheck()
    if let exact = spot(pattern.text),
      !isConfined || (try? Name(pattern.text).map { try spelling.isExact($0, in: handle) }) == true
    {
      return spots.append(exact)
    }
    guard matchingWildcards, pattern.hasWildcards else { return }
    let start = spots.count
    do {
      try handle.forEachName { name in
        guard pattern.matches(name), let match = spot(name.path), match.status.kind != .special else { return }
        spots.append(match)
        if spots.count > Limits.matches { throw Fault.tooManyMatches }
      }
    } catch is SystemError {}
    spots[start...].sort { $0.path.precedes($1.path) }
  }
}

extension Fault {
  static let linksAreNotFollowed = Fault(
    .source, "a share's links are never followed", hint: "They arrive as links. Through ssh they can be.")

  static let tooManyMatches = Fault(
    .limit, "the wildcards match more than \(Limits.matches) names", hint: "Ask for the folder, and exclude the rest.")

}
