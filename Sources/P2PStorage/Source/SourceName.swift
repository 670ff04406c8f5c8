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
    do { return try folders.open(folder).status(of: path.folder.appending(name.path)) == nil } catch { return false }
  }
}
