import P2PStorage
import P2PSystem
import PeerTransfer

/// `p2pcp snapshots`.
enum SnapshotList {
  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let folder = arguments.operands[0]
    guard !folder.isEmpty else { throw Failure.usage("the folder is empty", hint: "Is a shell variable unset?") }
    let dates =
      try await folder.isRemotePath && !folder.exists
      ? remote(arguments.configuredForSource(console), console) : local(in: folder)
    for date in dates {
      let time = date.time.formatted("%a %4Y-%m-%d %H:%M:%S %Z", isLocal: true)
      let event = Event("snapshot", ["name": date.name.description]).line(at: date.time)
      console.list(console.style.writesJSON ? event : Terminal.isOutput ? "\(date.name)  \(time)" : "\(date.name)")
    }
    if dates.isEmpty { console.say("No snapshots in \(folder)") }
    return .success
  }

  private static func local(in folder: BytePath) async throws -> [SnapshotDate] {
    try await offload("list") {
      do {
        return try SnapshotDate.all(in: LinuxHandle.workingFolder.open(folder.expandingHome, .folder(following: true)))
      } catch let error as SystemError {
        throw Failure(.source, "cannot open \"\(folder)\": \(error)")
      }
    }
  }

  private static func remote(_ arguments: Arguments, _ console: Console) async throws -> [SnapshotDate] {
    let (caller, source) = (try Caller(arguments, console), try RemoteSources.all(arguments.operands, arguments)[0])
    let dates = Locked<[SnapshotDate]>([])
    try await promptly {
      try await caller.withReadingSession(on: source.route!) { session, _ in
        for try await item in session.list(RawPath(path: source.paths[0])) where item.kind == .folder {
          guard let date = item.path.path.components.last.flatMap({ Name($0) }).flatMap(SnapshotDate.init) else {
            continue
          }
          dates.withLock { $0.append(date) }
        }
      }
    }
    return dates.value.sorted()
  }
}
