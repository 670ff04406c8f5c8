import P2PSystem
import P2PWire

/// Goes through the sources depth first, an entry at a time, in memory that grows only with the depth.
package final class Walk {
  package struct Plan: Sendable {
    package var sources: [Source]
    package var list: PathList
    /// The folders, under the receiver's, that all of it goes into.
    package var prefix: [Name]
    package var excludes: Excludes

    package init(
      sources: [Source], list: PathList = PathList([]), prefix: [Name] = [], excludes: Excludes = Excludes(lines: [])
    ) {
      (self.sources, self.list, self.prefix, self.excludes) = (sources, list, prefix, excludes)
    }
  }

  package struct Step {
    package let entry: Entry
    package let folder: FolderNode
    package var file: SourceFile?
    /// It is one of `Plan.sources`.
    package var isNamed = false
  }

  /// A folder that is being listed.
  private struct Level {
    /// It has no name if its contents are sent without it.
    let node: FolderNode
    let identity: FileIdentity
    /// What the excludes see: the path from the source's top.
    let patternPath: BytePath
    var listing: Listing
  }

  private let plan: Plan
  private let folders: FolderCache
  private let top = FolderNode()
  private let laterSources: AnyIterator<Source>
  private var upcoming: Source?
  private var isUpcomingIncluded = false
  /// The folders that lead to the present source.
  private var way: [FolderNode] = []
  private var levels: [Level] = []

  package init(_ plan: Plan, folders: FolderCache) {
    (self.plan, self.folders) = (plan, folders)
    // What is named brings all that is listed under the same name.
    let named = Set(plan.sources.compactMap(\.names.first))
    let listed = plan.list.sources.lazy.filter { $0.names.first.map(named.contains) != true }
    laterSources = AnyIterator([AnySequence(plan.sources), AnySequence(listed)].joined().makeIterator())
    upcoming = laterSources.next()
  }

  /// Nil at the end. Trouble with an entry is told as that entry; only a listing that breaks off throws.
  ///
  /// Any number of excluded names may lie before the next entry, so `noteProgress` is called for each.
  package func next(noteProgress: () throws -> Void) throws -> Step? {
    while !levels.isEmpty || upcoming != nil || !way.isEmpty {
      if let step = levels.isEmpty ? try approachSource() : try continueListing() { return step }
      try noteProgress()
    }
    return nil
  }

  private func approachSource() throws -> Step? {
    if let source = upcoming, !isUpcomingIncluded {
      if isExcluded(source) { advance() } else { isUpcomingIncluded = true }
      return nil
    }
    let wanted = upcoming.map { plan.prefix + $0.names.dropLast() } ?? []
    let folder = way.last ?? top
    guard let source = upcoming, wanted.starts(with: way.compactMap(\.name)) else {
      return Step(entry: .endOfFolder, folder: way.removeLast())
    }
    if way.count < wanted.count {
      let name = wanted[way.count]
      guard way.count < Limits.depth else {
        let tooDeep = source.names[...(way.count - plan.prefix.count)]
        while upcoming?.names.starts(with: tooDeep) == true { advance() }
        return Step(entry: .omitted(name, .failed(Self.tooDeep)), folder: folder)
      }
      let isPrefix = way.count < plan.prefix.count
      let node = FolderNode(
        parent: folder, name: name, localPath: way.count == plan.prefix.count ? name.path : nil, isPassage: true)
      way.append(node)
      return Step(entry: .folder(name, isPrefix ? nil : try? Attributes(folders.open(node).status())), folder: folder)
    }
    advance()
    guard let name = source.names.last else { return try enterContents(of: source, as: folder) }
    var step = try visit(name, in: folder, source: source, patternPath: source.isListed ? source.path : "")
    step?.isNamed = !source.isListed
    return step
  }

  private func advance() { (upcoming, isUpcomingIncluded) = (laterSources.next(), false) }

  /// A folder that the user named is always sent, since the patterns are about what is in it.
  private func isExcluded(_ source: Source) -> Bool {
    guard !plan.excludes.isEmpty, !source.names.isEmpty else { return false }
    let isFolder = (try? folders.root.status(of: source.path, following: folders.followsLinks))?.kind == .folder
    guard source.isListed else {
      return !isFolder && plan.excludes.excludes(source.path.components.last ?? "", isFolder: false)
    }
    return source.names.indices.contains { index in
      plan.excludes.excludes(
        BytePath(Array(source.names[...index])), isFolder: isFolder || index < source.names.count - 1)
    }
  }

  private func enterContents(of source: Source, as folder: FolderNode) throws -> Step? {
    do {
      let handle = try folders.root.open(source.path, .folder(following: true))
      let (node, identity) = (FolderNode(parent: folder, localPath: source.path), try handle.status().identity)
      levels.append(Level(node: node, identity: identity, patternPath: "", listing: try Listing(handle)))
      return nil
    } catch {
      throw Fault(.source, "the sender cannot list \"\(source.path)\": \(error)")
    }
  }

  private func continueListing() throws -> Step? {
    let (folder, parentPattern) = (levels[levels.count - 1].node, levels[levels.count - 1].patternPath)
    let name: Name?
    do { name = try levels[levels.count - 1].listing.next() } catch {
      throw Fault(.source, "the sender cannot list \"\(folder.name?.path ?? ".")\": \(error)")
    }
    guard let name else {
      return levels.removeLast().node.name == nil ? nil : Step(entry: .endOfFolder, folder: folder)
    }
    return try visit(
      name, in: folder, source: nil, patternPath: plan.excludes.isEmpty ? "" : parentPattern.appending(name.path))
  }

  private func visit(_ name: Name, in folder: FolderNode, source: Source?, patternPath: BytePath) throws -> Step? {
    func omit(_ outcome: Outcome) -> Step { Step(entry: .omitted(name, outcome), folder: folder) }
    func isExcluded(isFolder: Bool) -> Bool {
      source == nil && !patternPath.isEmpty && plan.excludes.excludes(patternPath, isFolder: isFolder)
    }
    // A listed path is reached folder by folder, since the kernel takes no path as long as a deep one can be.
    let localPath = source.flatMap { $0.names.count == 1 ? $0.path : nil }
    let (path, home) = localPath.map { ($0, top) } ?? (name.path, folder)
    do {
      let parent = try folders.open(home)
      guard let status = try parent.status(of: path, following: folders.followsLinks) else {
        throw SystemError.notFound
      }
      if isExcluded(isFolder: status.kind == .folder) { return nil }
      switch status.kind {
      case .file:
        let file = try SourceFile(path, in: home, status: status, through: folders)
        return Step(entry: .file(name, file.info), folder: folder, file: file)
      case .link:
        return Step(entry: .link(name, target: try parent.readLink(path), modified: status.modified), folder: folder)
      case .special:
        return omit(.skipped("it is not a file, folder or link"))
      case .folder:
        // No receiver takes that name, and a folder that was received must be fit to be sent on.
        if source == nil, name == .backupFolder { return omit(.skipped("it holds the backups of a receiver")) }
        if levels.contains(where: { $0.identity == status.identity }) { return omit(.failed(Self.loop)) }
        if way.count + levels.count >= Limits.depth { return omit(.failed(Self.tooDeep)) }
        let handle = try parent.open(path, .folder(following: folders.followsLinks))
        let node = FolderNode(parent: folder, name: name, localPath: localPath)
        levels.append(
          Level(node: node, identity: status.identity, patternPath: patternPath, listing: try Listing(handle)))
        folders.remember(handle, as: node)
        return Step(entry: .folder(name, Attributes(status)), folder: folder)
      }
    } catch {
      if isExcluded(isFolder: false) { return nil }
      if let failure = error as? SourceFile.ReadFailure { return try omit(failure.outcome) }
      let error = error as? SystemError ?? .inputOutput
      let isLink = (try? folders.open(home).status(of: path))?.kind == .link
      if isLink { return omit(.failed(error == .linkLoop ? Self.loop : "its link leads nowhere: \(error)")) }
      return try omit(
        (error == .notFound && source == nil ? .vanished : SourceFile.ReadFailure.unreadable(error)).outcome)
    }
  }

  private static let loop = "it is a link that leads round in a loop"
  private static let tooDeep = "it lies more than \(Limits.depth) folders deep"
}

/// A folder's names, each batch sorted so that like files meet in a chunk.
///
/// It reads one batch ahead, so that a folder of ordinary size is closed before the walk goes down from it.
private struct Listing {
  private var handle: (any Handle)?
  private var names: [Name] = []
  private var ahead: [Name]

  init(_ handle: any Handle) throws {
    ahead = try handle.nextNames()
    self.handle = handle
  }

  mutating func next() throws -> Name? {
    if names.isEmpty, !ahead.isEmpty {
      names = ahead.sorted(by: >)
      ahead = try handle?.nextNames() ?? []
      if ahead.isEmpty { handle = nil }
    }
    return names.popLast()
  }
}
