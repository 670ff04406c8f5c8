import P2PStorage
import P2PSystem
import PeerTransfer

/// `--checksums`: a line for each file, as `sha256sum -c` reads it in the destination. The list gets its name at the end.
final class ChecksumList: Sendable {
  private let path: BytePath
  private let lines = Locked<Result<Spool, any Error>>(.success(Spool()))
  private let console: Console
  private let isComplete = Locked(true)
  private let isEmpty = Locked(true)
  private let hasOlderList: Bool

  /// Nil without that option.
  init?(_ arguments: Arguments, _ console: Console) throws(Failure) {
    guard let path = arguments.path(.checksums) else { return nil }
    if let other = [Option.dryRun, .stdout, .exec, .perHost].first(where: arguments.has) {
      throw .usage("\(other.flag) cannot be used with --checksums")
    }
    // If the name has been forgotten, this is the first source.
    guard path != "-", !path.exists || Self.isList(path) else {
      throw .usage(
        "\"\(path)\" exists and is not a list of checksums, so it is not replaced", hint: "Usage: --checksums FILE")
    }
    (self.path, self.console, hasOlderList) = (path, console, path.exists)
  }

  private static func isList(_ path: BytePath) -> Bool {
    guard path.fileKind() == .file,
      let start = try? LinuxHandle.workingFolder.open(path, .read(following: false)).read(66, at: 0)
    else { return false }
    let digits = start.drop { $0 == UInt8(ascii: "\\") }.prefix { $0 != UInt8(ascii: " ") }
    return start.isEmpty || [UInt8](hex: String(decoding: digits, as: UTF8.self))?.count == 32
  }

  /// It reads the file, and so blocks.
  @Sendable func note(_ entry: EntryReport) {
    do {
      guard let digest = try entry.sha256() else { return }
      isEmpty.value = false
      let escapes: [UInt8: String] = [UInt8(ascii: "\\"): "\\\\", .newline: "\\n", UInt8(ascii: "\r"): "\\r"]
      let name = entry.path.bytes.flatMap { escapes[$0].map { Array($0.utf8) } ?? [$0] }
      let start = (name == entry.path.bytes ? "" : "\\") + digest.hex + (entry.path == "-" ? "  ./" : "  ")
      lines.withLock { lines in
        do { try lines.get().append(Array(start.utf8) + name + [.newline]) } catch { lines = .failure(error) }
      }
    } catch {
      isComplete.value = false
      console.report(.incomplete("\(entry.path) has no checksum: it differs, has changed or cannot be read"))
    }
  }

  /// Returns the command's exit code. An older list may be the last proof of what was right, so only a run in which all
  /// went well replaces it.
  func write(after code: ExitCode) async -> ExitCode {
    guard code == .success || code == .partial else { return code }
    guard !hasOlderList || code == .success && isComplete.value && !isEmpty.value else {
      let cause = code == .success && isComplete.value ? "there is no file to list" : "the command did not succeed"
      return console.report(.incomplete("\"\(path)\" is left as it was, since \(cause)"))
    }
    do { try await offload("checksums", write) } catch {
      return console.report(Failure(.destination, "cannot write \"\(path)\": \(error)"))
    }
    return isComplete.value ? code : .partial
  }

  @Sendable private func write() throws {
    let (folder, temporary) = (
      try LinuxHandle.workingFolder.open(path.folder, .folder(following: true)), Name.newMark()
    )
    let (file, lines) = (try folder.open(temporary.path, .create(mode: 0o666)), try lines.value.get())
    defer { try? folder.remove(temporary.path) }
    var length: UInt64 = 0
    while let run = try lines.nextRun() {
      try file.write(Array(run), at: length)
      length += UInt64(run.count)
    }
    try file.flush()
    try folder.rename(temporary.path, to: path.components.last ?? "", in: folder, replacing: true)
    try folder.flush()
  }
}
