import P2PSystem
import TestSupport
import Testing

/// Thirty snapshots of a changing tree, with kills and power cuts between and inside them.
@Suite(.takesTurns, .needsMounts) struct SnapshotPowerCuts {
  @Test(arguments: ["ext4", "xfs"]) func everyDatedFolderEqualsItsSourceOfThatTime(volume: String) async throws {
    let site = try Site()
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.make(volume)
    var dice = SeededGenerator(seed: 26)
    try await site.shell(
      "mkdir tree was; cd tree; mkdir d0 d1 d2; for n in $(seq 60); do seq $n 400 > d$((n%3))/$n; done")
    try site.files.write("tree/d0/large", noise(3.mebibytes))

    var sources: [String: Int] = [:]
    var round = 0
    while sources.count < 30 {
      round += 1
      let changes = (0..<3).map { _ in change(by: &dice) }.joined(separator: "\n")
      try await site.shell("(cd tree; set +e; \(changes)\ntrue) 2>/dev/null; cp -a tree was/\(round)")
      let fate = Int.random(in: 0..<4, using: &dice)
      let run = try await site.p2pcp(["-aq", "--snapshot", "tree", "inbox/"]).start()
      if fate < 2 { try await Task.sleep(for: .milliseconds(Int.random(in: 0..<400, using: &dice))) }
      if fate == 0 { run.kill() }
      if fate == 1 { try await mounts.cutPower() }
      let isDone = try await run.finish().status == 0
      #expect(isDone || fate < 2)
      if fate == 2 { try await mounts.cutPower() }
      if fate == 1 || fate == 2 { try await mounts.restorePower() }
      let new = try await site.shell("ls inbox/ | grep Z$ || true").split(separator: "\n").map(String.init)
        .filter { sources[$0] == nil }
      try #require(new.count == 1 || !isDone && new.isEmpty, "round \(round)")
      for name in new { sources[name] = round }
    }
    // XFS shows root each ACL a second time.
    let judge = "rsync -naHAXci --numeric-ids --delete -f '-x trusted.SGI_ACL_*' -f '-x system.*'"
    for (name, round) in sources {
      let differences = try await mounts.output(
        "\(judge) \(site.files["was"])/\(round)/ disk/\(name)/tree/")
      #expect(differences == "", "round \(round)")
    }
  }

  private func change(by dice: inout SeededGenerator) -> String {
    func path() -> String {
      let number = Int.random(in: 1...70, using: &dice)
      return "d\(number % 3)/\(number)"
    }
    let (one, other) = (path(), path())
    let choices = [
      "echo more >> \(one)", "rm \(one)", "mv \(one) \(other)", "chmod 640 \(one)", "ln -f \(one) \(other)",
      "cp -p \(one) copy; mv copy \(other)", "ln -sf nowhere \(one)", "chown -h 7:8 \(one)", "touch -c \(one)",
      "setfattr -n user.note -v \(other) \(one)", "setfacl -m u:9:r \(one)", "echo more >> d0/large",
      "mv d1 d3; mv d2 d1; mv d3 d2", "head -c 1500000 /dev/zero | tr '\\0' x > d1/bulk",
    ]
    return choices.randomElement(using: &dice)!
  }
}
