import P2PSystem

extension BytePath {
  /// Makes a file that only its owner can read, and flushes its contents. A failure leaves no file behind.
  func createPrivateFile(holding text: [UInt8]) throws {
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
  func replacePrivateFile(with text: [UInt8]) throws {
    let disk = LinuxHandle.workingFolder
    let target = (try? resolved()) ?? self
    let draft = BytePath(target.bytes + ".new".utf8)
    try disk.remove(draft)
    try draft.createPrivateFile(holding: text)
    try disk.rename(draft, to: target, in: disk, replacing: true)
    try target.flushName()
  }

  func flushName() throws {
    let folder = bytes.lastIndex(of: .slash).map { BytePath(bytes[...$0]) } ?? "."
    try LinuxHandle.workingFolder.open(folder, .folder(following: true)).flush()
  }
}

extension Handle {
  /// Runs `body` while no other handle of this file does. A holder that was stopped does not hold us up for ever.
  func takingTurns<Result>(_ body: () throws -> Result) throws -> Result {
    let deadline = Machine.now + 30
    while try !lock(byte: 0, .exclusive, wait: false) {
      guard Machine.now < deadline else {
        throw SecurityError(
          "another p2pcp has kept the configuration locked for 30 s", hint: "Resume or end it, and try again.")
      }
      Machine.sleep(0.002)
    }
    defer { _ = try? lock(byte: 0, .none, wait: false) }
    return try body()
  }
}
