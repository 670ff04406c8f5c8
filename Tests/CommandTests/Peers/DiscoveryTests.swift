import Glibc
import TestSupport
import Testing

/// Names, with a real Avahi daemon on each host.
@Suite(.takesTurns, .needsNamespaces) struct DiscoveryTests {
  let lab: Lab

  init() async throws { lab = try await Lab() }

  /// Hosts that each run Avahi and have a `file` to send.
  private func hosts(_ names: String..., lans: [Int] = [0], linkLocalOnly: Bool = false) async throws -> [LabHost] {
    var hosts: [LabHost] = []
    for name in names { hosts.append(try await lab.host(name, lans: lans, linkLocalOnly: linkLocalOnly)) }
    try await withThrowingDiscardingTaskGroup { group in
      for host in hosts {
        try host.home.write("file", "text")
        group.addTask { try await host.startAvahi() }
      }
    }
    return hosts
  }

  private func waitFor(_ name: String, seenFrom host: LabHost) async throws {
    try await host.p2pcp("peers", "--watch", "--json").start().waitForEvent("peer") {
      $0.text("name") == name && $0.flag("nearby") == true
    }
  }

  @Test func aReceiverIsListedForAsLongAsItRuns() async throws {
    let hosts = try await hosts("alpha", "beta")
    let (alpha, beta) = (hosts[0], hosts[1])
    let watcher = try await alpha.p2pcp("peers", "--watch", "--json").start()
    let hidden = try await beta.receiver("--name", "hidden", "--port", "0", "--no-advertise")
    let receiver = try await beta.receiver("--name", "Zoë's desk")
    try await watcher.waitForEvent("peer") { $0.description.contains(beta.address) }

    let listed = try await alpha.p2pcp("peers", "--json", "--wait", "1").run().expect(0).events("peer")
    #expect(listed.map { $0.text("name") } == ["Zoë's desk"] && hidden.process.isRunning)
    #expect(listed.first?.number("port") == 7878 && listed.first?.flag("paired") == false)
    let records = try await alpha.shell("avahi-browse --terminate --resolve --parsable _p2pcp._tcp")
    #expect(records.contains(";\(beta.address);7878;"))
    #expect(try !records.contains(#require(receiver.listening.text("fingerprint")).prefix(8)))

    receiver.process.signal(SIGTERM)
    try await watcher.waitForEvent("peer") { $0.flag("nearby") == false }
  }

  @Test(arguments: [false, true])
  func aCodeIsNeededOnceAndThenOnlyTheName(linkLocalOnly: Bool) async throws {
    let hosts = try await hosts("alpha", "beta", linkLocalOnly: linkLocalOnly)
    let (alpha, beta) = (hosts[0], hosts[1])
    let first = try await beta.receiver("--pair", "--once")
    try await waitFor("beta", seenFrom: alpha)
    try await alpha.p2pcp("send", "file", "--to", "beta").setting("P2PCP_CODE", to: first.code).run().expect(0)
    try await first.process.finish().expect(0)

    let moved = try await beta.receiver("--port", "0", "--once")
    try await alpha.p2pcp("send", "file", "--as", "again", "--to", "BETA", "--timeout", "20").run().expect(0)
    try await moved.process.finish().expect(0)
    try expectSame(beta.home["inbox/again"], as: alpha.home["file"])
  }

  @Test func aNameThatIsTakenIsChangedAndShown() async throws {
    let hosts = try await hosts("beta", "gamma")
    let first = try await hosts[0].receiver()
    try await waitFor("beta", seenFrom: hosts[1])
    let second = try await hosts[1].receiver("--name", "beta")
    let name = try #require(await second.process.waitForEvent("renamed").text("name"))
    try await waitFor(name, seenFrom: hosts[0])
    #expect(name != "beta" && second.process.errors.contains(name) && first.process.events("renamed").isEmpty)
  }

  @Test func aDaemonMayComeLateAndBeRestarted() async throws {
    let (alpha, beta) = (try await hosts("alpha")[0], try await lab.host("beta"))
    let daemon = try await beta.startAvahi()
    let receiver = try await beta.receiver()
    let watcher = try await beta.p2pcp("peers", "--watch", "--json").start()
    try await waitFor("beta", seenFrom: alpha)
    daemon.signal(SIGTERM)
    try await daemon.finish()
    try await waitUntil("the name to go") { try await alpha.p2pcp("peers", "--json", "--wait", "0.5").check() == "" }
    let seen = watcher.events("peer").count
    try await beta.startAvahi()
    try await waitFor("beta", seenFrom: alpha)
    try await waitUntil("the watcher") { watcher.events("peer").dropFirst(seen).contains { $0.flag("nearby") == true } }
    #expect(receiver.process.isRunning)
  }

