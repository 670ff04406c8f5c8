import P2PSystem
import P2PWire
import PeerTransfer

/// `p2pcp ls`.
enum List {
  static func run(_ line: Arguments, _ console: Console) async throws -> ExitCode {
    let arguments = try await line.configuredForSource(console)
    var caller = try Caller(arguments, console)
    let source = try RemoteSources.all(arguments.operands, arguments)[0]
    try await caller.loadKey(arguments, for: source.route.map { [$0] } ?? [])
    let route = if let route = source.route { route } else { try await caller.pick(for: .source) }
    let (isLong, isRecursive) = (arguments.has(.long) || Terminal.isOutput, arguments.has(.recursive))
    let code = Locked(ExitCode.success)
    try await promptly { [caller] in
      try await caller.withReadingSession(on: route) { session, _ in
        for try await item in session.list(source.paths.first.map(RawPath.init(path:)), recursively: isRecursive) {
          if let failure = item.failure {
            code.value = console.report(.incomplete("\(item.path): \(failure)"))
            continue
          }
          if console.isBackedUp { try await offload("output", console.waitForRoom) }
          guard console.outputFailure == nil else { return }
          console.list(console.style.writesJSON ? Event(item).line : isLong ? row(for: item) : item.path.description)
        }
      }
    }
    return code.value
  }

  /// Of fixed widths, since the first rows are shown before the last are known.
  private static func row(for item: SharedItem) -> String {
    let size = item.kind == .file ? item.size.asSize : item.kind.rawValue
    let time = item.item.modified.formatted("%4Y-%m-%d %H:%M", isLocal: true)
    return String(repeating: " ", count: max(0, 8 - size.count)) + "\(size)  \(time)  \(item.path)"
      + (item.kind == .folder ? "/" : "")
  }
}

extension Event {
  fileprivate init(_ item: SharedItem) {
    self.init("item", [:])
    add(path: item.path.bytes)
    add(["kind": item.kind.rawValue, "size": item.size, "modified": item.item.modified.rfc3339])
  }
}
