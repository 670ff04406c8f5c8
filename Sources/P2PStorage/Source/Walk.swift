import P2PSystem
import P2PWire

/// Goes through the sources depth first, an entry at a time, in memory that grows only with the depth.
package final class Walk {
  package struct Step {
    package let entry: Entry
    package let folder: FolderNode
    package var file: SourceFile?
    /// Set for all else that has been looked at.
    package var other: (@Sendable () -> SourceName)?
    /// It is one of `Plan.sources`.
    package var isNamed = false
    /// A source of a move that was there when it was named, and is no more.
    package var hasGone = false
    /// For a folder's entry: set later if the receiver has been told to delete nothing there.
    package var isSpared: Locked<Bool>?
  }

  /// A folder that is being listed.
  struct Level {
    /// It has no name if its contents are sent without it.
    let node: FolderNode
    let mount: (UInt64, device: UInt64)
    let modified: Timestamp
    let selection: Selection
    let scope: Scope
    /// The `Extras` of this folder and those above it, which the receiver holds until they end.
    let extrasSize: Int
    /// Nil for a folder that is not gone into.
    var listing: FolderReader?
    /// A file, link or special file has been found in it or under it.
    var holdsFile: Bool
    let isSpared: Locked<Bool>?
    var hasClosingNotes = false
  }

  let plan: Plan
  let folders: FolderCache
  private let top = FolderNode()
  private let sourceSelection: SourceSelection
  private let laterSources: AnyIterator<Source>
  private var upcoming: Source?
  private var upcomingVerdict: Selection.Verdict?
  private var isUpcomingAnnounced = false
  /// The folders that lead to the present source.
  private var way: [FolderNode] = []
  // Swift's checks of these at run time would show in the time of an unchanged tree.
  @exclusivity(unchecked) private var levels: [Level] = []
  @exclusivity(unchecked) private var notes: MirrorNotes
  private let extras: ExtrasReader?
  let start = Timestamp.now

  /// With the deepest path and a page of patterns, so much still fits the first credit.
  private static let extrasOnOnePath = 40 << 10

  package init(_ plan: Plan, folders: FolderCache) {
    (self.plan, self.folders) = (plan, folders)
    // What is named brings all that is listed under the same name.
    let named = Set(plan.sources.compactMap(\.names.first))
    let listed = plan.list.sources.lazy.filter { $0.names.first.map(named.contains) != true }
    laterSources = AnyIterator([AnySequence(plan.sources), AnySequence(listed)].joined().makeIterator())
    upcoming = laterSources.next()
    extras = ExtrasReader(
      plan.sync, plan.options, leftAlone: plan.safeguards.leftAlone, ownRemovals: folders.ownRemovals)
    (sourceSelection, notes) = (SourceSelection(plan, folders: folders), MirrorNotes(plan))
  }

  /// Nil at the end. Trouble with an entry is told as that entry; only a listing that breaks off throws.
  ///
  /// Any number of excluded names may lie before the next entry, so `noteProgress` is called for each.
  package func next(noteProgress: () throws -> Void) throws -> Step? {
    while !levels.isEmpty || upcoming != nil || !way.isEmpty {
      if let note = notes.next() { return Step(entry: .note(note), folder: top) }
      if let step = levels.isEmpty ? try approachSource() : try continueListing() { return step }
      try noteProgress()
    }
    return nil
  }

  /// What the receiver is told of a version of a file.
  package func info(of file: SourceFile) -> FileInfo {
    var info = file.info
    if plan.features.contains(.safeguards) {
      info.changed = max(file.status.changed, file.folder.moved ?? file.status.changed)
      if file.status.modified.isFixedByPackers { info.version = file.status.versionKey }
    }
    guard file.status.groupBitsMayBeMask, let parent = try? folders.open(file.folder) else { return info }
    info.attributes = attributes(of: file.path, in: parent, file.status)
    return info
  }

  /// Whether a new version of a file has the `Ownership` that was announced with the old one.
  package func hasOwnership(_ file: SourceFile, as block: [UInt8]) -> Bool {
    guard let announced = try? Extras(block: block).ownership, let parent = try? folders.open(file.folder) else {
      return true
    }
    return extras?.ownership(of: file.path, in: parent, file.status, room: Limits.entryExtension) == announced
  }

  private func approachSource() throws -> Step? {
    if let source = upcoming, upcomingVerdict == nil {
      upcomingVerdict = scope(of: source) == nil ? .excluded : sourceSelection.verdict(on: source)
      if upcomingVerdict == .excluded { advance() }
      return nil
    }
    let wanted = upcoming.map { plan.prefix + $0.names.dropLast() } ?? []
    let folder = way.last ?? top
    guard let source = upcoming, wanted.starts(with: way.compactMap(\.name)) else {
      return Step(entry: .endOfFolder, folder: way.removeLast())
    }
    guard way.count == wanted.count else { return enterWay(wanted, to: source) }
    if isUpcomingAnnounced.turnOn() {
      notes.announce(source, through: folders)
      return nil
    }
    let verdict = upcomingVerdict
    advance()
    guard let name = source.names.last else { return try enterContents(of: source, as: folder) }
    if case .ambiguous(let reason) = verdict { return Step(entry: .omitted(name, .failed(reason)), folder: folder) }
    if let round = plan.round,
      case let status = try? folders.root.status(of: source.path, following: folders.followsLinks),
      status?.kind != .folder
    {
      round.approach(source.names, at: source.path, exists: status != nil)
    }
    var step = try visit(name, in: folder, source: source)
    step?.isNamed = !source.isListed
    return step
  }

  private func scope(of source: Source) -> Scope? { (plan.round?.scope ?? .whole)[source.names] }

  private func advance() { (upcoming, upcomingVerdict, isUpcomingAnnounced) = (laterSources.next(), nil, false) }

  /// Opens the next of the folders that lead to a source.
  private func enterWay(_ wanted: [Name], to source: Source) -> Step {
    let (name, folder) = (wanted[way.count], way.last ?? top)
    guard way.count < Limits.depth else {
      let tooDeep = source.names[...(way.count - plan.prefix.count)]
      while upcoming?.names.starts(with: tooDeep) == true { advance() }
      return Step(entry: .omitted(name, .failed(Self.tooDeep)), folder: folder)
    }
    let isPrefix = way.count < plan.prefix.count
    let node = FolderNode(
      parent: folder, name: name, localPath: way.count == plan.prefix.count ? name.path : nil, isPassage: true)
    way.append(node)
    let homes = source.home.map { sequence(first: $0, next: \.home) }
    let local = homes?.dropFirst(wanted.count - way.count).first { _ in true } ?? node
    guard !isPrefix, let handle = try? folders.open(local), let status = try? handle.status() else {
      return Step(entry: .folder(name, nil), folder: folder)
    }
    let entry = Entry.folder(name, attributes(of: ".", in: handle, status))
    return Step(entry: extended(entry, ".", in: handle, status, room: 1024), folder: folder)
  }

  private func enterContents(of source: Source, as folder: FolderNode) throws -> Step? {
    do {
      let handle = try folders.open(source.home ?? top).open(source.path, .folder(following: true))
      let status = try handle.status()
      let node = FolderNode(parent: folder, localPath: source.path, home: source.home, found: status.identity)
      guard try enter(node, handle, status, source: source, isLinked: false, extrasSize: 0) else {
        throw Fault(.source, "git ignores \"\(source.path)\", so there is nothing to send")
      }
      try notes.describeContents(of: attributes(of: ".", in: handle, status, withAccessList: false))
      return nil
    } catch let error as SystemError {
      throw Fault(.source, "the sender cannot list \"\(source.path)\": \(error)")
    }
  }

  private func continueListing() throws -> Step? {
    let (index, folder) = (levels.count - 1, levels[levels.count - 1].node)
    let name: Name?
    do { name = try levels[index].listing?.next() } catch {
      throw Fault(.source, "the sender cannot list \"\(folder.name?.path ?? ".")\": \(error)")
    }
    if let name {
      guard levels[index].scope[name] == nil else { return try visit(name, in: folder, source: nil) }
      notes.add(.leftOutFolder(name))
      return nil
    }
    if plan.round != nil, !levels[index].hasClosingNotes {
      for note in closingNotes(for: levels[index]) {
        notes.add(note)
        if case .leftOut = note { levels[index].holdsFile = true }
      }
      levels[index].hasClosingNotes = true
      return nil
    }
    if levels[index].holdsFile {
      if index > 0 { levels[index - 1].holdsFile = true }
    } else if levels[index].listing.take() != nil, try notes.spareEmptyFolder(isSource: index == 0) {
      levels[index].isSpared?.value = true
      return nil
    }
    return levels.removeLast().node.name == nil ? nil : Step(entry: .endOfFolder, folder: folder)
  }

  private func visit(_ name: Name, in folder: FolderNode, source: Source?) throws -> Step? {
    // A listed path is reached folder by folder, since the kernel takes no path as long as a deep one can be.
    let localPath = source.flatMap { $0.names.count == 1 || $0.home != nil ? $0.path : nil }
    let (path, home) = localPath.map { ($0, source?.home ?? top) } ?? (name.path, folder)
    func step(_ entry: Entry, _ status: FileStatus? = nil) -> Step {
      Step(entry: entry, folder: folder, other: { SourceName(path, in: home, status: status) })
    }
    func omit(_ outcome: Outcome) -> Step { step(.omitted(name, outcome)) }
    func verdict(isFolder: Bool) -> Selection.Verdict {
      source == nil ? levels[levels.count - 1].selection.verdict(on: name, isFolder: isFolder) : .sent
    }
    var isKnown = false
    do {
      let parent = try folders.open(home)
      guard let status = try parent.status(of: path, following: folders.followsLinks) else {
        throw SystemError.notFound
      }
      isKnown = true
      switch verdict(isFolder: status.kind == .folder) {
      case .excluded: return nil
      case .ignored: return leaveOut(name, status)
      case _ where folders.hides(source == nil ? name : nil, status):
        return name.isReserved ? nil : leaveOut(name, status)
      case .ambiguous(let reason): return omit(.failed(reason))
      case .sent: break
      }
      // No receiver takes these names, and a folder that was received must be fit to be sent on.
      if let use = name.ownUse, source == nil || plan.sources.count > 1 { return omit(.skipped(use)) }
      if status.kind != .folder {
        guard admits(name, in: folder, status, at: path, in: parent) else { return leaveOut(name, status) }
        if let source, try sourceSelection.isIgnored(source) { return omit(ignoredSource) }
        if source == nil { levels[levels.count - 1].holdsFile = true }
      }
      func extended(_ entry: Entry) -> Entry { self.extended(entry, path, in: parent, status) }
      switch status.kind {
      case .file:
        let file = try SourceFile(path, in: home, status: status, through: folders)
        return Step(entry: extended(.file(name, info(of: file))), folder: folder, file: file)
      case .link:
        return step(extended(.link(name, target: try parent.readLink(path), modified: status.modified)), status)
      case .special:
        guard keeps(.specialFiles), let node = status.node else {
          let reason = "it is not a file, folder or link"
          return omit(source?.isListed == false ? .failed(reason) : .skipped(reason))
        }
        return step(extended(.special(name, Attributes(status), node)), status)
      case .folder:
        if levels.contains(where: { $0.node.found == status.identity }) { return omit(.failed(Self.loop)) }
        if way.count + levels.count >= Limits.depth { return omit(.failed(Self.tooDeep)) }
        let isElsewhere = source == nil && levels[levels.count - 1].mount != (status.mount, status.identity.device)
        let isEntered = plan.entersFolders && !(isElsewhere && plan.options.staysOnVolume)
        let handle = isEntered ? try parent.open(path, .folder(following: folders.followsLinks)) : nil
        if folders.followsLinks || isElsewhere, handle.map(plan.writes) == true { return omit(.failed(Self.loop)) }
        // What has taken the name since the look at it may be something that is hidden.
        if folders.hidden != nil, try handle.map({ try folders.hides(nil, $0.status()) }) == true { return nil }
        let node = FolderNode(
          parent: folder, name: name, localPath: localPath, home: source?.home, found: status.identity)
        let entry = extended(.folder(name, attributes(of: path, in: parent, status)))
        let isLinked = try folders.followsLinks && parent.status(of: path)?.kind == .link
        guard try enter(node, handle, status, source: source, isLinked: isLinked, extrasSize: entry.block?.count ?? 0)
        else { return omit(ignoredSource) }
        var step = step(entry)
        step.isSpared = levels[levels.count - 1].isSpared
        return step
      }
    } catch let fault as Fault {
      guard fault.code == .source else { throw fault }
      return omit(.failed(fault.text))
    } catch {
      if !isKnown, verdict(isFolder: false) == .excluded { return nil }
      if let failure = error as? SourceFile.ReadFailure { return try omit(failure.outcome) }
      let error = error as? SystemError ?? .inputOutput
      if folders.followsLinks, (try? folders.open(home).status(of: path))?.kind == .link {
        return omit(.failed(error == .linkLoop ? Self.loop : "it is a broken link: \(error)"))
      }
      if error == .notFound, plan.round != nil, source == nil || plan.sync.removesSources {
        notes.add(.leftOutFolder(name))
        return nil
      }
      if error == .notFound, let source, plan.round?.hasSeenFile(source.names) == true {
        return omit(.skipped("it has gone"))
      }
      let failure = error == .notFound && source == nil ? SourceFile.ReadFailure.vanished : .unreadable(error)
      let outcome = try folders.outcome(of: failure, in: folder, isNamed: false)
      if case .failed = outcome, !isKnown, source == nil { notes.add(.unlisted) }
      guard error == .notFound, let source, plan.sync.removesSources else { return omit(outcome) }
      // An earlier run may have moved it, which only the receiver can tell.
      var extras = Extras()
      extras.mayBeMoved = true
      var step = step(.extended(.omitted(name, outcome), block: extras.block))
      step.hasGone = source.identity != nil
      return step
    }
  }

  /// For a name that the source has, and that is not sent.
  private func leaveOut(_ name: Name, _ status: FileStatus) -> Step? {
    guard !levels.isEmpty else { return nil }
    notes.add(status.kind == .folder && plan.features.contains(.safeguards) ? .leftOutFolder(name) : .leftOut(name))
    if status.kind != .folder { levels[levels.count - 1].holdsFile = true }
    return nil
  }

  /// Among several, a wildcard may have named it.
  private var ignoredSource: Outcome {
    plan.sources.count == 1 && plan.list.isEmpty ? .failed("git ignores it") : .skipped("git ignores it")
  }

  /// Without a `handle` the folder counts as empty. Returns false for a source that git ignores.
  private func enter(
    _ node: FolderNode, _ handle: (any Handle)?, _ status: FileStatus, source: Source?, isLinked: Bool, extrasSize: Int
  ) throws -> Bool {
    var selection =
      source.map { Selection(for: $0, excluding: plan.excludes) }
      ?? levels[levels.count - 1].selection.entering(node.name!)
    if folders.hidden?.homes.contains(status.identity) == true { selection.hideDotNames() }
    var scope = source.flatMap(scope) ?? node.name.flatMap { levels.last?.scope[$0] } ?? .whole
    if let round = plan.round, handle != nil {
      let mustStay = source != nil || levels[levels.count - 1].mount != (status.mount, status.identity.device)
      try round.enter(
        scopePath(of: node), at: node.sourcePath(of: "."), status, mustStay: mustStay, leavingOut: selection.filter)
    }
    if let handle, plan.options.readsIgnoreFiles {
      try selection.readIgnoreRules(in: handle, at: node, isNewPlace: source != nil || isLinked, for: scope, folders)
      if !trustsIgnoreRules(of: node, status, isSource: source != nil) { scope = Scope() }
      if source != nil, scope.isWhole, selection.isWhollyIgnored { return false }
    }
    if source == nil, let outer = levels.last {
      // A rename moves the folder's change time alone, and the modification time of the folder that it goes into.
      let wasMoved = status.changed != status.modified && status.changed - outer.modified < .milliseconds(20)
      node.moved = [outer.node.moved, wasMoved ? status.changed : nil].compactMap { $0 }.max()
    }
    let isListed = scope.isWhole || scope.isListed && plan.sync.deletes
    let listing = try handle.map { isListed ? try FolderReader($0) : FolderReader(names: Array(scope.inner.keys)) }
    try notes.describe(selection, of: source, isListed: handle != nil && isListed, isWhole: scope.isWhole)
    levels.append(
      Level(
        node: node, mount: (status.mount, status.identity.device), modified: status.modified, selection: selection,
        scope: scope,
        extrasSize: (levels.last?.extrasSize ?? 0) + extrasSize, listing: listing, holdsFile: false,
        isSpared: plan.sync.deletes && !plan.features.contains(.safeguards) ? Locked(false) : nil))
    if let handle { folders.remember(handle, as: node) }
    return true
  }

  private func keeps(_ part: NotKept) -> Bool { plan.sync.archives && !plan.safeguards.leftAlone.contains(part) }

  /// Where no ACL goes along, the group gets its own rights, and not all that the ACL's mask allows to anybody.
  private func attributes(of path: BytePath, in parent: any Handle, _ status: FileStatus, withAccessList: Bool = true)
    -> Attributes
  {
    guard !withAccessList || !keeps(.accessLists), status.groupBitsMayBeMask else { return Attributes(status) }
    let metadata = parent.metadata(of: path, following: folders.followsLinks)
    return Attributes(mode: metadata.modeWithoutAccessList(status.mode), modified: status.modified)
  }

  private func extended(_ entry: Entry, _ path: BytePath, in parent: any Handle, _ status: FileStatus, room: Int? = nil)
    -> Entry
  {
    guard let extras, extras.hasBlock(for: status) else { return entry }
    let room = room ?? min(Limits.entryExtension, Self.extrasOnOnePath - (levels.last?.extrasSize ?? 0))
    return .extended(entry, block: extras.block(of: path, in: parent, status, room: room))
  }

  private static let loop = "it is a link that forms a loop"
  private static let tooDeep = "it is more than \(Limits.depth) folders deep"
}
