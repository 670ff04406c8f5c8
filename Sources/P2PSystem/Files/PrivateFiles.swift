extension BytePath {
  /// Makes a file that only its owner can read, and flushes its contents. A failure leaves no file behind.
  package func createPrivateFile(holding text: [UInt8]) throws {
    let file = try LinuxHandle.workingFolder.open(self, .create(mode: 0o600))
    do {
      try file.write(text, at: 0)
      try file.flush()
    } catch {
      try? LinuxHandle.workingFolder.remove(self)
      throw error
    }
  }

  /// Readers see the old contents or the new, also after a crash. Writers must take turns.
  ///
  /// A link stays a link, as those who keep their configuration in a repository expect.
  package func replacePrivateFile(with text: [UInt8]) throws {
    let disk = LinuxHandle.workingFolder
    let target = (try? resolved()) ?? self
    let draft = BytePath(target.bytes + ".new".utf8)
    try disk.remove(draft)
    try draft.createPrivateFile(holding: text)
    try disk.rename(draft, to: target, in: disk, replacing: true)
    try target.flushName()
  }

  package func flushName() throws { try LinuxHandle.workingFolder.open(folder, .folder(following: true)).flush() }
}
