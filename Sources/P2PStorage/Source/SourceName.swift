import P2PSystem
import P2PWire

/// Where the sender has an entry, and what was there when it was read.
package struct SourceName: Sendable {
  let path: BytePath
  let folder: FolderNode
  let status: FileStatus?

  init(_ path: BytePath, in folder: FolderNode, status: FileStatus?) {
    (self.path, self.folder, self.status) = (path, folder, status)
  }

  /// As the user would type it.
  package var wholePath: BytePath { folder.sourcePath(of: path) }

  /// False also if the folder cannot be looked into.
  package func isSureToLack(sibling name: Name, through folders: FolderCache) -> Bool {
    do {
      let folder = try folders.open(folder).open(path.folder, .passage)
      guard try folder.status(of: name.path) == nil else { return false }
      guard try !folder.traits().isNative else { return true }
      // A view such as rclone's answers from an old listing, but must ask its server to make a folder.
      guard try folder.makeFolder(name.path, mode: 0o700) else { return false }
      try folder.remove(name.path, isFolder: true)
      return true
    } catch {
      return [.noSpace, .overQuota].contains(error as? SystemError)
    }
  }
}
