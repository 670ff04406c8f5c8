import TestSupport
import Testing

/// One user's `recv` and `share`, which have the same name and key.
@Suite(.takesTurns, .needsNamespaces) struct TwoListenersTests {
  let alpha: LabHost
  let beta: LabHost

  init() async throws {
    let lab = try await Lab()
    (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    for host in [alpha, beta] { try await host.startAvahi() }
    try alpha.home.write("file", "text")
    try beta.home.write("pub/shared", "text")
  }

  private func sharer(_ options: String...) async throws -> Receiver {
    let sharer = try await Receiver(beta.command(.p2pcp(["share", "pub", "--json", "--port", "0"] + options)))
    try await waitFor(sharer)
    return sharer
  }

  private func receiver(_ option: String) async throws -> Receiver {
    let receiver = try await beta.receiver(option)
    try await waitFor(receiver)
    return receiver
  }

  private func waitFor(_ listener: Receiver) async throws {
    try await alpha.p2pcp("peers", "--watch", "--json").start().waitForEvent("peer") {
      $0.number("port") == Int(listener.port) && $0.flag("nearby") == true
    }
  }

  private func pairedNames() async throws -> [String] {
    try await alpha.p2pcp("peers", "--json", "--wait", "0").run().events("peer")
      .filter { $0.flag("paired") == true }.compactMap { $0.text("name") }
  }

  @Test(arguments: [true, false], [true, false])
  func theNameLeadsEachCommandToItsListener(shareIsFirst: Bool, fetchIsFirst: Bool) async throws {
    let early = shareIsFirst ? try await sharer("--pair") : nil
    let receiver = try await receiver("--pair")
    let sharer = if let early { early } else { try await sharer("--pair") }
    let get = alpha.p2pcp("get", "pub", "--from", "beta").setting("P2PCP_CODE", to: sharer.code)
    let send = alpha.p2pcp("send", "file", "--to", "beta").setting("P2PCP_CODE", to: receiver.code)
    for command in fetchIsFirst ? [get, send, get, send] : [send, get, send, get] { try await command.run().expect(0) }
    try expectSame(alpha.home["pub"], as: beta.home["pub"])
    try expectSame(beta.home["inbox/file"], as: alpha.home["file"])
    #expect(try await pairedNames() == ["beta"] && receiver.process.isRunning && sharer.process.isRunning)
  }

  @Test func aSharedKeyFindsTheShareToo() async throws {
    let key = try alpha.home.write("team.key", noise(32).map { String($0 | 16, radix: 16) }.joined())
    let listeners = (try await receiver("--key-file=" + key), try await sharer("--key-file", key))
    try await alpha.p2pcp("get", "pub", "--from", "beta", "--key-file", key).run().expect(0)
    try expectSame(alpha.home["pub"], as: beta.home["pub"])
    withExtendedLifetime(listeners) {}
  }

  @Test(arguments: [true, false])
  func aFetchUnderTheNumberedNameRenamesNobody(isPaired: Bool) async throws {
    if isPaired { try await alpha.befriend(beta) }
    let (receiver, sharer) = (try await receiver("--pair"), try await sharer("--pair"))
    try await alpha.p2pcp("get", "pub", "--from", "beta #2").setting("P2PCP_CODE", to: sharer.code).run().expect(0)
    #expect(try await pairedNames() == ["beta"])
    try await alpha.p2pcp("send", "file", "--to", "beta").setting("P2PCP_CODE", to: receiver.code).run().expect(0)
  }

  @Test func aFetchByAddressLeavesTheReceiversAddressRemembered() async throws {
    try await alpha.befriend(beta)
    let receiver = try await beta.receiver("--no-advertise")
    let sharer = try await sharer("--name", "other", "--with", "alpha")
    try await alpha.p2pcp("send", "file", "--to", beta.address).run().expect(0)
    try await alpha.p2pcp("get", "pub", "--from", "\(beta.address):\(sharer.port)").run().expect(0)
    try await alpha.p2pcp("send", "file", "--to", "beta").run().expect(0)
    withExtendedLifetime((receiver, sharer)) {}
  }

  @Test func aReceiverAloneStillSaysThatItSharesNothing() async throws {
    try await alpha.befriend(beta)
    let receiver = try await receiver("--no-pair")
    try await alpha.p2pcp("get", "pub", "--from", "beta").run().expect(4, saying: "shares nothing")
    withExtendedLifetime(receiver) {}
  }
}
