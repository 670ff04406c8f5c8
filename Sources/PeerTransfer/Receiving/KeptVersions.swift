import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The backups of a receiver's folder. Every call looks at the disk.
package struct KeptVersions: Sendable {
  package struct Version {
    /// The original's, relative to the folder.
    package let path: BytePath
    package let location: BytePath
    package let time: Timestamp
    package let size: Int

    fileprivate init(_ backup: Backup) {
      (path, location, time, size) = (BytePath(backup.path), backup.location, backup.time, Int(clamping: backup.size))
    }
  }

  package let folder: BytePath
  private let backupFolder: BytePath?

  /// `backupFolder` is as in `ReceiveOptions`.
  package init(in folder: BytePath, backupFolder: BytePath?) {
    (self.folder, self.backupFolder) = (folder, backupFolder)
  }

  /// The nearest folder above this one that has backups, which may be of files in this one.
  package var outerFolder: BytePath? {
    sequence(first: (try? folder.resolved()) ?? "/") { $0 == "/" ? nil : $0.folder }.dropFirst()
      .first { (try? LinuxHandle.workingFolder.status(of: $0.appending(Name.backupFolder.path))) != nil }
  }

  /// `visit` returns true to remove a version.
  package func forEach(_ visit: (Version) -> Bool) throws { try withCatalog { try $0.forEach { visit(Version($0)) } } }

  /// Puts back the newest version of a file, or of each file under a folder.
  package func restore(_ path: BytePath, report: (Version, EntryReport) -> Void) throws {
    try withCatalog { catalog in
      let isFound = try catalog.restore(names(of: path)) { backup, outcome in
        let entry = SettledEntry(outcome, size: backup.size, path: BytePath(backup.path))
        EntryReport.forEach(about: entry) { report(Version(backup), $0) }
      }
      guard isFound else { throw Fault(.source, "\"\(folder)\" has no backup of \"\(path)\"", hint: Hint.listBackups) }
    }
  }

  /// A whole path may lead into the folder too.
  private func names(of path: BytePath) throws -> [Name] {
    let inside = [folder, try folder.resolved()].lazy.filter {
      $0.isAbsolute && path.components.starts(with: $0.components)
    }
    .map { path.components.dropFirst($0.components.count).reduce(BytePath("")) { $0.appending($1) } }
    guard let names = (path.isAbsolute ? inside.first : path)?.names else {
      throw Fault(.invalidArgument, "\"\(path)\" is not under \"\(folder)\"", hint: Hint.listBackups)
    }
    return names
  }

  private func withCatalog(_ body: (BackupCatalog) throws -> Void) throws {
    try exposed {
      do {
        let root = try LinuxHandle.workingFolder.open(folder, .folder(following: true))
        try body(BackupCatalog(of: root, chosenStore: backupFolder))
      } catch let error as SystemError {
        throw Fault(.destination, "cannot open \"\(backupFolder ?? folder)\": \(error)", hint: Hint.checkFolder)
      }
    }
  }
}
