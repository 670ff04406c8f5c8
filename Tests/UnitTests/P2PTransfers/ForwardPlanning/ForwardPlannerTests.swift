import P2PSystem
import P2PTransfers
import TestSupport
import Testing

/// The times here are the simulation's own, and the same on every machine.
struct ForwardPlannerTests {
  private static let usual = Self().simulate(16).ratio

  /// Ratios to the time for one receiver.
  private func simulate(_ receivers: Int, mebibytes: Int = 64, _ prepare: (SimulatedFleet) -> Void = { _ in })
    -> (ratio: Double, copies: Double, named: Set<MemberID>)
  {
    let fleet = SimulatedFleet(receivers: receivers, mebibytes: mebibytes)
    prepare(fleet)
    let result = fleet.run()
    return (result.seconds / fleet.secondsForOne, result.copies, result.named)
  }

  /// Kills, freezes or corrupts a share of the receivers, each at some time during the transfer.
  private func fail(_ share: Double, of count: Int, in fleet: SimulatedFleet, seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    for member in (0..<count).shuffled(using: &random).prefix(Int(share * Double(count))) {
      let time = Double.random(in: 0..<fleet.secondsForOne, using: &random)
      fleet.strike(member, with: random.pick([.killed, .frozen, .alters]), at: time)
    }
  }

  @Test(arguments: [2, 3, 16, 65]) func healthyReceiversCostLittleMoreThanOne(count: Int) {
    let (ratio, copies, _) = simulate(count, mebibytes: 32)
    #expect(ratio < 1.3 && copies < 1.15)
  }

  /// Member 0 is the root of one tree, and 3 lies inside the other.
  @Test(arguments: [0, 3], [.killed, .frozen, .alters, .firewalled] as [SimulatedFleet.Mishap])
  func oneFailureCostsTheOthersLittle(member: MemberID, mishap: SimulatedFleet.Mishap) {
    let (ratio, copies, named) = simulate(16) { $0.strike(member, with: mishap, at: 2.5) }
    #expect(ratio < 1.5)
    #expect(copies < 1.3)
    #expect(named == (mishap == .alters ? [member] : []))
  }

  @Test(arguments: [0, 3], [(0.1, 0.1), (0.1, 1), (1, 0.1)])
  func aSlowReceiverHoldsNobodyBack(member: MemberID, speed: (up: Double, down: Double)) {
    let ratio = simulate(16) { $0.strike(member, with: .slow(up: speed.up, down: speed.down), at: 0) }.ratio
    #expect(ratio < Self.usual * 4 / 3)
  }

  @Test func receiversThatCannotReachEachOtherTakeNoLongerThanDirectCopies() {
    let ratio = simulate(8, mebibytes: 16) { for member in 1..<8 { $0.strike(member, with: .firewalled, at: 0) } }.ratio
    #expect(ratio < 8)
  }

  @Test(arguments: 0..<8 as Range<UInt64>) func anyMixOfMishapsEndsNoLaterThanDirectCopiesWould(seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    let count = random.number(in: 3...24)
    let (ratio, _, named) = simulate(count, mebibytes: 32) { fleet in
      for member in 1..<count where random.chance(0.4) {
        let slow = SimulatedFleet.Mishap.slow(up: random.pick([0.02, 0.3, 1]), down: random.pick([0.1, 0.6, 1]))
        fleet.strike(member, with: random.pick([.killed, .frozen, .firewalled, slow]), at: random.pick([0, 0.5, 2]))
      }
    }
    #expect(ratio < Double(count) && named.isEmpty)
  }

  @Test func aThousandReceiversOfWhichFiftyFailTakeLessThanTwiceAsLongAsOne() async throws {
    let ratio = try await offload("fleet") { simulate(1000) { fail(0.05, of: 1000, in: $0, seed: 1) }.ratio }
    #expect(ratio < 2)
  }

  @Test(.enabled(if: Machine.environment("P2PCP_FLEET_TABLE") != nil, "it takes minutes"))
  func largerFleets() {
    print("| Receivers | Failing | Time over that for one | Copies |")
    for (count, share, limit) in [(16, 0, 1.15), (100, 0.05, 1.3), (1000, 0.05, 1.9), (2000, 0.05, 2.7)] {
      let (ratio, copies, _) = simulate(count) { fail(share, of: count, in: $0, seed: 1) }
      #expect(ratio < limit && copies < limit)
      print(
        "| \(count) | \(Int(share * 100))% | \((ratio * 100).rounded() / 100) | \((copies * 100).rounded() / 100) |")
    }
  }
}