  @Test func withoutADaemonAddressesStillWorkAndArePairedUnderTheName() async throws {
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    try alpha.home.write("file", "text")
    let receiver = try await beta.receiver("--pair")
    try await receiver.process.waitForErrors(containing: "avahi-daemon")
    try await alpha.p2pcp("peers").run().expect(0, saying: "avahi-daemon")
    let byName = alpha.p2pcp("send", "file", "--to", "beta")
    try await byName.run().expect(5, saying: "avahi-daemon")
    try await alpha.p2pcp("send", "file", "--to", beta.address).setting("P2PCP_CODE", to: receiver.code).run().expect(0)
    try await byName.run().expect(0)
  }

  @Test func theOneAddressThatWorksIsUsedAndAFailureListsThemAll() async throws {
    let hosts = try await hosts("alpha", "beta", lans: [0, 1, 2])
    let (alpha, beta) = (hosts[0], hosts[1])
    try await alpha.befriend(beta)
    let receiver = try await beta.receiver()
    try await alpha.p2pcp("peers", "--watch", "--json").start().waitForEvent("peer") { peer in
      (0...2).allSatisfy { peer.description.contains(beta.address(on: $0)) }
    }
    try await beta.firewall("iifname eth0 tcp dport 7878 drop", "iifname eth1 tcp dport 7878 reject with tcp reset")
    try await alpha.p2pcp("send", "file", "--to", "beta").run().expect(0)
    try await beta.firewall("tcp dport 7878 drop")
    try await alpha.p2pcp("send", "file", "--to", "beta", "--timeout", "3").run()
      .expect(5, saying: beta.address(on: 0), beta.address(on: 1), beta.address(on: 2))
    #expect(receiver.process.isRunning)
  }

  @Test func aMachineThatTakesAPairedNameLearnsNothingAndTheRealOneIsStillReached() async throws {
    let hosts = try await hosts("alpha", "beta", "gamma")
    let (alpha, beta, gamma) = (hosts[0], hosts[1], hosts[2])
    try await alpha.befriend(beta)
    // It would take the file, and it offers a code.
    try await gamma.p2pcp("trust", alpha.p2pcp("id").line(), "--name", "alpha").check()
    let impostor = try await gamma.receiver("--name", "beta", "--pair", "-v")
    try await waitFor("beta", seenFrom: alpha)
    let send = alpha.p2pcp("send", "file", "--to", "beta").setting("P2PCP_CODE", to: impostor.code)
    try await send.run().expect(4, saying: "changed", "p2pcp forget beta")

    let real = try await beta.receiver()
    try await waitFor(#require(await real.process.waitForEvent("renamed").text("name")), seenFrom: alpha)
    try await send.run().expect(0)
    try expectSame(beta.home["inbox/file"], as: alpha.home["file"])
    #expect(try Tree(gamma.home["inbox"]).paths == [] && !impostor.process.output.contains("file"))

    real.process.kill()
    try await alpha.p2pcp("forget", "beta").check()
    try await alpha.p2pcp("send", "file", "--to", gamma.address).setting("P2PCP_CODE", to: impostor.code).run().expect(
      0)
  }

  @Test func aPairedPeerGetsNothingUnderAnotherName() async throws {
    let hosts = try await hosts("alpha", "beta")
    let (alpha, beta) = (hosts[0], hosts[1])
    try await alpha.befriend(beta)
    let receiver = try await beta.receiver("--name", "gamma")
    try await waitFor("gamma", seenFrom: alpha)
    try await alpha.p2pcp("send", "file", "--to", "gamma").run().expect(4, saying: "paired as \"beta\"")
    #expect(try Tree(beta.home["inbox"]).paths == [] && receiver.process.isRunning)
  }

  @Test func aTerminalOffersTheNearbyPeersWithTheirNamesAsText() async throws {
    let hosts = try await hosts("alpha", "beta")
    let (alpha, beta) = (hosts[0], hosts[1])
    try await alpha.befriend(beta)
    let receiver = try await beta.receiver("--once")
    try await beta.start(Command(["avahi-publish", "--service", "z\u{1B}]0;title\u{7}", "_p2pcp._tcp", "9", "v=1"]))
    try await waitUntil("both names") {
      try await alpha.p2pcp("peers", "--wait", "0.5").check().count { $0 == "\n" } == 2
    }
    let sender = try await alpha.p2pcp("send", "file").onTerminal().start()
    try await sender.answer("Send to", with: "1")
    #expect(try await !sender.finish().expect(0, saying: "title").output.contains("\u{1B}]"))
    try await receiver.process.finish().expect(0)
  }
}
