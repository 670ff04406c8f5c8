import P2PSystem
import TestSupport
import Testing

/// Random trees, changed at random and sent with kills at random moments.
@Suite(.takesTurns, .needsRoot) struct MirrorProperties {
  private static let rounds = Machine.environment("P2PCP_SOAK") == nil ? 5 : 100
  let site: Site

  init() throws { site = try Site() }

  /// Starts a transfer, and kills one end of it at a random byte.
  private func interrupt(_ arguments: [String], using random: inout SeededGenerator) async throws {
    let receiver = try await site.receiver(Site.allowingAll)
    let (relay, bytes) = (try Relay(to: receiver.port), random.pick([2500, 4000, 20_000, 300_000]))
    let sender = try await site.send(arguments, to: relay.address).start()
    try await waitUntil("the moment") { relay.bytes > bytes || !sender.isRunning }
    try await Task.sleep(for: .milliseconds(random.number(in: 0...40)))
    for end in [sender, receiver.process].shuffled(using: &random) { try await end.killAndWait() }
  }

  @Test(.bothWays, arguments: [1, 2] as [UInt64]) func theCopyEndsEqualToTheSource(seed: UInt64) async throws {
    var random = SeededGenerator(seed: seed + (BothWays.isFetching ? 100 : 0))
    for round in 1...Self.rounds {
      try await site.changeTree(round == 1 ? 70 : 30, using: &random)
      let lasting = Set(try Tree(site.files["tree"]).paths).intersection(
        (try? Tree(site.files["inbox/tree"]).paths) ?? [])
      let kinds = (source: try Tree(site.files["tree"]).items, copy: (try? Tree(site.files["inbox/tree"]).items) ?? [:])
      try await interrupt(["tree", "-a", "--delete"], using: &random)
      let lost = lasting.filter {
        kinds.source[BytePath($0)]?.kind == kinds.copy[BytePath($0)]?.kind && !site.files.exists("inbox/tree/" + $0)
      }
      #expect(lost == [], "round \(round)")
      try await site.archive("tree").expect(0)
      try await site.expectFaithfulCopy(of: "tree", note: "round \(round)")
      // rsync overlooks links that only the copy has. What a killed run had moved aside is a backup, and no part of it.
      try await site.shell("rm -rf inbox/.p2pcp-backups")
      let links = "find . ! -type d -printf '%n %p\\n' | sort"
      #expect(try await site.shell("cd inbox/tree; " + links) == site.shell("cd tree; " + links), "round \(round)")
    }
  }

  @Test func aMoveLeavesEachFileWholeAtOneEndAtLeast() async throws {
    var random = SeededGenerator(seed: 3)
    for round in 1...Self.rounds {
      try await site.shell("rm -rf tree inbox")
      try await site.changeTree(60, using: &random)
      let files = try Tree(site.files["tree"]).items.filter { $0.value.kind == .file }
      for isLast in [false, false, true] {
        let arguments = ["tree", "-a", "--remove-source"]
        if isLast {
          try await site.transfer(arguments, receiving: Site.allowingAll).expect(0)
        } else {
          try await interrupt(arguments, using: &random)
        }
        let (here, there) = (try Tree(site.files["tree"]).items, (try? Tree(site.files["inbox/tree"]).items) ?? [:])
        #expect(files.filter { here[$0.key] != $0.value && there[$0.key] != $0.value }.isEmpty, "round \(round)")
        #expect(!isLast || here.values.allSatisfy { $0.kind == .folder }, "round \(round)")
      }
    }
  }
}
