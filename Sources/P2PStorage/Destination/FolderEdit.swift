import P2PSystem

/// A look into a folder that already has its final mode and time, or a change to its names. `end` puts both back.
struct FolderEdit {
  let handle: any Handle
  let status: FileStatus
  let isUnlocked: Bool

  /// The receiver's own folder keeps its mode throughout.
  init(_ handle: any Handle, isRoot: Bool) throws {
    (self.handle, status) = (handle, try handle.status())
    let mode = status.mode
    isUnlocked = !isRoot && mode & 0o700 != 0o700 && (try? handle.setMode(mode | 0o700)) != nil
  }

  /// Also opens a folder whose mode keeps its owner out, as long as that lacks any of the `rights`.
  init(_ name: Name, in outer: any Handle, needing rights: UInt16) throws {
    guard let status = try outer.status(of: name.path) else { throw SystemError.notFound }
    self.status = status
    if status.kind == .folder, status.mode & rights != rights, let passage = try? outer.open(name.path, .passage) {
      isUnlocked =
        (try? passage.status().identity) == status.identity && (try? passage.setMode(status.mode | 0o700)) != nil
    } else {
      isUnlocked = false
    }
    handle = try outer.open(name.path, .folder(following: false))
  }

  /// A folder that is somebody else's takes neither, and the change stands all the same.
  func end() {
    try? handle.setModified(status.modified)
    lock()
  }

  /// Ends a mere look.
  func lock() { if isUnlocked { try? handle.setMode(status.mode) } }
}
