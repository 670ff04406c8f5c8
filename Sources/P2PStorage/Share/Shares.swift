import P2PSystem
import P2PWire

/// What peers may read. The links on the way to a share are followed once, at the start. Each request finds the share
/// anew, and all in it, a name at a time and through no link. Only `account` is without those bounds.
package struct Shares: Sendable {
  /// A name that a reader may reach.
  struct Spot {
    /// The reader's path to it.
    let names: [BytePath]
    let path: BytePath
    let home: FolderNode
    let status: FileStatus
    /// What the sharer leaves out inside it.
    let filter: Filter
  }

  private struct Share {
    let name: Name
    /// Absolute, and without a link.
    let path: BytePath
    let isFolder: Bool
  }

  private var shares: [Share] = []
  private var excludes = Excludes(lines: [])
  /// Where the relative paths of an `account` start.
  private var base: BytePath?
  /// The tool's own files and folders.
  private let ownPaths: [BytePath]

  package init(_ paths: [BytePath], excludes: Excludes, hiding ownPaths: [BytePath]) throws {
    (self.ownPaths, self.excludes) = (ownPaths, excludes)
    let folders = makeFolderCache(followsLinks: false)
    for path in paths {
      do {
        let real = try path.resolved()
        guard let status = try folders.root.status(of: real), status.kind != .special else {
          throw Fault(.invalidArgument, "\"\(path)\" is no file or folder, and cannot be shared")
        }
        let way = real.components.reduce(into: [BytePath("/")]) { $0.append($0[$0.count - 1].appending($1)) }
        guard try !way.compactMap({ try folders.root.status(of: $0) }).contains(where: { folders.hides(nil, $0) })
        else {
          throw Fault(.invalidArgument, "\"\(path)\" is part of the configuration or the key, which are never shared")
        }
        _ = try folders.root.open(real, .read(following: false))
        let name = try Source.ownName(of: path)
        if let other = shares.first(where: { $0.name == name }) {
          if other.path == real { continue }
          throw Fault(
            .invalidArgument, "two shares are named \"\(name)\"", hint: "Share one through a link of another name.")
        }
        shares.append(Share(name: name, path: real, isFolder: status.kind == .folder))
      } catch let error as SystemError {
        throw Fault(.source, "cannot share \"\(path)\": \(error)", hint: "Check the path and its permissions.")
      }
    }
    // As for a sender's sources.
    let included = shares.filter { !excludes.excludes($0.name.path, isFolder: $0.isFolder) }
    shares = included.isEmpty ? shares.filter(\.isFolder) : included
  }

  /// All that this account may read, as the kernel finds it: for a reader who has logged in as that account.
  package init(accountAt base: BytePath, hiding ownPaths: [BytePath]) { (self.base, self.ownPaths) = (base, ownPaths) }

  package var names: [Name] { shares.map(\.name) }

  /// The tool's own files are looked up anew each time, since they are replaced when they change.
  func makeFolderCache(followsLinks: Bool) -> FolderCache {
    let root = LinuxHandle.workingFolder
    let own = ForbiddenNames(ownPaths: ownPaths, homes: isConfined ? Machine.homes : [], from: root)
    let hidden = Hidden(files: own.ownFiles, homes: own.homes, isConfined: isConfined)
    return FolderCache(root: root, followsLinks: followsLinks, hidden: hidden, ownRemovals: nil)
  }

  var isConfined: Bool { base == nil }

  /// What a path names, in order. The empty path names each share, or the account's base folder.
  func find(_ path: BytePath, matchingWildcards: Bool, through folders: FolderCache) throws -> [Spot] {
    var patterns = path.components.map(NamePattern.init)[...]
    var spots: [Spot]
    if let base {
      let start = FolderNode(localPath: path.isAbsolute ? "/" : base)
      guard let status = try? folders.open(start).status() else { throw absence(of: base) }
      spots = [Spot(names: path.isAbsolute ? ["/"] : [], path: ".", home: start, status: status, filter: Filter())]
    } else {
      let first = patterns.popFirst()
      let exact = shares.filter { $0.name.path == first?.text }
      let matching = exact.isEmpty && matchingWildcards ? shares.filter { first?.matches($0.name) != false } : exact
      spots = path.isAbsolute ? [] : matching.compactMap { try? open($0, folders) }
    }
    for pattern in patterns {
      var next: [Spot] = []
      for spot in spots { try find(pattern, in: spot, matchingWildcards: matchingWildcards, folders, into: &next) }
      spots = next
    }
    if path.bytes.last == .slash { spots = try spots.compactMap { try followed($0, folders) } }
    guard !spots.isEmpty else { throw absence(of: path) }
    return spots
  }

  private func open(_ share: Share, _ folders: FolderCache) throws -> Spot {
    let (folder, inner) = share.isFolder ? (share.path, ".") : (share.path.folder, share.path.components.last ?? ".")
    let handle = try folder.components.reduce(folders.root.open("/", .passage)) { outer, name in
      let (status, next) = (try outer.status(of: name), try outer.open(name, .passage))
      guard let status, status.kind == .folder, try next.status().identity == status.identity,
        !folders.hides(nil, status)
      else { throw SystemError.notFound }
      return next
    }
    guard let status = try handle.status(of: inner), !folders.hides(nil, status) else { throw SystemError.notFound }
    return Spot(
      names: [share.name.path], path: inner, home: FolderNode(localPath: folder, held: handle), status: status,
      filter: Filter().adding(excludes, from: .sharer, underSource: share.name.path))
  }

  /// What a path with a slash at its end names: as for the kernel, the folder that a link leads to.
  private func followed(_ spot: Spot, _ folders: FolderCache) throws -> Spot? {
    guard spot.status.kind == .link else { return spot }
    guard !isConfined else { throw Self.linksAreNotFollowed }
    let path = BytePath(spot.path.bytes + [.slash])
    return (try? folders.open(spot.home).status(of: path)).map {
      Spot(names: spot.names, path: path, home: spot.home, status: $0, filter: spot.filter)
    }
  }

  /// A folder without a name of its own, such as `..`, stands for each thing that it holds.
  func named(_ spot: Spot, through folders: FolderCache) throws -> [Spot] {
    guard spot.names.last.flatMap({ Name($0) }) == nil else { return [spot] }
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
    let rules =
      folders.hidden?.homes.contains(outer.status.identity) == true ? outer.filter.hidingDotNames : outer.filter
    func spot(_ path: BytePath) -> Spot? {
      let name = Name(path)
      guard name != nil || !isConfined, let status = try? handle.status(of: path, following: folders.followsLinks),
        !folders.hides(name, status), name.map({ rules.excludes($0, isFolder: status.kind == .folder) }) != true
      else { return nil }
      let filter = name.map(outer.filter.entering) ?? outer.filter
      return Spot(names: outer.names + [path], path: path, home: node, status: status, filter: filter)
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
        if spots.count > Limits.matches { throw Self.tooManyMatches }
      }
    } catch is SystemError {}
    spots[start...].sort { $0.path.precedes($1.path) }
  }

  static let linksAreNotFollowed = Fault(
    .source, "a share's links are never followed", hint: "They arrive as links. Through ssh they can be.")

  static let tooManyMatches = Fault(
    .limit, "the wildcards match more than \(Limits.matches) names", hint: "Ask for the folder, and exclude the rest.")

  /// The same words for all that a reader cannot have, so that they show nothing of what is hidden.
  private func absence(of path: BytePath) -> Fault {
    let text =
      isConfined ? "nothing is shared as \"\(path)\"" : "\"\(path)\" does not exist there, or cannot be reached"
    return Fault(.source, text, hint: Hint.listShares)
  }
}
