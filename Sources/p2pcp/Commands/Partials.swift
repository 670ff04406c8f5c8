import P2PSystem
import PeerTransfer

/// `p2pcp partials`.
enum Partials {
  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let folder = RawPath(path: arguments.path(.partialsDir) ?? ".")
    let discards = arguments.has(.discard)
    let (removed, left) = try await offload("partials") {
      (discards ? try UnfinishedTransfer.all(in: folder, discarding: true) : [], try UnfinishedTransfer.all(in: folder))
    }
    let all = removed.map { ($0, "discarded") } + left.map { ($0, $0.isRunning ? "running" : "stopped") }
    (console.style.writesJSON ? all.map(line) : columns(all.map(cells))).forEach(console.list)
    if all.isEmpty { console.say("No unfinished transfers in \(folder)") }
    return .success
  }

  private static func cells(for transfer: UnfinishedTransfer, status: String) -> [String] {
    guard let path = transfer.path else {
      return [status, transfer.keptBytes.asSize, "(small files or a stream)"]
    }
    return [status, Format.size(transfer.keptBytes, of: transfer.size), path.description]
  }

  private static func line(for transfer: UnfinishedTransfer, status: String) -> String {
    var event = Event("partial", ["status": status, "size": transfer.size, "kept_bytes": transfer.keptBytes])
    if let path = transfer.path { event.add(path: path.bytes) } else { event.add(["path": String?.none]) }
    return event.line
  }
}
