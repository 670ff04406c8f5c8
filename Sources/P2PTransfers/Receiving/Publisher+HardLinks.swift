import P2PStorage
import P2PSystem
import P2PWire

/// The names that are one file at the source. The first is received like any entry, and the others are linked to it.
///
/// A sender never says which file to link to, so it can link only what this same transfer has brought or found.
final class HardLinkGroup: @unchecked Sendable {
  typealias Member = (location: EntryLocation, entry: Entry)

  enum Original {
    case awaited(EntryID)
    /// No name has arrived, so the next one takes the lead.
    case missing
    case named(Name, TargetFolder, FileStatus)
    /// It has yet to get its name. In a dry run there is no file.
    case staged(StagedFile?)
  }

  let leader: EntryID
  /// The names that the source has given to other files while they were being sent.
  let strangers = Locked<Set<EntryID>>([])
  /// In a verification: the copy of the first name that has been found right.
  let verifiedCopy = Locked<FileIdentity?>(nil)
  /// In a snapshot: the file that the last one has under the leading name, if that has not changed.
  fileprivate var unchangedFile: FileIdentity?
  fileprivate var original: Original

  init(leader: EntryID) { (self.leader, original) = (leader, .awaited(leader)) }
}

extension Publisher {
  func link(_ member: HardLinkGroup.Member, to group: HardLinkGroup) throws {
    switch group.original {
    case .awaited:
      return waitingNames[group.leader, default: []].append(member)
    case .missing:
      group.original = .awaited(member.location.id)
    case .named, .staged:
      let action: PublishAction?
      do { action = try self.action(for: member, in: group) } catch {
        action = try .failure(error, at: member.location, size: member.entry.size)
      }
      if let action {
        receiver.noteAlreadyPresent(Int(member.entry.size))
        return try carryOut(action)
      }
      context.archive?.note(.hardLinks)
    }
    receiver.state.withLock { receiver.queue(.unlinked(member), &$0) }
  }

  /// If this is the name that a group waits for, the others can now follow it.
  func releaseFurtherNames(of location: EntryLocation, _ outcome: Outcome, staged: HardLinkGroup.Original?) throws {
    guard let group = location.extras?.hardLinkGroup, case .awaited(location.id) = group.original else { return }
    var (name, folder) = (location.name, location.folder.target)
    if case .renamed(let other, _) = outcome { name = other }
    group.original = .missing
    if outcome.hasArrived || outcome == .passed, !group.strangers.value.contains(location.id) {
      group.original =
        staged ?? (try? destination.lookUp(name, in: folder)).map { .named(name, folder, $0) } ?? .missing
    }
    group.unchangedFile =
      outcome == .unchanged ? context.terms.snapshot?.lastVersion(of: location)?.status.identity : nil
    for member in waitingNames.removeValue(forKey: group.leader) ?? [] { try link(member, to: group) }
  }

  /// Nil where the volume cannot link, so that the name needs a copy.
  private func action(for member: HardLinkGroup.Member, in group: HardLinkGroup) throws -> PublishAction? {
    let (location, size) = (member.location, member.entry.size)
    let existing = try location.inspect(in: context, modified: member.entry.modified)
    var (place, known): ((folder: any Handle, path: BytePath)?, FileStatus?)
    let isUnchanged =
      group.unchangedFile.map { context.terms.snapshot?.lastVersion(of: location)?.status.identity == $0 } == true
    if case .named(let name, let folder, let status) = group.original {
      if let existing, existing.identity == status.identity { return .present(location, size: existing.contentSize) }
      if isUnchanged, !destination.rules.isDryRun,
        LocalCopy(name, in: folder, status, of: destination).link(
          as: location.name, in: location.folder.target, of: destination)
      {
        return .present(location, size: size)
      }
      // That folder has its final mode by now, which may keep the receiver out.
      guard let home = try? destination.open(folder) else { return nil }
      (place, known) = ((home, name.path), status)
    } else if case .staged(let file) = group.original {
      place = file?.place
    }
    guard !destination.rules.isDryRun, let (home, path) = place else {
      try location.checkReplaceable(existing, in: destination)
      return .publish(ReadyFile(nil, at: location, over: existing, size: size))
    }
    let link = try location.stage(over: existing, in: destination, noteProgress: noteProgress).temporaryFile()
    guard let status = try? home.status(of: path), known?.isSameFile(as: status) != false,
      (try? link.createHardLink(to: path, in: home, status.identity)) == true
    else { return nil }
    let isSame = destination.hasSameContents(
      link, as: location.name, in: location.folder.target, noteProgress: noteProgress)
    // A comparison that was cut short has shown no difference.
    try noteProgress()
    if !isSame { try location.checkReplaceable(existing, in: destination) }
    return .publish(ReadyFile(link, at: location, over: existing, isSame: isSame, size: size))
  }
}
