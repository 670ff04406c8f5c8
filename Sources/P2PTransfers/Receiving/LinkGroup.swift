import P2PStorage
import P2PSystem
import P2PWire

/// The names that are one file at the source. The first is received like any entry, and the others are linked to it.
///
/// A sender never says which file to link to, so it can link only what this same transfer has brought or found.
final class LinkGroup: @unchecked Sendable {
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
  /// Only the `Publisher` touches these.
  var original: Original
  var waiting: [Member] = []

  init(leader: EntryID) { (self.leader, original) = (leader, .awaited(leader)) }

  /// What gives the original a further name. Nil where the volume cannot, so that the name needs a copy.
  func action(
    for member: Member, in destination: Destination, _ mirroring: Mirroring, noteProgress: @escaping () throws -> Void
  )
    throws -> PublishAction?
  {
    let (location, size) = (member.location, member.entry.size)
    let existing = try location.inspect(in: destination, for: member.entry, mirroring)
    var place: (folder: any Handle, path: BytePath)?
    if case .named(let name, let folder, let status) = original {
      if let existing, existing.identity == status.identity { return .present(location, size: existing.contentSize) }
      // That folder has its final mode by now, which may keep the receiver out.
      guard let home = try? destination.open(folder) else { return nil }
      place = (home, name.path)
    } else if case .staged(let file) = original {
      place = file?.place
    }
    guard !destination.rules.isDryRun, let (home, path) = place else {
      try location.checkReplaceable(existing, in: destination)
      return .staged(location, nil, over: existing, isSame: false, size: size)
    }
    let link = try location.stage(over: existing, in: destination, noteProgress: noteProgress).temporaryFile()
    guard let status = try? home.status(of: path), isOriginal(status),
      (try? link.createHardLink(to: path, in: home, status.identity)) == true
    else { return nil }
    let isSame = destination.hasSameContents(
      link, as: location.name, in: location.folder.target, noteProgress: noteProgress)
    if !isSame { try location.checkReplaceable(existing, in: destination) }
    return .staged(location, link, over: existing, isSame: isSame, size: size)
  }

  private func isOriginal(_ status: FileStatus) -> Bool {
    if case .named(_, _, let known) = original { known.isSameFile(as: status) } else { true }
  }
}

extension Entry {
  var size: UInt64 { if case .file(_, let info) = self { info.size } else { 0 } }

  var modified: Timestamp? {
    switch self {
    case .file(_, let info): info.attributes.modified
    case .folder(_, let attributes?), .special(_, let attributes, _): attributes.modified
    case .link(_, _, let modified): modified
    default: nil
    }
  }
}
