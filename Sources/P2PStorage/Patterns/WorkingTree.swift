import P2PSystem
import P2PWire

/// What git itself lists under one folder of a working tree: the tracked files, and the others that it does not ignore.
///
/// Paths are kept as keyed hashes. What appears after git has looked is therefore left out, and never sent by mistake.
final class WorkingTree {
  private let folder: BytePath
  private var hashes: Set<Int> = []

  /// Nil if the folder is in no working tree. With `isShallow`, only the files directly in it are listed. If
  /// there are a few `paths`, it knows only of those and what they hold, which spares git a walk.
  init?(at typed: BytePath, isShallow: Bool = false, only paths: [[Name]] = []) throws {
    folder = try typed.resolved()
    guard Self.mayHold(folder) else { return nil }
    var unfinished: [UInt8] = []
    let words: [BytePath] = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    let chosen =
      paths.count > 100 || paths.contains([])
      ? [] : paths.map { BytePath(Array(":(literal)".utf8) + BytePath($0).bytes) }
    let status = try git(words + ["--"] + (isShallow ? [":(glob)*"] : chosen)) { bytes in
      let paths = (unfinished + bytes).split(separator: 0, omittingEmptySubsequences: false)
      unfinished = Array(paths[paths.count - 1])
      for path in paths.dropLast() { add(path) }
    }
    guard status == 0 else { return nil }
  }

  /// `folder` is a whole path without links.
  static func mayHold(_ folder: BytePath) -> Bool {
    !folder.components.contains(Filter.repository.path)
      && folder.way.contains {
        (try? LinuxHandle.workingFolder.status(of: $0.appending(Filter.repository.path))) != nil
      }
  }

  func lists(_ path: BytePath) -> Bool { hashes.contains(path.bytes.hashValue) }

  var isEmpty: Bool { hashes.isEmpty }

  /// Whether the folder itself is ignored, though something in it may be tracked.
  var isIgnored: Bool { get throws { try git(["check-ignore", "--quiet", "--no-index", "."]) { _ in } == 0 } }

  /// Whether the repository itself says which file holds some of its patterns. One that has come from a peer may name
  /// any secret there.
  var choosesPatternFile: Bool {
    get throws {
      let scope = try answer(to: "config", "--show-scope", "--get", "core.excludesFile")?.bytes ?? []
      guard !scope.starts(with: "local".utf8), !scope.starts(with: "worktree".utf8) else { return true }
      let start = try LinuxHandle.workingFolder.open(folder, .passage)
      return try repositorysPatterns.flatMap { try? start.status(of: $0) }?.kind == .link
    }
  }

  private var repositorysPatterns: BytePath? {
    get throws { try answer(to: "rev-parse", "--git-path", "info/exclude") }
  }

  /// Git's patterns from outside the folder, the weakest first, each with the path under which it sees the folder.
  func outerPatterns() throws -> [(excludes: Excludes, path: BytePath)] {
    let settings = Machine.environment("XDG_CONFIG_HOME") ?? Machine.home?.appending(".config")
    let users = try answer(to: "config", "--path", "--get", "core.excludesFile") ?? settings?.appending("git/ignore")
    let names = try answer(to: "rev-parse", "--show-prefix")?.names ?? []
    var files = try [users, repositorysPatterns].compactMap { $0 }.map { ($0, BytePath(names), following: true) }
    for depth in names.indices {
      let above = BytePath(String(repeating: "../", count: names.count - depth))
      files.append((above.appending(Excludes.ignoreFile.path), BytePath(Array(names[depth...])), following: false))
    }
    let start = try LinuxHandle.workingFolder.open(folder, .passage)
    return try files.compactMap { file, path, following in
      try Excludes(ignoreFile: file, in: start, following: following).map { ($0, path) }
    }
  }

  /// With the folders that lead to it. A repository inside this one is listed with a slash behind it.
  private func add(_ listed: ArraySlice<UInt8>) {
    var path = listed
    path.takeLast("/".utf8)
    while hashes.insert(path.hashValue).inserted, let slash = path.lastIndex(of: .slash) { path = path[..<slash] }
  }

  private func answer(to words: BytePath...) throws -> BytePath? {
    var text: [UInt8] = []
    return try git(words) { text += $0 } == 0 ? BytePath(text.dropLast()) : nil
  }

  /// Returns the exit code, unless git has failed for another reason than that there is no repository.
  private func git(_ words: [BytePath], output: ([UInt8]) -> Void) throws -> Int32 {
    // A repository may have come from a peer, so its settings must start no program. And in a hook, git's variables
    // would name another repository.
    let unset: [BytePath] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_LITERAL_PATHSPECS"]
    let start: [BytePath] = ["LC_ALL=C", "GIT_ALLOW_PROTOCOL=", "git", "-c", "core.fsmonitor=", "-C", folder]
    let child = try ConnectedProcess(["env"] + unset.flatMap { ["-u", $0] } + start + words)
    let buffer = Buffer(size: 1 << 16)
    var (open, errors) = ([child.output, child.errors], [UInt8]())
    while !open.isEmpty {
      guard let index = Descriptor.wait(for: open.map { ($0, .readable) }) else { continue }
      let bytes = Array(buffer.prefix(try open[index].read(into: buffer.bytes)))
      if open[index] === child.output { output(bytes) } else { errors = Array((errors + bytes).suffix(1000)) }
      if bytes.isEmpty { open.remove(at: index) }
    }
    let status = try child.process.status.wait() ?? 0
    let lines = errors.split(separator: .newline)
    let cause = printable(lines.first { $0.starts(with: "fatal: ".utf8) } ?? lines.last ?? [])
    guard status <= 1 || cause.hasPrefix("fatal: not a git repository") else {
      throw Fault(
        .source, "the sender cannot ask git what it ignores: " + (status == 127 ? "git is not installed" : cause))
    }
    return status
  }
}

extension Excludes {
  static let ignoreFile = Name(known: ".gitignore")

  /// Nil if there is no such file.
  init?(ignoreFile path: BytePath, in folder: any Handle, following: Bool = false) throws {
    guard let status = try? folder.status(of: path, following: following), status.kind == .file else { return nil }
    guard status.size <= Limits.patterns / 4 else { throw SystemError.fileTooLarge }
    let text = try folder.open(path, .read(following: following)).read(Int(status.size), at: 0)
    do { self.init(lines: try TextLines(text).lazy.map(\.text), isIgnoreFile: true) } catch {
      throw Fault(.source, "the sender cannot use \(path): \(error). \(TextLines.HoldsNUL.hint)")
    }
  }
}
