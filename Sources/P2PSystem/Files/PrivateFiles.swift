import Glibc

extension BytePath {
  /// Makes a file that only its owner can read, and flushes its contents. A failure leaves no file behind.
  package func createPrivateFile(holding text: [UInt8], prepare: (any Handle) throws -> Void = { _ in }) throws {
    let file = try LinuxHandle.workingFolder.open(self, .create(mode: 0o600))
    do {
      try prepare(file)
      try file.write(text, at: 0)
      try file.flush()
    } catch {
      try? LinuxHandle.workingFolder.remove(self)
      throw error
    }
  }

  /// Readers see the old contents or the new, also after a crash. Writers must take turns.
  ///
  /// A link stays a link, as those who keep their configuration in a repository expect. The file keeps its owner
  /// and group, and a new one belongs to the owner of its folder, so that root locks no account out of its own files.
  package func replacePrivateFile(with text: [UInt8]) throws {
    let disk = LinuxHandle.workingFolder
    let target = (try? resolved()) ?? self
    let draft = BytePath(target.bytes + ".new".utf8)
    try disk.remove(draft)
    let former = try disk.status(of: target).flatMap { $0.kind == .file ? $0 : nil }
    try draft.createPrivateFile(holding: text) { file in
      guard let former else { return try file.inheritOwner(from: disk.open(target.folder, .passage)) }
      // A service may read its files through their group.
      let mode = former.mode & 0o040 | 0o600
      if try file.takeOwner(of: former), try file.status().mode != mode { try file.setMode(mode) }
    }
    try disk.rename(draft, to: target, in: disk, replacing: true)
    try target.flushName()
  }

  package func flushName() throws { try LinuxHandle.workingFolder.open(folder, .folder(following: true)).flush() }

  /// Whatever has to be made for this is private, and belongs to the owner of the folder above it.
  func openPrivateFolder() throws -> any Handle {
    var folder = try LinuxHandle.workingFolder.open(isAbsolute ? "/" : ".", .passage)
    for component in components {
      if try folder.status(of: component) == nil {
        _ = try folder.makeFolders(component, mode: 0o700)
        try folder.open(component, .folder(following: false)).inheritOwner(from: folder)
      }
      folder = try folder.open(component, .passage)
    }
    return folder
  }

  /// Opens a file in this folder for reading and writing. Both are made as by `openPrivateFolder`.
  package func openPrivateFile(named name: BytePath) throws -> any Handle {
    let folder = try openPrivateFolder()
    do {
      // Only a file that is surely new is given away: one that is there may be a hard link to any other.
      let file = try folder.open(name, .create(mode: 0o600))
      try file.inheritOwner(from: folder)
    } catch let error as SystemError where error == .exists {}
    return try folder.open(name, .update)
  }
}

extension Handle {
  fileprivate func inheritOwner(from folder: any Handle) throws {
    if case let model = try folder.status(), model.owner != geteuid() { _ = try takeOwner(of: model) }
  }

  /// Returns false if this process may not give files away, or the volume cannot.
  fileprivate func takeOwner(of model: FileStatus) throws -> Bool {
    do { try metadata.setOwner(model.owner, group: model.group) } catch {
      let refusals: [SystemError] = [.notPermitted, .accessDenied, .invalidArgument, .notSupported, .notImplemented]
      guard refusals.contains(error) else { throw error }
      return false
    }
    return true
  }
}
