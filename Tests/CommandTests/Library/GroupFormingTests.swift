import TestSupport
import Testing

/// Groups of real programs on several machines, which find each other through Avahi.
@Suite(.takesTurns, .needsNamespaces) struct GroupFormingTests {
  let lab: Lab

  init() async throws { lab = try await Lab() }

  @Test(.disabled(if: Program.isSanitized, "so many sanitized processes miss their heartbeats"))
  func thirtyTwoMembersHaveOneConnectionForEachPair() async throws {
    let hosts = try await lab.hostsWithAvahi(["alpha", "beta"])
    var members: [String: Child] = [:]
    for number in 0..<32 { members["m\(number)"] = try await hosts[number % 2].member("m\(number)", timeout: 600) }
    try await waitForAgreement(among: members, within: patience * 6)
    for member in members.values { try await member.write("say hello\n") }
    for member in members.values {
      try await waitUntil("31 messages") { Set(member.lines("message")).count == 31 }
      #expect(member.lines("joined").count == 31 && member.lines("message").count == 31)
    }
    try await waitUntil("the spare connections to go") {
      try await hosts[0].shell("ss -Htn state established").count { $0 == "\n" } == 16 * 31
    }
  }

  @Test(arguments: [17]) func membersThatAreKilledCutAndMendedComeToAgree(seed: UInt64) async throws {
    var random = SeededGenerator(seed: seed)
    let hosts = try await lab.hostsWithAvahi(["a", "b", "c", "d", "e"])
    var (running, all, cut) = ([String: Child](), [Child](), Set<String>())
    func start(_ host: LabHost) async throws {
      let member = try await host.member(host.name, timeout: 7)
      try await member.write("count\n")
      running[host.name] = member
      all.append(member)
    }
    for host in hosts { try await start(host) }
    try await waitForAgreement(among: running)
    for _ in 0..<20 {
      let host = random.pick(hosts)
      if running[host.name] == nil {
        try await start(host)
      } else if cut.remove(host.name) != nil {
        try await host.mend()
      } else if random.chance(0.5) {
        cut.insert(host.name)
        try await host.cut()
      } else if let member = running.removeValue(forKey: host.name) {
        member.kill()
        try await member.finish()
      }
      try await Task.sleep(for: .milliseconds(random.number(in: 0...1500)))
    }
    for host in hosts where cut.contains(host.name) { try await host.mend() }

    // Those that agree may not have noticed a cut yet. A message from each shows that they are really there.
    var round = 0
    try await waitUntil("a message from each at each", within: patience * 3) {
      try await waitForAgreement(among: running, within: patience * 2)
      round += 1
      for member in running.values { try await member.write("say \(round)\n") }
      try await Task.sleep(for: .seconds(1))
      return running.values.allSatisfy { member in
        Set(member.lines("message").filter { $0.count == 2 }.map { $0[0] }).count == running.count - 1
      }
    }
    for member in all { expectOrder(in: member.lines) }
    let keys = Set(all.flatMap { $0.lines("joined").map { [$0[0], $0[1]] } })
    #expect(all.count > hosts.count && keys.count == hosts.count, "a restart has changed a key")
  }

  /// No number of a run comes twice or too early, and none is missing between a `joined` and its `left`.
  private func expectOrder(in lines: [[String]]) {
    var (highest, isUnbroken) = ([[String]: Int](), [String: Bool]())
    for words in lines {
      let name = words[1]
      #expect((isUnbroken[name] == nil) == (words[0] == "joined"), "\(words) is out of turn")
      if words[0] == "joined" { isUnbroken[name] = false }
      if words[0] == "left" { isUnbroken[name] = nil }
      guard words[0] == "message", words.count == 4, let number = Int(words[3]) else { continue }
      let before = highest.updateValue(number, forKey: [name, words[2]]) ?? -1
      #expect(isUnbroken.updateValue(true, forKey: name) == true ? number == before + 1 : number > before, "\(words)")
    }
  }

  @Test func bestEffortMessagesUseUDPAndFallBackWhenItIsBlocked() async throws {
    let hosts = try await lab.hostsWithAvahi(["alpha", "beta"])
    let members = ["alpha": try await hosts[0].member("alpha"), "beta": try await hosts[1].member("beta")]
    try await waitForAgreement(among: members)
    let (sender, receiver) = (try #require(members["alpha"]), try #require(members["beta"]))
    try await hosts[1].firewall("udp dport != 5353 counter")
    try await sender.write("positions 600\n")
    try await waitUntil("a hundred datagrams") {
      let words = try await hosts[1].shell("nft list ruleset").split(separator: " ")
      return words.drop { $0 != "packets" }.dropFirst().first.flatMap { Int($0) } ?? 0 > 100
    }
    try await hosts[1].firewall("udp dport != 5353 drop")
    let before = receiver.lines("position").count
    try await waitUntil("messages over TCP") { receiver.lines("position").count > before + 100 }
  }
}
