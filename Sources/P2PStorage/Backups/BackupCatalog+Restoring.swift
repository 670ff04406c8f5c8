import P2PSystem
import P2PWire

extension BackupCatalog {
  /// Puts back the newest version of a file, or of each file under a folder. What it displaces is kept as any transfer
  /// would keep it, and the backup itself stays too. Returns false if there is none.
  ///
  /// For a folder, what an earlier restore has displaced is no version, so that a rerun finishes and does not undo.
  package func restore(_ path: [Name], report: (Backup, Outcome) -> Void) throws -> Bool {
    var newest: [[Name]: (location: BytePath, order: (Int64, Int))] = [:]
    try forEach(under: path) { backup in
      guard backup.path == path || !backup.wasDisplacedByRestore else { return false }
      if newest[backup.path].map({ $0.order < backup.order }) != false {
        newest[backup.path] = (backup.location, backup.order)
      }
      return false
    }
    var rules = Destination.Rules()
    (rules.backupFolder, rules.setsModes, rules.isRestoring) = (chosenStore, true, true)
    let destination = try Destination(root: root, rules: rules)
    defer { destination.leave() }
    try forEach(under: path) { backup in
      guard newest[backup.path]?.location == backup.location else { return false }
      do { report(backup, try restore(backup, to: destination)) } catch {
        report(backup, try EntryFailure(error, at: BytePath(backup.path)).outcome)
      }
      return false
    }
    return !newest.isEmpty
  }

  private func restore(_ backup: Backup, to destination: Destination) throws -> Outcome {
    var folder = destination.root
    for (index, name) in backup.path.dropLast().enumerated() {
      // A folder that has gone since gets the owner and mode that it had.
      let kept = BytePath(String(repeating: "../", count: backup.path.count - 2 - index) + ".")
      let former = try destination.inspect(name, in: folder) == nil ? backup.folder.status(of: kept) : nil
      folder = try destination.enter(name, in: folder, former.map(Attributes.init))
      if let former { try? destination.open(folder).takeAccess(of: former) }
    }
    let name = backup.path[backup.path.count - 1]
    let existing = try destination.inspect(name, in: folder)
    if let objection = destination.rules.objection(toReplacing: existing) { return objection }
    let file = try destination.stage(for: folder) {}.duplicate(backup.name, backup.status, in: backup.folder) {}
    let isSame = destination.hasSameContents(file, as: name, in: folder)
    let write = DurableWrite(to: destination)
    write.add(file, for: folder)
    write.add(namesIn: folder)
    var outcome = Outcome.transferred
    try write.commit { outcome = try write.publish(file, as: name, in: folder, over: existing, isSame: isSame) }
    return outcome
  }
}
