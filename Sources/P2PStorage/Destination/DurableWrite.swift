import P2PSystem
import P2PWire

/// Takes files through the one order of writes that survives a power cut:
///
///     flush the data and the backups ► note the data in the manifests ► rename ► flush the names
///
/// Add what has been written, then `commit`. Only once that has returned may the files be acknowledged.
package final class DurableWrite {
  /// The most that a kill can cost is this much of the link's time, and one flush.
  package static let checkpointInterval = Duration.milliseconds(500)

  private let destination: Destination
  private var data, names: Flush
  private var checkpoints: [(partial: PartialFile, records: [Manifest.Record])] = []
  private var backups: [ObjectIdentifier: Destination.Prepared] = [:]
  private var isDataFlushed = false

  package init(to destination: Destination) {
    (self.destination, data, names) = (destination, Flush(destination), Flush(destination))
  }

  /// A finished file or link.
  package func add(_ file: StagedFile, for folder: TargetFolder) { data.add(file, for: folder) }

  /// For a finished file that will take the name of `existing`: makes the backup, and unless the file `hasOwnAccess`,
  /// lets it in nobody whom the old one kept out.
  package func prepare(
    _ file: StagedFile, toReplace existing: FileStatus, named name: Name, in folder: TargetFolder, isSame: Bool,
    hasOwnAccess: Bool, _ noteProgress: () throws -> Void
  ) throws {
    if !hasOwnAccess { try destination.passOnAccess(of: existing, named: name, in: folder, to: file) }
    guard !isSame else { return }
    backups[ObjectIdentifier(file)] = try destination.prepareBackup(of: name, existing, in: folder, noteProgress)
  }

  /// Chunks of an unfinished file. They must have been written already, or the manifest could get ahead of the disk.
  package func add(_ records: [Manifest.Record], of partial: PartialFile, for folder: TargetFolder) {
    data.add(partial.file, for: folder)
    checkpoints.append((partial, records))
  }

  /// `rename` is the only place to call `publish`. `isLast` is as for `PartialFile.record`.
  package func commit(isLast: Bool = false, _ noteProgress: () throws -> Void = {}, rename: () throws -> Void) throws {
    defer {
      (data, names, checkpoints, backups, isDataFlushed) = (Flush(destination), Flush(destination), [], [:], false)
    }
    try data.run(noteProgress)
    if !backups.isEmpty { try destination.backupTree.flush() }
    for (partial, records) in checkpoints {
      try? noteProgress()
      do { try partial.record(records, isLast: isLast) } catch { throw Fault(writing: "\"\(partial.path)\"", error) }
    }
    isDataFlushed = true
    try rename()
    try names.run(noteProgress)
  }

  /// Gives an added file its name, and closes its `partial`. `existing` is what had the name when the file was planned.
  package func publish(
    _ file: StagedFile, of partial: PartialFile? = nil, as name: Name, in folder: TargetFolder,
    over existing: FileStatus?, isSame: Bool = false, noteProgress: @escaping () throws -> Void = {}
  ) throws -> Outcome {
    precondition(isDataFlushed, "a file is published before its data is flushed")
    do {
      let outcome = try destination.rename(
        file, to: name, in: folder, over: existing, isSame: isSame,
        prepared: backups.removeValue(forKey: ObjectIdentifier(file)), noteProgress)
      if case .renamed(let other, isNew: false) = outcome { names.add(existing: other, in: folder) }
      if outcome == .unchanged { names.add(existing: name, in: folder) }
      partial?.close(keeping: false)
      return outcome
    } catch {
      // Once a permission is put right, a rerun can use it. A name that another writer has won needs no second copy.
      partial?.close(keeping: error is SystemError)
      throw error
    }
  }

  /// A file that was found there: the run that put it there may have died before it flushed.
  package func add(existing name: Name, in folder: TargetFolder) { names.add(existing: name, in: folder) }

  /// Each folder in which a name is published or found.
  package func add(namesIn folder: TargetFolder) { names.add(namesIn: folder) }
}
