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
    case .folder, .endOfFolder, .note: return
    case .file(_, let info): bytes.increase(by: min(info.size, Limits.number))
    case .link, .special, .omitted: break
    }
    files += 1
  }

  func publish(to transfer: Transfer) {
    transfer.tally.withLock { $0.total = (bytes, files) }
    transfer.tellReceiver(.total(bytes: bytes, files: files))
  }

  /// The real walk keeps only a window ahead of the data, so a large tree's total takes a walk of its own.
  ///
  /// Unless it `isShown`, it is counted only for a person at the receiver who has yet to accept.
  package static func count(_ plan: Walk.Plan, isShown: Bool, for transfer: Transfer) {
    var plan = plan
    guard plan.round?.scope.isWhole != false else { return }
    (plan.sync, plan.features, plan.round) = (SyncOptions(), [], nil)
    try? spawn("count") { [plan] in
      var isNeeded: Bool {
        !transfer.isOver && transfer.tally.withLock { $0.total == nil && (isShown || $0.start == nil) }
      }
      _ = try? transfer.outcome.wait(until: .now + .milliseconds(300))
      let walk = Walk(plan, folders: plan.makeFolderCache())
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
