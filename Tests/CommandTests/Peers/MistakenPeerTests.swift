import TestSupport
import Testing

/// Other receivers where a paired one is looked for.
@Suite(.takesTurns, .needsNamespaces) struct MistakenPeerTests {
  let alpha: LabHost
  let beta: LabHost

  init() async throws {
    let lab = try await Lab()
    (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    try alpha.home.write("file", "text")
  }

  private func startAvahi() async throws {
    async let first = alpha.startAvahi()
    _ = try await (beta.startAvahi(), first)
  }

  /// A receiver on `beta` with an identity of its own.
  private func stranger(_ options: String...) async throws -> Receiver {
    try await Receiver(
      beta.command(.p2pcp(["recv", "--json", "--dir", "other"] + options)).setting("P2PCP_HOME", to: beta.home["own"]))
  }

  private func waitFor(_ name: String) async throws {
    try await alpha.p2pcp("peers", "--watch", "--json").start().waitForEvent("peer") {
      $0.text("name") == name && $0.flag("nearby") == true
    }
  }

  @Test func aPeerWhoseLongNameWasShortenedInACollisionIsReached() async throws {
    let name = String(repeating: "n", count: 61)
    try await startAvahi()
    try await alpha.p2pcp("trust", beta.p2pcp("id").line(), "--name", name).check()
    try await beta.p2pcp("trust", alpha.p2pcp("id").line(), "--name", "alpha").check()
    let first = try await stranger("--name", name, "--port", "0")
    try await waitFor(name)
    let second = try await beta.receiver("--name", name)
    let shortened = try #require(await second.process.waitForEvent("renamed").text("name"))
    try await waitFor(shortened)
    for typed in [name, shortened] { try await alpha.p2pcp("send", "file", "--to", typed).run().expect(0) }
    try expectSame(beta.home["inbox/file"], as: alpha.home["file"])
    #expect(first.process.isRunning && second.process.isRunning)
  }

  @Test(arguments: [false, true])
  func anotherKeyAtTheLastAddressIsAnAlarmOnlyUnderThePeersName(takesName: Bool) async throws {
    if takesName { try await startAvahi() }
    try await alpha.befriend(beta)
    let real = try await beta.receiver("--once", "--no-advertise")
    try await alpha.p2pcp("send", "file", "--to", beta.address).run().expect(0)
    try await real.process.finish().expect(0)

    let other = try await stranger("--name", takesName ? "beta" : "gamma")
    if takesName { try await waitFor("beta") }
    let outcome = try await alpha.p2pcp("send", "file", "--json", "--to", "beta").run()
    // A peer that is found by name may answer first at any of its addresses.
    let addresses = takesName ? [beta.address, "[\(beta.linkLocalAddress())]"] : [beta.address]
    try outcome.expect(takesName ? 4 : 5)
    #expect(addresses.contains { outcome.errors.contains(takesName ? "HAS CHANGED (at \($0):" : $0) })
    #expect(outcome.events("error").map { $0.text("code") } == [takesName ? "key_changed" : "not_found"])
    #expect(other.process.events("summary").isEmpty)
  }
}
