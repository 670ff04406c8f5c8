import P2PSystem
import P2PWire

extension Handle {
  /// Removes something in this folder with all that it holds. It follows no link and enters no other mount.
  func removeTree(_ name: Name, depth: Int = 0, _ noteProgress: () throws -> Void) throws {
    try noteProgress()
    do {
      return try remove(name.path)
    } catch {
      guard try status(of: name.path)?.kind == .folder, depth <= Limits.depth + 1 else { throw error }
    }
    let inner = try FolderEdit(name, in: self, needing: 0o700)
    if try inner.status.mount == status().mount {
      while case let names = try inner.handle.nextNames(), !names.isEmpty {
        for name in names { try inner.handle.removeTree(name, depth: depth + 1, noteProgress) }
      }
    }
    try remove(name.path, isFolder: true)
  }
}
