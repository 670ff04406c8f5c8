import P2PSystem
import P2PWire

/// Carries out a `DeletionList`, a page at a time, and then gives files the names that folders have left.
package final class Deletion {
  /// A file that is whole and flushed, and waits for a folder to go. In a dry run there is no `file`.
  package struct Successor {
    let file: StagedFile?
    let name: Name
    let folder: TargetFolder
    let size: UInt64

    package init(_ file: StagedFile?, as name: Name, in folder: TargetFolder, size: UInt64) {
      (self.file, self.name, self.folder, self.size) = (file, name, folder, size)
    }
  }

  package let list: DeletionList
  package var successors: [Successor] = []
  package var emptySources = EmptySources()
  /// The folders that have taken a file's place, each with the listing of the folder that holds it.
  package var displacers: [(folder: TargetFolder, listing: SourceListing)] = []
  private let destination: Destination
  private let limit: Int?
  /// With the folders above it that had to be unlocked.
  private var current: (path: ArraySlice<Name>, edit: FolderEdit)?
  private var unlocked: [FolderEdit] = []
  private var flushedFolders = 0
  /// The mounts that are flushed whole at the end, once that is cheaper.
  private var volumes: [UInt64: any Handle] = [:]
  private var isOver = false

  package init(in destination: Destination, limit: Int?) {
    (self.destination, self.limit, list) = (destination, limit, DeletionList(for: destination))
  }

  /// Nil once all is done and flushed.
  package func advance(noteProgress: () throws -> Void) throws -> [LateResult]? {
    guard !isOver else { return nil }
    if let refusal {
      isOver = true
      return [refusal] + emptySources.results + (try settleDisplaced(deleting: false))
        + successors.map { LateResult($0.folder.path(of: $0.name), Self.folderStays, size: $0.size) }
    }
    var results: [LateResult] = []
    // The folder is found anew for each page, in case it has been moved away.
    defer { closeFolders() }
    while results.count < 256, let item = try list.next() {
      try noteProgress()
      if !emptySources.spares(item.path), let result = try delete(item, noteProgress) { results.append(result) }
    }
    try leaveFolder()
    guard results.isEmpty else { return results }
    isOver = true
    try destination.backupTree.flush()
    try Flush.failingTheTransfer { for volume in volumes.values { try volume.flushVolume() } }
    return try emptySources.results + settleDisplaced(deleting: true) + publishSuccessors(noteProgress)
  }

  package static let folderStays = Outcome.failed("the receiver has a folder of that name, which is not deleted")

  private var refusal: LateResult? {
    let count = list.count - emptySources.count + displacers.count
    guard let limit, count > limit else { return nil }
    let amount = count == 1 ? "1 entry" : "\(count) entries"
    return LateResult(".", .failed("deleting \(amount) would exceed the limit of \(limit), so nothing is deleted"))
  }

  /// A file that has made way for a folder goes when the other extra files of its folder do, and otherwise stays a backup.
  private func settleDisplaced(deleting: Bool) throws -> [LateResult] {
    try displacers.compactMap { folder, listing in
      guard let (status, backup) = folder.displaced else { return nil }
      let path = folder.names
      guard deleting, listing.isWhole.value, !emptySources.spares(path) else {
        let kept = backup?.path(of: BytePath(path)) ?? Name.backupFolder.path
        return LateResult(
          BytePath(path), .skipped("the file that had this name is not deleted, and is kept as \(kept)"))
      }
      do { if let backup { try destination.displacedFiles.discard(path, from: backup) } } catch {
        return LateResult(BytePath(path), try EntryFailure(error, at: BytePath(path)).outcome)
      }
      return LateResult(BytePath(path), .deleted, size: status.kind == .file ? status.size : 0)
    }
  }

  /// Nil if the name has gone, or has been given to something else, since the list was drawn up.
  private func delete(_ item: DeletionList.Item, _ noteProgress: () throws -> Void) throws -> LateResult? {
    let (way, name, path) = (item.path.dropLast(), item.path[item.path.count - 1], BytePath(item.path))
    do {
      let folder = try open(way)
      guard let status = try folder.status(of: name.path),
        try status.identity.inode == item.inode || !folder.traits().isNative
      else { return nil }
      if !destination.rules.isDryRun {
        if destination.rules.keepsBackups {
          try destination.backupTree.move(name, status, in: folder, at: way, noteProgress)
        }
        if status.kind == .folder { discardUnfinished(in: name, of: folder) }
        try folder.remove(name.path, isFolder: status.kind == .folder)
      }
      return LateResult(path, .deleted, size: status.kind == .file ? status.size : 0)
    } catch let error as SystemError {
      _ = try EntryFailure(error, at: path)
      return LateResult(path, .failed("the receiver cannot delete it: \(error)"))
    } catch let failure as EntryFailure {
      return LateResult(path, failure.outcome)
    }
  }

  /// If a transfer is still at work there, the folder cannot be removed, and that is reported.
  private func discardUnfinished(in name: Name, of outer: any Handle) {
    guard let folder = try? FolderEdit(name, in: outer, needing: 0o700) else { return }
    defer { folder.lock() }
    _ = try? Leftover.all(in: folder.handle, discarding: true)
    try? folder.handle.forEachName { if $0.isMark { try folder.handle.remove($0.path) } }
  }

  private func open(_ way: ArraySlice<Name>) throws -> any Handle {
    if let current, current.path == way { return current.edit.handle }
    try leaveFolder()
    let handle = try way.reduce(destination.folders.root) { outer, name in
      let edit = try FolderEdit(name, in: outer, needing: destination.rules.isDryRun ? 0 : 0o500)
      if edit.isUnlocked { unlocked.append(edit) }
      return edit.handle
    }
    if !destination.rules.isDryRun { current = (way, try FolderEdit(handle, isRoot: way.isEmpty)) }
    return handle
  }

  @discardableResult
  private func closeFolders() -> FolderEdit? {
    let edit = current.take()?.edit
    edit?.end()
    while let outer = unlocked.popLast() { outer.lock() }
    return edit
  }

  private func leaveFolder() throws {
    guard let edit = closeFolders() else { return }
    guard destination.rules.flushes else { return }
    try Flush.failingTheTransfer {
      guard flushedFolders.takeNext() >= Flush.few, try edit.handle.traits().hasReliableVolumeFlush else {
        return try edit.handle.flush()
      }
      volumes[edit.status.mount] = volumes[edit.status.mount] ?? edit.handle
    }
  }

  private func publishSuccessors(_ noteProgress: () throws -> Void) throws -> [LateResult] {
    let write = DurableWrite(to: destination)
    var results: [LateResult] = []
    destination.forgetOpenFolders()
    try write.commit(noteProgress) {
      for successor in successors {
        let (folder, path) = (successor.folder, successor.folder.path(of: successor.name))
        var outcome = Outcome.transferred
        if let file = successor.file {
          do {
            defer { closeFolders() }
            _ = try open(folder.names[...])
            write.add(namesIn: folder)
            let isFree = try destination.lookUp(successor.name, in: folder)?.kind != .folder
            outcome = isFree ? try write.publish(file, as: successor.name, in: folder, over: nil) : Self.folderStays
          } catch {
            outcome = try EntryFailure(error, at: path).outcome
          }
        }
        results.append(LateResult(path, outcome, size: successor.size))
      }
    }
    return results
  }
}
