import P2PStorage
import P2PSystem
import P2PWire

/// The part of planning that needs no disk: holds each entry against what was asked for, reads its extras, and keeps
/// the listings of mirrored folders.
final class EntryReader {
  private let context: ReceiveContext
  private var excludeText: [UInt8] = []
  private lazy var excludes = {
    var excludes = Excludes(lines: excludeText.split(separator: 0))
    excludes.isTypedForRsync = context.terms.safeguards.isTypedForRsync
    return excludes
  }()
  /// For the next entry.
  private var original: Name?
  /// Most entries have the block of the one before.
  private var last: (block: [UInt8], extras: EntryExtras)?
  /// Those of which names are still to come.
  private var hardLinkGroups: [Checksum: (group: HardLinkGroup, missing: UInt32)] = [:]

  private var sync: SyncOptions { context.terms.sync }

  init(_ context: ReceiveContext) { self.context = context }

  func take(_ note: FolderNote, in folder: OpenFolder) throws {
    switch note {
    case .top(let depth):
      guard !folder.target.isNew, folder.expectation?.isWholeFolder != false else { return }
      context.renames?.withLock { $0.add(top: folder.target.names) }
      folder.isInsideTop = true
      guard sync.deletes, folder.announcedEntries == 0 else { return }
      // A reader's own patterns hold, whatever the sender says. The sender's come last, and so are asked first.
      let own = folder.expectation?.filter ?? Filter()
      let name = depth == 0 && folder.attributes != nil ? folder.original ?? folder.target.name : nil
      let filter =
        name.map { own.adding(excludes, underSource: $0.path) }
        ?? own.adding(excludes, at: BytePath(Array(folder.target.names.suffix(depth))))
      folder.listing = SourceListing(filter: filter, isTop: true)
    case .patterns(let text, let isIgnoreFile):
      folder.patternBytes += text.count
      try demand(folder.patternBytes + excludeText.count <= 2 * Limits.patterns, else: "there are too many patterns")
      if isIgnoreFile { folder.listing?.add(ignoreText: text) } else { excludeText += text }
    case .unlisted: folder.listing?.isWhole.value = false
    case .leftOut(let name):
      folder.listing?.add(name)
      folder.sourceHoldsFile = true
    case .seenAs(let path, let areHidden):
      // Each such set costs something for every name, however few patterns it has.
      folder.patternBytes += 1024
      try demand(folder.patternBytes <= 2 * Limits.patterns, else: "there are too many patterns")
      folder.listing?.endOuterPatterns(seeingFolderAs: path, areHidden: areHidden)
    case .original(let name): original = name
    case .contents: break
    case .changesOnly: context.renames?.withLock { $0.expectsRenames = true }
    case .renamed(let old, let new):
      if let old = old.names, let new = new.names { context.renames?.withLock { $0.add(old, renamedTo: new) } }
    case .leftOutFolder(let name): folder.listing?.add(name)
    case .source(let place, let identity, let selection):
      context.changeCheck.begin(SourceHistory.Run(source: identity, place: place, selection: selection))
    }
  }

  /// Returns the entry's extras, and what is expected inside it.
  func admit(_ entry: Entry, named name: Name, as id: EntryID, in folder: OpenFolder) throws -> (
    EntryExtras?, Expectation?
  ) {
    var isFolder: Bool? = false
    switch entry.plain {
    case .folder: isFolder = true
    case .omitted: isFolder = nil
    case .special: try demand(sync.archives, else: "a special file comes outside an archive")
    default: break
    }
    let inside = try folder.expectation?.admit(name, isFolder: isFolder, original: original)
    if isFolder != true { original = nil }
    if isFolder == false { folder.sourceHoldsFile = true }
    folder.listing?.add(name)
    guard sync.hasExtras, let block = entry.block else { return (nil, inside) }
    if let last, last.block == block { return (last.extras, inside) }
    let sent = try Extras(block: block)
    let extras = EntryExtras(
      archiveMetadata: context.archive.flatMap { policy in sent.ownership.map { ArchiveMetadata($0, policy) } },
      of: sent, hardLinkGroup: sync.archives && isFolder == false ? sent.hardLinkGroup.map { join($0, as: id) } : nil)
    if sent.hardLinkGroup == nil { last = (block, extras) }
    return (extras, inside)
  }

  /// For a folder that has just been entered.
  func prepare(_ folder: OpenFolder, in parent: OpenFolder, expecting expectation: Expectation?) {
    (folder.expectation, folder.patternBytes, folder.original) = (expectation, parent.patternBytes, original.take())
    folder.isInsideTop = parent.isInsideTop || folder.attributes != nil
    guard !folder.target.isNew, let name = folder.target.name else { return }
    folder.listing = parent.listing.map { SourceListing(filter: $0.filter.entering(name), isTop: false) }
    if folder.isInsideTop, !parent.isInsideTop { context.renames?.withLock { $0.add(top: folder.target.names) } }
  }

  private func join(_ sent: Extras.HardLinkGroup, as id: EntryID) -> HardLinkGroup {
    let (group, missing) = hardLinkGroups[sent.key] ?? (HardLinkGroup(leader: id), max(sent.count, 1))
    hardLinkGroups[sent.key] = missing > 1 ? (group, missing - 1) : nil
    return group
  }
}

/// An entry's `Extras`, as they apply here.
final class EntryExtras: Sendable {
  let archiveMetadata: ArchiveMetadata?
  let origin: Checksum?
  let mayBeMoved: Bool
  let specialBits: UInt16
  let hardLinkGroup: HardLinkGroup?

  init(archiveMetadata: ArchiveMetadata?, of sent: Extras, hardLinkGroup: HardLinkGroup?) {
    (self.archiveMetadata, self.hardLinkGroup) = (archiveMetadata, hardLinkGroup)
    (origin, mayBeMoved, specialBits) = (sent.origin, sent.mayBeMoved, sent.ownership?.specialBits ?? 0)
  }
}
