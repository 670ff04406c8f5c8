import TestSupport
import Testing

/// One command, several peers.
@Suite(.takesTurns) struct FleetTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.files.write("build", noise(1.mebibytes + 1))
  }

  @Test(.needsNamespaces) func aDeadAndASlowPeerHoldUpNoOther() async throws {
    let lab = try await Lab()
    let alpha = try await lab.host("alpha")
    var (hosts, receivers): ([LabHost], [Receiver]) = ([], [])
    for number in 1...16 {
      hosts.append(try await lab.host("node\(number)"))
      receivers.append(try await hosts[number - 1].receiver("--key-file", site.keyFile))
    }
    let (dead, slow) = (hosts[0], hosts[1])
    try await dead.cut()
    try await slow.firewall("limit rate over 40 kbytes/second drop")
    let command = site.send(["build"] + hosts.dropFirst().flatMap { ["--to", $0.address] }, to: dead.address)
    let sender = try await alpha.start(command)
    try await waitUntil("14 peers") { sender.events("summary").count { $0.number("exit_code") == 0 } >= 14 }
    #expect(!slow.home.exists("inbox/build"))
    try await slow.firewall("accept")

    let summaries = try await sender.finish().expect(3).events("summary")
    #expect(summaries.count == 16)
    #expect(summaries.filter { $0.number("exit_code") != 0 }.map { $0.text("peer") } == [dead.address])
    for host in hosts.dropFirst() { try expectSame(host.home["inbox/build"], as: site.files["build"]) }
    #expect(receivers.allSatisfy { $0.process.isRunning })
  }

  @Test func whenAllPeersFailTheCodeIsTheirCommonOneOrElseOne() async throws {
    let (first, second, keyless) = (try ClosedPort(), try ClosedPort(), try await site.keylessReceiver())
    try await site.send(["build", "--to", first.address], to: second.address).run().expect(5)
    let mixed = try await site.send(["build", "--to", first.address], to: keyless.address).run().expect(1)
    #expect(mixed.events("summary").compactMap { $0.number("exit_code") }.sorted() == [4, 5])
  }
}
