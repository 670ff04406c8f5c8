import P2PSystem
import PeerTransfer

extension Arguments {
  /// Nil without `--snapshot`.
  func snapshots() throws(Failure) -> Snapshots? {
    guard has(.snapshot) else {
      if has(.keep) { throw .usage("--keep applies only to --snapshot") }
      return nil
    }
    let others: [Option] = [.removeSource, .minAge, .stdout, .noSync, .web, .conflict, .remoteConflict, .backupDir]
    if let other = others.first(where: has) { throw .usage("\(other.flag) cannot be used with --snapshot") }
    guard has(.keep) else { return .keepingAll }
    var counts: [String: Int] = [:]
    for rule in all(.keep).flatMap({ $0.description.split(separator: ",", omittingEmptySubsequences: false) }) {
      let parts = rule.split(separator: "=", omittingEmptySubsequences: false).map { $0.trimmed.lowercased() }
      guard parts.count == 2, ["last", "daily", "weekly", "monthly"].contains(parts[0]), let count = UInt32(parts[1])
      else { throw .usage("--keep needs rules such as last=3,daily=7,weekly=4,monthly=12, not \"\(rule)\"") }
      guard counts.updateValue(Int(count), forKey: parts[0]) == nil else {
        throw .usage("--keep has two rules for \(parts[0])")
      }
    }
    guard counts.values.contains(where: { $0 > 0 }) else {
      throw .usage("--keep has no rule that keeps anything", hint: "Write last=1 to keep only the newest.")
    }
    return .keeping(
      last: counts["last"] ?? 0, daily: counts["daily"] ?? 0, weekly: counts["weekly"] ?? 0,
      monthly: counts["monthly"] ?? 0)
  }
}
