import P2PSystem
import P2PWire

extension KeepRules {
  /// Those that no rule keeps, the oldest first. Only days, weeks and months that have a snapshot are counted, so a
  /// pause costs none. The `newest` always stays, and so does any whose date is later, since a clock has been wrong.
  package func expired(among dates: [SnapshotDate], newest: SnapshotDate) -> [SnapshotDate] {
    let older = dates.filter { $0 < newest }.sorted(by: >)
    var kept = Set(older.prefix(max(last - 1, 0)))
    for (count, period) in [(daily, "%F"), (weekly, "%G-%V"), (monthly, "%Y-%m")] {
      var periods: Set = [newest.time.formatted(period)]
      for date in older where periods.count < count && periods.insert(date.time.formatted(period)).inserted {
        kept.insert(date)
      }
    }
    return older.filter { !kept.contains($0) }.reversed()
  }
}
