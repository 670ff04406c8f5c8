import P2PSystem
import P2PWire

/// How a file gets its final name, and what becomes of the one that had it.
extension Destination {
  /// A backup that has been made and flushed ahead of the rename, and the file that it holds.
  typealias Prepared = (place: BackupPlace, status: FileStatus)

  /// If the outcome is that an equal file is there already, the caller must flush that.
  func rename(
    _ file: StagedFile, to name: Name, in folder: TargetFolder, over existing: FileStatus?, isSame: Bool,
    prepared: Prepared?, _ noteProgress: @escaping () throws -> Void
  ) throws -> Outcome {
    let target = try folders.open(folder)
    func publishNew() throws -> Outcome {
      if try file.move(toFree: name, in: target) { return .transferred }
      let isRenamed = rules.onConflict == .rename
      if try isRenamed ? (try? lookUp(name, in: folder)) != nil : lookUp(name, in: folder) != nil,
        hasSameContents(file, as: name, in: folder, noteProgress: noteProgress)
      {
        file.remove()
        return .unchanged
      }
      guard !isRenamed else { return try publish(file, beside: name, in: folder, noteProgress) }
      throw EntryFailure.rivalHasWritten
    }
    guard let existing, isSame || rules.onConflict != .rename else { return try publishNew() }
    return try file.stage.whileReplacing {
      // A file that has been edited meanwhile may only be replaced if it is kept.
      let keeps = rules.keepsBackups && !isSame
      guard let now = try target.status(of: name.path),
        keeps ? now.identity == existing.identity : now.isSameFile(as: existing)
      else { return try publishNew() }
      var backup = keeps && prepared?.status.isSameFile(as: now) == true ? prepared?.place : nil
      if keeps, backup == nil {
        // With a second name, its own is never missing.
        let way = folder.names[...]
        let linked = try backupTree.link(name, now, in: target, at: way, noteProgress)
        backup = try linked ?? backupTree.move(name, now, in: target, at: way, noteProgress)
        try backupTree.flush()
      }
      try file.folder.rename(file.path, to: name.path, in: target, replacing: true)
      return backup.map(Outcome.replaced) ?? .transferred
    }
  }

  /// Lets the backups of many files share a flush. Nil if there is to be none, or it can only be made by the rename.
  func prepareBackup(of name: Name, _ existing: FileStatus, in folder: TargetFolder, _ noteProgress: () throws -> Void)
    throws -> Prepared?
  {
    guard rules.keepsBackups, rules.onConflict != .rename, existing.kind != .folder,
      case let target = try folders.open(folder),
      let now = try target.status(of: name.path), now.identity == existing.identity
    else { return nil }
    return try backupTree.link(name, now, in: target, at: folder.names[...], noteProgress).map { ($0, now) }
  }

  /// `noteProgress` is as for `FileScanner`.
  package func hasSameContents(
    _ file: StagedFile, as name: Name, in folder: TargetFolder, noteProgress: @escaping () throws -> Void = {}
  ) -> Bool {
    guard let ours = try? file.folder.status(of: file.path), let target = try? folders.open(folder),
      let theirs = try? target.status(of: name.path), ours.kind == theirs.kind, ours.size == theirs.size
    else { return false }
    if ours.kind == .link { return (try? file.folder.readLink(file.path) == target.readLink(name.path)) == true }
    if ours.kind == .special { return ours.node == theirs.node }
    let buffer = Buffer(size: 1 << 20)
    func digest(_ path: BytePath, in folder: any Handle) throws -> Digest {
      let file = try folder.open(path, .read(following: false))
      return try FileScanner(of: file, buffer: buffer, noteProgress: noteProgress).digest(size: ours.size)
    }
    return (try? digest(file.path, in: file.folder) == digest(name.path, in: target)) == true
  }

  /// Corrects all but the contents of a file, or the time of a link, unless it has other names.
  package func retouch(
    _ name: Name, in folder: TargetFolder, _ existing: FileStatus, to attributes: Attributes,
    _ archiveMetadata: ArchiveMetadata?
  ) throws {
    guard !rules.isDryRun, existing.links == 1 else { return }
    let times = folder.volume.times
    if existing.kind == .link {
      return try times.set { try folders.open(folder).setModified(of: name.path, attributes.modified) }
    }
    let file = try open(existing: name, in: folder)
    guard try file.status().isSameFile(as: existing) else {
      throw EntryFailure("another sender or program changed it at the receiver during the transfer")
    }
    if archiveMetadata != nil || existing.mode != attributes.mode {
      try file.setMode(attributes.mode, after: archiveMetadata, on: folder.volume.traits)
    }
    if existing.modified != attributes.modified { try times.set { try file.setModified(attributes.modified) } }
  }

  /// Moves a file's change time to the present, which says that it has the contents that its source had by then.
  package func noteCompared(_ name: Name, in folder: TargetFolder, _ existing: FileStatus) {
    guard !rules.isDryRun, folder.volume.traits.isNative, let file = try? open(existing: name, in: folder),
      (try? file.status().isSameFile(as: existing)) == true
    else { return }
    // Somebody else's file is compared again next time.
    try? file.setModified(existing.modified)
  }

  /// Makes way for a folder. Returns where the file has gone, if it is kept or has yet to be deleted.
  func clearAway(_ name: Name, in folder: TargetFolder, isMirrored: Bool, _ noteProgress: () throws -> Void) throws
    -> BackupPlace?
  {
    let target = try folders.open(folder)
    guard let status = try target.status(of: name.path) else { return nil }
    let tree = rules.keepsBackups ? backupTree : isMirrored ? displacedFiles : nil
    let backup = try tree?.move(name, status, in: target, at: folder.names[...], noteProgress)
    try tree?.flush()
    try target.remove(name.path)
    return backup
  }
}
