import P2PCodec
import P2PSystem
import P2PWire

/// What a walk tells the receiver among its entries, so that a mirror deletes only what the source really lacks.
struct MirrorNotes {
  private let plan: Walk.Plan
  private var pending = Queue<FolderNote>()
  private var hasReachedList = false
  private lazy var selection = Checksum(
    of: (plan.excludes.text ?? []) + plan.list.checksum.bytes
      + [plan.options.readsIgnoreFiles, plan.options.staysOnVolume, plan.options.leastAge != nil].map { $0 ? 1 : 0 })

  private var deletes: Bool { plan.sync.deletes }
  private var hasSafeguards: Bool { plan.features.contains(.safeguards) }

  init(_ plan: Walk.Plan) {
    self.plan = plan
    add(plan.excludes, isIgnoreFile: false)
    for (old, new) in plan.round?.renames ?? [] {
      let (old, new) = (BytePath(plan.prefix + old), BytePath(plan.prefix + new))
      if max(old.length, new.length) <= Limits.renamedPath { pending.append(.renamed(old: old, new: new)) }
    }
  }

  mutating func next() -> FolderNote? { pending.popFirst() }

  mutating func add(_ note: FolderNote) { if deletes { pending.append(note) } }

  /// Ahead of a source's entry. A reader holds what comes against its own patterns, also if it deletes nothing.
  mutating func announce(_ source: Source, through folders: FolderCache) {
    guard hasSafeguards else { return }
    if plan.round?.scope.isWhole != false, !source.isListed || hasReachedList.turnOn(),
      let identity = source.lastingIdentity(through: folders)
    {
      let place = BytePath(plan.prefix + (source.isListed ? [] : source.names))
      pending.append(.source(place: Checksum(of: Array(place.bytes)), identity: identity, selection: selection))
    }
    guard !plan.excludes.isEmpty, let name = source.ownName, name != source.names.last else { return }
    pending.append(.original(name))
  }

  /// For a folder that has just been entered. `source` is set if it is one.
  mutating func describe(_ selection: Selection, of source: Source?, isListed: Bool, isWhole: Bool) throws {
    if !isWhole { pending.append(.changesOnly) }
    let outer = deletes ? selection.outerLayers : []
    guard outer.isEmpty || hasSafeguards else {
      throw Fault.peerIsTooOld(to: "keep its own copies of what is hidden or ignored here")
    }
    guard try outer.isEmpty || !selection.mayRevealSecrets else {
      throw Fault(
        .source,
        "--delete would show the receiver a file that the repository names, in core.excludesFile or by a link. "
          + "Put its patterns in .git/info/exclude instead")
    }
    guard outer.allSatisfy({ $0.excludes.text != nil && $0.path.whole.length <= Limits.entryExtension }) else {
      throw Fault(.source, "the sender has too many patterns to tell a mirror what to keep")
    }
    // A receiver cannot tell by the entries alone that a folder's contents are all of that folder.
    if let source, deletes || source.names.isEmpty {
      pending.append(.top(depth: source.isListed ? source.names.count : 0))
    }
    for layer in outer {
      add(layer.excludes, isIgnoreFile: true)
      add(.seenAs(path: layer.path.whole, areHidden: layer.origin == .sharer))
    }
    if let ignoreFile = selection.ignoreFile { add(ignoreFile, isIgnoreFile: true) }
    if !isListed || selection.isIgnored { add(.unlisted) }
  }

  /// For a source whose contents are sent without it.
  mutating func describeContents(of attributes: Attributes) throws {
    guard !plan.features.contains(.backups) else { return pending.append(.contents(of: attributes)) }
    guard attributes.mode.keepsSomebodyOut, !plan.prefix.isEmpty else { return }
    throw Fault.peerIsTooOld(
      to: "keep a new folder as private as its source", hint: "Upgrade it, or send the folder itself under that name.")
  }

  /// For a folder that has turned out to hold no file. A receiver with `Features.safeguards` sees that itself, and knows
  /// how much its copy holds. Any other must delete nothing there, in which case this returns true.
  mutating func spareEmptyFolder(isSource: Bool) throws -> Bool {
    guard deletes, !hasSafeguards, !plan.safeguards.allowsEmpty else { return false }
    guard !isSource else { throw Fault.peerIsTooOld(to: "tell a source without files from a disk that is not mounted") }
    add(.unlisted)
    return true
  }

  private mutating func add(_ excludes: Excludes, isIgnoreFile: Bool) {
    guard deletes else { return }
    for page in excludes.text?.pages(of: Limits.entryExtension) ?? [] {
      add(.patterns(page, isIgnoreFile: isIgnoreFile))
    }
  }
}
