import P2PWire

/// Makes a transfer a snapshot: a new folder, named for its time, that shares what has not changed with the last one.
///
/// The folder gets its name only when all of the transfer has arrived and is flushed.
public struct Snapshots: Equatable, Sendable {
  let keepRules: KeepRules?

  /// No snapshot is ever removed.
  public static let keepingAll = Snapshots(keepRules: nil)

  /// After each new one, removes all but the `last` few, and the newest of each of so many days, weeks and months in UTC.
  /// Only those are counted that have a snapshot, and the new one always stays.
  public static func keeping(last: Int = 0, daily: Int = 0, weekly: Int = 0, monthly: Int = 0) -> Snapshots {
    func bounded(_ count: Int) -> Int { min(max(count, 0), Int(Limits.number)) }
    return Snapshots(
      keepRules: KeepRules(
        last: bounded(last), daily: bounded(daily), weekly: bounded(weekly), monthly: bounded(monthly)))
  }
}
