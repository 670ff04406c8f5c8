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

  /// Whether this path leads to more than empty folders. What cannot be looked into may hold anything.
  func holdsFile(at path: BytePath, countingSnapshots: Bool = true, depth: Int = 0) -> Bool {
    guard let status = try? status(of: path) else { return false }
    guard status.kind == .folder, depth <= Limits.depth, let folder = try? open(path, .folder(following: false)) else {
      return true
    }
    guard countingSnapshots || !folder.holdsSnapshots else { return false }
    while let names = try? folder.nextNames(), !names.isEmpty {
      for name in names where !name.isReserved {
        if folder.holdsFile(at: name.path, countingSnapshots: countingSnapshots, depth: depth + 1) { return true }
      }
    }
    return false
  }
}
