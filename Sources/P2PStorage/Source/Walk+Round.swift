import P2PSystem
import P2PWire

/// What a walk does besides if it is one round of a run that follows changes.
extension Walk {
  /// Whether a version of a file that has changed while it was read may go in its place.
  package func admits(_ file: SourceFile, as name: Name, in folder: FolderNode) -> Bool {
    guard plan.round != nil, let parent = try? folders.open(file.folder) else { return true }
    return admits(name, in: folder, file.status, at: file.path, in: parent)
  }

  func admits(_ name: Name, in folder: FolderNode, _ status: FileStatus, at path: BytePath, in parent: any Handle)
    -> Bool
  {
    guard let round = plan.round else { return plan.options.leastAge.map { start - status.modified >= $0 } ?? true }
    return round.admits(scopePath(of: folder) + [name], status) {
      (try? parent.open(path, .read(following: folders.followsLinks)))?.writers ?? .unknown
    }
  }

  func trustsIgnoreRules(of folder: FolderNode, _ status: FileStatus, isSource: Bool) -> Bool {
    plan.round?.trustsIgnoreRules(of: scopePath(of: folder), at: folder.sourcePath(of: "."), status, isSource: isSource)
      != false
  }

  func scopePath(of folder: FolderNode) -> [Name] { Array(folder.names.dropFirst(plan.prefix.count)) }

  /// At the end of a mirrored folder: what the receiver must know of the names that have not been sent.
  func closingNotes(for level: Level) -> [FolderNote] {
    guard let round = plan.round, plan.sync.deletes else { return [] }
    var notes: [FolderNote] = []
    if level.scope.isWhole || level.scope.isListed {
      let names = round.unsettledNames(in: scopePath(of: level.node), at: level.node.sourcePath(of: "."))
      notes = names?.map(FolderNote.leftOutFolder) ?? [.unlisted]
    }
    guard !level.holdsFile, !level.scope.isWhole, level.mayLoseNames,
      let folder = try? folders.open(level.node).open(".", .folder(following: false))
    else { return notes }
    // Otherwise it would pass for a disk that is not mounted.
    while let names = try? folder.nextNames(), !names.isEmpty {
      for name in names where level.selection.verdict(on: name, isFolder: false) != .excluded {
        if folder.holdsFile(at: name.path) { return notes + [.leftOut(name)] }
      }
    }
    return notes
  }
}

extension Walk.Level {
  fileprivate var mayLoseNames: Bool {
    func lists(_ scope: Scope) -> Bool { scope.isWhole || scope.isListed || scope.inner.values.contains(where: lists) }
    return lists(scope)
  }
}
