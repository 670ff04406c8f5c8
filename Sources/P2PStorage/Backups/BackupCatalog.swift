import P2PSystem

/// Finds the backups of a receiver's folder: in `TIME/PATH` as `BackupTree` keeps them, and in `PATH.~N~` as releases
/// 1.0 and 1.1 kept those of git repositories. A store may lie in any folder under the receiver's.
package struct BackupCatalog {
  /// Returns true to remove the backup.
  package typealias Visit = (Backup) throws -> Bool

  let root: any Handle
  let chosenStore: BytePath?

  package init(of root: any Handle, chosenStore: BytePath?) { (self.root, self.chosenStore) = (root, chosenStore) }

  /// Those of `path` and all under it, a transfer at a time. The folders that removals leave empty go too.
  package func forEach(under path: [Name] = [], _ visit: Visit) throws {
    guard let chosenStore else { return try search(root, at: [], Search(wanted: path), visit) }
    let store = try LinuxHandle.workingFolder.open(chosenStore, .folder(following: true))
    _ = try read(store: store, at: chosenStore, holder: [], Search(wanted: path, takesNumbered: false), visit)
  }

  private struct Search {
    let wanted: [Name]
    var takesNumbered = true
    var run: (time: Timestamp, number: Int)?
    var isRestore = false

    func passes(through path: [Name]) -> Bool { path.starts(with: wanted) || wanted.starts(with: path) }
  }

  private func search(_ folder: any Handle, at path: [Name], _ search: Search, _ visit: Visit) throws {
    for name in try folder.sortedNames()
    where name != .stage && (name.isBackupFolder || search.passes(through: path + [name])) {
      // Another user's folders cannot be entered, and hold nothing of this receiver's.
      guard let inner = try? folder.open(name.path, .folder(following: false)) else { continue }
      if !name.isBackupFolder {
        try self.search(inner, at: path + [name], search, visit)
      } else if try read(store: inner, at: BytePath(path + [name]), holder: path, search, visit) {
        BackupTree.removeIfEmpty(name.path, in: folder)
      }
    }
  }

  /// Returns whether something has been removed.
  private func read(store: any Handle, at location: BytePath, holder: [Name], _ search: Search, _ visit: Visit) throws
    -> Bool
  {
    var hasRemoved = false
    for name in try store.sortedNames() where name != .stage {
      var inner = search
      inner.run = try store.status(of: name.path)?.kind == .folder ? BackupTree.run(named: name) : nil
      guard inner.run != nil || search.takesNumbered else { continue }
      inner.isRestore = (try? store.status(of: name.path.appending(BackupTree.restoreMark.path))) != nil
      let path = inner.run == nil ? holder + [name] : holder
      if try read(name, in: store, at: location, as: path, inner, visit) { hasRemoved = true }
    }
    return hasRemoved
  }

  private func read(
    _ name: Name, in folder: any Handle, at outer: BytePath, as path: [Name], _ search: Search, _ visit: Visit
  ) throws -> Bool {
    guard let status = try folder.status(of: name.path) else { return false }
    let location = outer.appending(name.path)
    guard status.kind == .folder else {
      let numbered = Self.numbered(name)
      guard let path = search.run == nil ? numbered.map({ path.dropLast() + [$0.name] }) : path,
        path.starts(with: search.wanted)
      else { return false }
      let backup = Backup(
        path: path, time: search.run?.time ?? status.changed, location: location, name: name, folder: folder,
        status: status, order: (search.run?.time.seconds ?? .min, search.run?.number ?? numbered?.number ?? 0),
        wasDisplacedByRestore: search.isRestore)
      guard try visit(backup) else { return false }
      try folder.remove(name.path)
      return true
    }
    guard search.passes(through: path) else { return false }
    let inner = try folder.open(name.path, .folder(following: false))
    var hasRemoved = false
    for child in try inner.sortedNames()
    where try read(child, in: inner, at: location, as: path + [child], search, visit) {
      hasRemoved = true
    }
    if hasRemoved { removeIfWithoutFiles(name, in: folder) }
    return hasRemoved
  }

  /// A mirror also keeps the empty folders that it deletes.
  private func removeIfWithoutFiles(_ name: Name, in folder: any Handle) {
    guard let inner = try? folder.open(name.path, .folder(following: false)) else { return }
    try? inner.forEachName { removeIfWithoutFiles($0, in: inner) }
    try? folder.remove(name.path, isFolder: true)
  }

  private static func numbered(_ name: Name) -> (name: Name, number: Int)? {
    var stem = name.bytes
    guard stem.takeLast("~".utf8), let start = stem.lastIndex(of: UInt8(ascii: "~")),
      let number = Int(String(decoding: stem[(start + 1)...], as: UTF8.self))
    else { return nil }
    stem = stem[..<start]
    return stem.takeLast(".".utf8) ? Name(BytePath(stem)).map { ($0, number) } : nil
  }
}

extension Handle {
  fileprivate func sortedNames() throws -> [Name] {
    var names: [Name] = []
    try forEachName { names.append($0) }
    return names.sorted { $0.path.precedes($1.path) }
  }
}
