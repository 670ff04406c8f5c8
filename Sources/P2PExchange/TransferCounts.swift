import P2PSystem
import P2PWire

/// What a transfer has done. `TransferSummary` shows it to the application, and describes each field.
package struct TransferCounts: Sendable {
  package var files = 0
  package var unchanged = 0
  package var backedUp = 0
  package var skipped = 0
  package var failed = 0
  package var deleted = 0
  package var removed = 0
  package var differences = 0
  package var snapshot: Name?
  package var bytes = 0
  package var resumedBytes = 0
  package var reusedBytes = 0
  package var carriedBytes = 0
  package var notKept: NotKept = []
  package var forwardedBytes = 0
  package var isComplete = true
  package var isDurable = true
  package var keptTimes = true
  /// Only at the receiver: its folder still has a stage, of other transfers.
  package var hasLeftovers = false
  package var duration = Duration.zero
  package var bottleneck: BottleneckKind?

  package init() {}

  /// Of two transfers, one after the other.
  package static func + (first: Self, second: Self) -> Self {
    var sum = first
    let entries = [\Self.files, \.unchanged, \.backedUp, \.skipped, \.failed, \.deleted, \.removed, \.differences]
    for field in entries + [\.bytes, \.resumedBytes, \.reusedBytes, \.carriedBytes, \.forwardedBytes] {
      sum[keyPath: field] = min(first[keyPath: field] + second[keyPath: field], Int(Limits.number))
    }
    for field in [\Self.isComplete, \.isDurable, \.keptTimes] where !second[keyPath: field] {
      sum[keyPath: field] = false
    }
    (sum.duration, sum.snapshot) = (first.duration + second.duration, second.snapshot ?? first.snapshot)
    sum.notKept.formUnion(second.notKept)
    if second.duration >= first.duration { sum.bottleneck = second.bottleneck }
    return sum
  }

  package mutating func add(_ entry: SettledEntry) {
    switch entry.outcome {
    case .replaced:
      backedUp += 1
      fallthrough
    case .transferred, .renamed(_, isNew: true):
      if !entry.isFolder { files += 1 }
      bytes = min(bytes + Int(min(entry.size, Limits.number)), Int(Limits.number))
    case .unchanged, .corrected, .renamed: unchanged += 1
    case .skipped: skipped += 1
    case .conflict: (skipped, isComplete) = (skipped + 1, false)
    case .failed: (failed, isComplete) = (failed + 1, false)
    case .deleted: deleted += 1
    case .removed: removed += 1
    case .differs: (differences, isComplete) = (differences + 1, false)
    case .passed: break
    }
  }
}
