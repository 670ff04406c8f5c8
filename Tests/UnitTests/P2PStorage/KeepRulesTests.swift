import P2PStorage
import P2PSystem
import P2PWire
import TestSupport
import Testing

@Suite struct KeepRulesTests {
  private func date(_ text: String) -> SnapshotDate { SnapshotDate(Name(known: text))! }

  @Test func periodsAreThoseOfTheCalendar() {
    let names = [
      "2026-11-30T235959Z", "2026-12-01T000000Z", "2026-12-27T235959Z", "2026-12-28T000000Z", "2026-12-31T235959Z",
    ]
    func kept(_ rules: KeepRules) -> [Int] {
      let expired = rules.expired(among: names.map(date), newest: date("2027-01-01T000000Z"))
      return names.indices.filter { !expired.contains(date(names[$0])) }
    }
    #expect(kept(KeepRules(last: 3)) == [3, 4])
    #expect(kept(KeepRules(daily: 4)) == [2, 3, 4])
    // A week starts on Monday, and goes on past the new year.
    #expect(kept(KeepRules(weekly: 3)) == [1, 2])
    #expect(kept(KeepRules(monthly: 3)) == [0, 4])
  }

  @Test(arguments: ["2026-02-30T000000Z", "2026-1-01T000000Z", "2026-01-01T000000Z.old", "2026-01-01", "latest"])
  func otherNamesAreNoSnapshots(name: String) { #expect(SnapshotDate(Name(known: name)) == nil) }

  @Test(arguments: 0..<100) func pruningEachTimeIsAsPruningOnce(seed: UInt64) {
    var dice = SeededGenerator(seed: seed)
    func count() -> Int { Int.random(in: 0...5, using: &dice) }
    let rules = KeepRules(last: count(), daily: count(), weekly: count(), monthly: count())
    var (all, kept, seconds): ([SnapshotDate], [SnapshotDate], Int64) = ([], [], 1_790_000_000)
    for _ in 0..<60 {
      seconds += Int64.random(in: 1...[60, 90_000, 2_000_000].randomElement(using: &dice)!, using: &dice)
      let newest = SnapshotDate(Timestamp(seconds: seconds))
      (all, kept) = (all + [newest], kept + [newest])
      let expired = rules.expired(among: kept.shuffled(using: &dice), newest: newest)
      kept.removeAll(where: expired.contains)
      #expect(kept.last == newest && kept.count <= max(1, rules.last + rules.daily + rules.weekly + rules.monthly))
      #expect(kept.suffix(rules.last) == all.suffix(rules.last))
    }
    let expired = rules.expired(among: all, newest: all[59])
    #expect(all.filter { !expired.contains($0) } == kept)
    // With a clock that has been set back, nothing later goes.
    #expect(rules.expired(among: all, newest: all[20]).allSatisfy { $0 < all[20] })
  }
}
