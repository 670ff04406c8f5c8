import TestSupport
import Testing

@Suite(.needsNamespaces, .takesTurns) struct SeveralLinksTests {
  @Test func bothLinksCarryDataAndBothEndsCountIt() async throws {
    let hosts = try await TwoHosts()
    try await hosts.alpha.shape(to: "2mbit")
    let receiver = try await hosts.receiver("--once")
    let sent = try await hosts.expectArrival(by: hosts.send().start())
    for summary in [sent, try await hosts.expectArrival(by: receiver.process)] {
      #expect(summary.interfaces == ["eth0", "eth1"] && summary.links["eth1"] ?? 0 > hosts.size / 2)
      #expect(summary.links.values.reduce(0, +) == summary.number("wire_bytes"))
    }
  }

  @Test func twoAddressesOnOneWireAreOneLink() async throws {
    let hosts = try await TwoHosts(lans: [0])
    for (host, number) in [(hosts.alpha, 1), (hosts.beta, 2)] {
      try await host.shell("ip address add 10.88.0.\(number)/24 dev eth0 label eth0:1")
    }
    try await hosts.alpha.shape(to: "100mbit")
    let receiver = try await hosts.receiver("--once")
    for end in [try await hosts.send().start(), receiver.process] {
      let summary = try await hosts.expectArrival(by: end)
      #expect(summary.interfaces == ["eth0"] && summary.number("streams") == 2)
    }
  }

  @Test(arguments: [true, false]) func aLinkThatAppearsIsUsed(linkLocalOnly: Bool) async throws {
    let hosts = try await TwoHosts(lans: [0])
    try await hosts.throttle(hosts.alpha)
    let receiver = try await hosts.receiver()
    let sender = try await hosts.send().start()
    try await hosts.waitForData(from: hosts.alpha, lan: 0)
    for host in [hosts.alpha, hosts.beta] { try await host.plug(into: 1, linkLocalOnly: linkLocalOnly) }
    #expect(try await hosts.expectArrival(by: sender).interfaces == ["eth0", "eth1"])
    withExtendedLifetime(receiver) {}
  }

  /// Control is on LAN 0.
  @Test(arguments: [0, 1], [true, false]) func eitherLinkMayDie(lan: Int, silently: Bool) async throws {
    let hosts = try await TwoHosts()
    try await hosts.throttle(hosts.alpha)
    let receiver = try await hosts.receiver("--once")
    let sender = try await hosts.send("--chunk-size", "64K").start()
    for lan in [1, 0] { try await hosts.waitForData(from: hosts.alpha, lan: lan) }
    if silently { try await hosts.alpha.cut(lan: lan) } else { try await hosts.alpha.shell("ip link delete eth\(lan)") }
    try await hosts.alpha.shape(to: "200mbit", lan: 1 - lan)
    #expect(try await hosts.expectArrival(by: sender).interfaces == ["eth0", "eth1"])
    #expect(sender.events("reconnecting").isEmpty == (lan == 1))
    #expect(try await hosts.expectArrival(by: receiver.process).count("wire_bytes") < hosts.size + 3.mebibytes)
  }

  @Test(arguments: [0, 1]) func aFetchUsesBothLinksAndOutlivesEither(lan: Int) async throws {
    let hosts = try await TwoHosts()
    try await hosts.throttle(hosts.beta)
    let both = ["--interface", "eth0", "--interface", "eth1"]
    let sharer = try await Receiver(hosts.p2pcp(["share", "film"] + both, on: hosts.beta))
    let get = hosts.p2pcp(["get", "film", "--from", hosts.beta.address, "--dir", "inbox"] + both, on: hosts.alpha)
    let reader = try await get.start()
    for lan in [1, 0, lan] { try await hosts.waitForData(from: hosts.beta, lan: lan) }
    try await hosts.alpha.cut(lan: lan)
    try await hosts.beta.shape(to: "200mbit", lan: 1 - lan)
    #expect(try await hosts.expectArrival(by: reader).interfaces == ["eth0", "eth1"])
    withExtendedLifetime(sharer) {}
  }

  /// The slow link is told to rest, and then the control connection, which gave that order, is lost with the fast one.
  @Test func aFetchGoesOnOverTheSlowLinkWhenTheFastOneIsReset() async throws {
    let hosts = try await TwoHosts()
    // Short queues, since a link is judged only after several round trips.
    for lan in [0, 1] {
      try await hosts.beta.shell("tc qdisc replace dev eth\(lan) root tbf rate 800kbit burst 4kb latency 20ms")
    }
    let sharer = try await Receiver(hosts.p2pcp(["share", "film"], on: hosts.beta))
    let get = ["get", "film", "--from", hosts.beta.address, "--dir", "inbox", "--chunk-size", "64K"]
    let reader = try await hosts.p2pcp(get, on: hosts.alpha).start()
    try await hosts.waitForData(from: hosts.beta, lan: 1)
    // Only small packets are refused, so that the control connection goes before the streams do.
    let refusal = "quota over 9 mbytes meta length < 300 reject with tcp reset"
    try await hosts.alpha.firewall("iifname eth0 meta l4proto tcp " + refusal)
    try await hosts.beta.shape(to: "60mbit", lan: 0)
    try await reader.waitForEvent("reconnecting")
    try await hosts.beta.shape(to: "200mbit", lan: 1)
    try await hosts.expectArrival(by: reader)
    withExtendedLifetime(sharer) {}
  }

  @Test func aLinkThatReturnsTakesOverFromTheOther() async throws {
    let hosts = try await TwoHosts()
    try await hosts.throttle(hosts.alpha)
    let receiver = try await hosts.receiver()
    let sender = try await hosts.send().start()
    try await hosts.waitForData(from: hosts.alpha, lan: 1)
    try await hosts.alpha.cut(lan: 0)
    try await sender.waitForEvent("reconnecting")
    try await hosts.waitForData(from: hosts.alpha, lan: 1)
    try await hosts.alpha.mend(lan: 0)
    try await hosts.waitForData(from: hosts.alpha, lan: 0)
    try await hosts.alpha.cut(lan: 1)
    try await hosts.alpha.shape(to: "1gbit", lan: 0)
    try await hosts.expectArrival(by: sender)
    withExtendedLifetime(receiver) {}
  }

  /// The chunks that the slow link takes at the start would need minutes there.
  @Test(arguments: [true, false]) func nothingWaitsForASlowLink(isPipe: Bool) async throws {
    let hosts = try await TwoHosts()
    try await hosts.alpha.shape(to: "100mbit", lan: 0)
    try await hosts.alpha.shape(to: "100kbit", lan: 1)
    let receiver = try await hosts.receiver()
    try await hosts.expectArrival(by: (isPipe ? hosts.pipe() : hosts.send()).start())
    withExtendedLifetime(receiver) {}
  }

  @Test func aSessionThroughAForwardedPortOrLoopbackLooksForNoOtherLink() async throws {
    let hosts = try await TwoHosts()
    try await hosts.alpha.shape(to: "100mbit")
    let chain = "chain forwarded { type nat hook prerouting priority 0; tcp dport 7000 redirect to 7878; }"
    try await hosts.beta.shell("nft 'table ip nat { \(chain); }'")
    let receiver = try await hosts.receiver()
    let forwarded = hosts.send(to: hosts.beta.address + ":7000")
    #expect(try await hosts.expectArrival(by: forwarded.start()).interfaces == ["eth0"])
    let local = hosts.p2pcp(["send", "film", "--as", "again", "--to", receiver.address], on: hosts.beta)
    #expect(try await hosts.expectArrival(by: local.start()).interfaces == ["lo"])
  }
}
