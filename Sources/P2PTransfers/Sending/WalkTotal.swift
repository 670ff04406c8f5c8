import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// How much a walk has found.
package struct WalkTotal {
  private(set) var bytes: UInt64 = 0
  private var files: UInt64 = 0

  mutating func add(_ entry: Entry) {
    switch entry {
    case .extended(let entry, _): return add(entry)
    case .folder, .endOfFolder: return
    case .file(_, let info): bytes.increase(by: min(info.size, Limits.number))
    case .link, .omitted: break
    }
    files += 1
  }

  func publish(to transfer: Transfer) {
    transfer.tally.withLock { $0.total = (bytes, files) }
    transfer.tellReceiver(.total(bytes: bytes, files: files))
  }

  /// The real walk keeps only a window ahead of the data, so a large tree's total takes a walk of its own.
  package static func count(_ plan: Walk.Plan, followingLinks follows: Bool, for transfer: Transfer) {
    try? spawn("count") {
      var isNeeded: Bool { !transfer.isOver && transfer.tally.withLock(\.total) == nil }
      _ = try? transfer.outcome.wait(until: .now + .milliseconds(300))
      let walk = Walk(plan, folders: FolderCache(root: LinuxHandle.workingFolder, followsLinks: follows))
      var total = WalkTotal()
      do {
        while isNeeded, let step = try walk.next(noteProgress: transfer.throwIfOver) { total.add(step.entry) }
        if isNeeded { total.publish(to: transfer) }
      } catch {
        // The real walk will meet the same trouble, and tell of it.
      }
    }
  }
}
