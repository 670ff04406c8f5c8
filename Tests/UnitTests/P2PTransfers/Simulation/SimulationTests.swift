import P2PSystem
import Testing

@testable import P2PExchange

/// `P2PCP_SIMULATION=FIRST+COUNT` chooses the seeds, as in `P2PCP_SIMULATION=0+10000`. `FIRST` alone repeats one.
@Suite(.serialized) struct SimulationTests {
  private static let usualSeeds: Range<UInt64> = 0..<150

  private static func seeds() throws -> Range<UInt64> {
    guard let text = Machine.environment("P2PCP_SIMULATION")?.description else { return usualSeeds }
    let parts = text.split(separator: "+", maxSplits: 1, omittingEmptySubsequences: false)
    let numbers = try parts.map { try #require(UInt32($0), "P2PCP_SIMULATION is FIRST or FIRST+COUNT") }
    return UInt64(numbers[0])..<UInt64(numbers[0]) + UInt64(numbers.count > 1 ? numbers[1] : 1)
  }

  /// On a thread that is named for the seed, so that the backtrace of a trap tells it too.
  private static func play(seed: UInt64, _ scenario: @escaping @Sendable (Scheduler) throws -> Void) async throws
    -> [String: Int]
  {
    try await offload("seed \(seed)") {
      // With this many rivals every window is at its smallest: small trees fill it, and other tests cannot change it.
      let rivals = (0..<32).flatMap { _ in [MemoryBudget.shared.entries.lease(), MemoryBudget.shared.windows.lease()] }
      weak var leaked: Scheduler?
      func run() throws -> [String: Int] {
        let scheduler = Scheduler(seed: seed)
        leaked = scheduler
        defer { withExtendedLifetime(rivals, scheduler.dismissAll) }
        try scenario(scheduler)
        return scheduler.events
      }
      let events = try run()
      // Each open file of the simulated disks leads to it.
      guard leaked == nil else { throw Scheduler.Failure(description: "leak: something outlives its transfer") }
      return events
    }
  }

  private static func playAll(_ scenario: @escaping @Sendable (Scheduler) throws -> Void) async throws -> [String: Int]
  {
    var (events, failures): ([String: Int], Int) = ([:], 0)
    for seed in try seeds() where failures < 10 {
      do {
        events.merge(try await play(seed: seed, scenario), uniquingKeysWith: +)
      } catch {
        Issue.record("P2PCP_SIMULATION=\(seed): \(error)")
        failures += 1
      }
    }
    if try seeds() != usualSeeds {
      print(events.sorted(by: <).map { "\($0.key): \($0.value)" }.joined(separator: "\n"))
    }
    return events
  }

  private static func firstFailure(_ scenario: @escaping @Sendable (Scheduler) throws -> Void) async -> String? {
    for seed in usualSeeds {
      do { _ = try await play(seed: seed, scenario) } catch { return "\(error)" }
    }
    return nil
  }

  private static func files(ignoresDataFlush: Bool = false, rehashesDamage: Bool = false)
    -> @Sendable (Scheduler) throws -> Void
  {
    {
      var scenario = FileScenario($0, ignoresDataFlush: ignoresDataFlush, rehashesDamage: rehashesDamage)
      try scenario.play()
    }
  }

  /// A comparison that is cut short, and a revision of a moved file that is being published.
  @Test(arguments: [503, 577] as [UInt64])
  func filesSurviveRareTurns(seed: UInt64) async throws { _ = try await Self.play(seed: seed, Self.files()) }

  @Test func filesSurviveAnything() async throws {
    let events = try await Self.playAll(Self.files())
    guard try Self.seeds().count >= Self.usualSeeds.count else { return }
    let expected = [
      "senderKilled", "receiverKilled", "powerCut", "sourceError", "reconnect", "broken stream", "late chunk", "damage",
      "damaged stage", "two receivers", "resume", "delta", "backup", "revision", "commit of a grown file",
      "deletion", "removal", "hard link",
    ]
    #expect(expected.filter { events[$0] == nil } == [], "the scenarios no longer reach these")
  }

  @Test func aSnapshotIsWholeOrAbsent() async throws {
    let events = try await Self.playAll { try SnapshotScenario($0).play() }
    guard try Self.seeds().count >= Self.usualSeeds.count else { return }
    let expected = ["receiverKilled", "powerCut", "resume", "delta", "shared file", "pruning", "rot"]
    #expect(expected.filter { events[$0] == nil } == [], "the scenario no longer reaches these")
  }

  @Test func noChangeIsForgottenAndSyncedIsTrue() async throws {
    let events = try await Self.playAll { try WatchScenario($0).play() }
    guard try Self.seeds().count >= Self.usualSeeds.count else { return }
    let expected = ["overflow", "broken round", "failed entry", "deletion", "overtaking", "save"]
    #expect(expected.filter { events[$0] == nil } == [], "the scenario no longer reaches these")
  }

  @Test func streamsSurviveTheLink() async throws { _ = try await Self.playAll { try StreamScenario($0).play() } }

  @Test func messagesSurviveTheLinkAndBothEndsClose() async throws {
    let events = try await Self.playAll { try ClosingScenario($0).play() }
    guard try Self.seeds().count >= Self.usualSeeds.count else { return }
    #expect(["delayed hello refused", "replaced unnoticed", "lost while closing"].filter { events[$0] == nil } == [])
  }

  @Test func aSessionSettlesOnTheBestPathAndDoesNotPesterTheNetwork() async throws {
    let events = try await Self.playAll { scheduler in
      var scenario = PathScenario(scheduler)
      try scenario.play()
    }
    guard try Self.seeds().count >= Self.usualSeeds.count else { return }
    #expect(
      ["ends plain", "ends punched", "ends on the relay", "back on the relay"].filter { events[$0] == nil } == [])
  }

  @Test func aSeedAlwaysPlaysAlike() async throws {
    for seed in Self.usualSeeds.prefix(10) {
      #expect(try await Self.play(seed: seed, Self.files()) == Self.play(seed: seed, Self.files()))
    }
  }

  @Test func catchesADiskThatIgnoresTheDataFlush() async {
    #expect(await Self.firstFailure(Self.files(ignoresDataFlush: true))?.hasPrefix("unflushed") == true)
  }

  @Test func catchesDamageThatPassesTheHashCheck() async {
    #expect(await Self.firstFailure(Self.files(rehashesDamage: true))?.hasPrefix("wrong bytes") == true)
    let stream = await Self.firstFailure { try StreamScenario($0, rehashesDamage: true).play() }
    #expect(stream?.hasPrefix("wrong bytes") == true)
  }
}
