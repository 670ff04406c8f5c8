import P2PSystem
import P2PWire

/// What a transfer has done. `TransferSummary` shows it to the application, and describes each field.
struct Counts: Sendable {
  var files = 0
  var unchanged = 0
  var backedUp = 0
  var skipped = 0
  var failed = 0
  var bytes = 0
  var resumedBytes = 0
  var carriedBytes = 0
  var isComplete = true
  var isDurable = true
  var keptTimes = true
  var duration = Duration.zero
  var limiter: Limiter?

  init() {}

  /// Of two transfers, one after the other.
  static func + (first: Self, second: Self) -> Self {
    var sum = first
    for field in [\Self.files, \.unchanged, \.backedUp, \.skipped, \.failed, \.bytes, \.resumedBytes, \.carriedBytes] {
      sum[keyPath: field] = min(first[keyPath: field] + second[keyPath: field], Int(Limits.number))
    }
    for field in [\Self.isComplete, \.isDurable, \.keptTimes] where !second[keyPath: field] {
      sum[keyPath: field] = false
    }
    sum.duration += second.duration
    if second.duration >= first.duration { sum.limiter = second.limiter }
    return sum
  }

  mutating func add(_ entry: SettledEntry) {
    switch entry.outcome {
    case .replaced:
      backedUp += 1
      fallthrough
    case .transferred:
      if !entry.isFolder { files += 1 }
      bytes = min(bytes + Int(min(entry.size, Limits.number)), Int(Limits.number))
    case .unchanged: unchanged += 1
    case .skipped: skipped += 1
    case .conflict: (skipped, isComplete) = (skipped + 1, false)
    case .failed: (failed, isComplete) = (failed + 1, false)
    case .passed: break
    }
  }
}

struct SettledEntry: Sendable {
  let outcome: Outcome
  let size: UInt64
  let isFolder: Bool
  /// Made on demand, since most entries are never asked for it.
  let path: @Sendable () -> BytePath
}
