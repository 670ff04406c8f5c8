import P2PStorage
import P2PSystem
import P2PWire

/// Plans a link or a special file. Its entry says all that there is to it, so it is made at once.
struct NodePlanner {
  let entry: Entry
  let location: EntryLocation
  let context: ReceiveContext

  private var destination: Destination { context.destination }

  func action(_ noteProgress: () throws -> Void) throws -> PublishAction {
    let existing = try location.inspect(in: context, modified: entry.modified)
    if context.terms.verifies { return .decided(location, try verdict(on: existing), size: 0) }
    if case .special(_, _, let node) = entry, node.isDevice, context.archive?.isPrivileged != true {
      return leaveOut(.devices)
    }
    if existing == nil, carryOver() { return .present(location, size: 0) }
    let isSame = existing.map { self.isSame($0) } == true
    if let existing, isSame {
      // On such a volume a link has nothing but its target.
      let isBare = existing.kind == .link && location.folder.target.traits.mayFollowLinks
      let isExact = try isBare || location.isExact(existing, attributes(beside: existing), in: destination)
      // It cannot be opened, so for all but a link's time it is made anew where nobody can swap it for another.
      if isExact ? context.claim(existing) : location.archiveMetadata == nil && existing.kind == .link {
        return isExact ? .present(location, size: 0) : .outdated(location, existing, attributes(beside: existing))
      }
    } else {
      try location.checkReplaceable(existing, in: destination)
    }
    guard !destination.rules.isDryRun else { return .publish(ReadyFile(nil, at: location, over: existing, size: 0)) }
    let file = try location.stage(over: existing, in: destination, noteProgress: noteProgress).temporaryFile()
    if case .link(_, let target, let modified) = entry {
      try file.createLink(to: target, modified: modified, location.archiveMetadata)
    } else if case .special(_, _, let node) = entry {
      do {
        try file.create(node, attributes(beside: nil), location.archiveMetadata)
      } catch let error as SystemError where [.notPermitted, .notSupported, .notImplemented].contains(error) {
        return leaveOut(node.isDevice ? .devices : .specialFiles)
      }
    }
    return .publish(ReadyFile(file, at: location, over: existing, isSame: isSame, size: 0))
  }

  /// In a snapshot, what has not changed since the last one becomes a further name of that.
  private func carryOver() -> Bool {
    guard let older = context.terms.snapshot?.lastVersion(of: location), case let status = older.status,
      isSame(status, target: try older.target),
      (try? location.isExact(status, attributes(beside: status)) { try older.metadata }) == true
    else { return false }
    return destination.rules.isDryRun
      || context.claimAnyway(status) && older.link(as: location.name, in: location.folder.target, of: destination)
  }

  private func verdict(on existing: FileStatus?) throws -> Outcome {
    let kind: FileStatus.Kind = if case .link = entry { .link } else { .special }
    if let outcome = Outcome(expecting: kind, finding: existing) { return outcome }
    guard let existing, isSame(existing) else {
      return .differs(.contents, "the link points to something else")
    }
    guard location.folder.target.traits.isNative else { return .unchanged }
    let wanted = attributes(beside: existing)
    guard wanted.modified == existing.modified else { return .otherTime }
    guard try location.isExact(existing, wanted, in: destination) else { return .otherAttributes }
    return location.verdict(onNamesOf: existing, in: context)
  }

  private func isSame(_ existing: FileStatus) -> Bool {
    isSame(existing, target: try destination.target(ofLink: location.name, in: location.folder.target))
  }

  private func isSame(_ existing: FileStatus, target own: @autoclosure () throws -> BytePath) -> Bool {
    if case .special(_, _, let node) = entry { return existing.node == node }
    guard case .link(_, let target, _) = entry, existing.kind == .link else { return false }
    // sshfs does not tell a target that leads out of it.
    return (try? own()) == target
  }

  /// A link has no mode of its own.
  private func attributes(beside existing: FileStatus?) -> Attributes {
    switch entry {
    case .special(_, let attributes, _): attributes.with(mode: destination.rules.modes?.files)
    case .link(_, _, let modified): Attributes(mode: existing?.mode ?? 0o777, modified: modified)
    default: preconditionFailure("only links and special files are planned here")
    }
  }

  private func leaveOut(_ loss: NotKept) -> PublishAction {
    context.archive?.note(loss)
    return .decided(location, .notKept, size: 0)
  }
}
