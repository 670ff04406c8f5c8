import P2PExchange
import P2PSecurity
import P2PSession
import P2PSystem
import P2PWire
import TestSupport
import Testing

/// What the command does about a refusal depends on its code, since other releases word it differently.
@Suite(.takesTurns) struct RewordedRefusalTests {
  @Test(arguments: [
    (Fault(.notTrusted, "not allowed to read", hint: "Ask its owner."), 0),
    (Fault(.declined, "not now", hint: Hint.addToReaders), 4),
  ])
  func onlyAReaderThatIsNotTrustedTriesTheCode(refusal: Fault, exitCode: Int) async throws {
    let site = try Site()
    var settings = SessionSettings()
    (settings.name, settings.timeout, settings.home) = ("beta", patience, BytePath(site.files["home"]))
    let home = try Home(path: settings.home)
    let reader = try #require(Fingerprint(await site.p2pcp(["id"]).line()))
    try home.updatePeers { try $0.trust(reader, as: "alpha") }
    try await site.p2pcp(["trust", home.identity().fingerprint.description, "--name", "beta"]).check()

    var policy = AdmissionPolicy(settings: settings)
    (policy.offersPairing, policy.readers) = (true, ["alpha"])
    let listener = try ConnectionAcceptor(address: "127.0.0.1", port: 0, policy) { state in
      guard let core = state.session?.core else { return }
      core.requests.finish(
        try await state.changes.next(core.requests.nextReceived), state.peer.isNewlyPaired ? nil : refusal)
      _ = try await core.ending.value
    }
    try spawn("listen", listener.acceptConnections)
    let outcome = try await site.p2pcp(["ls", "--from", listener.port.address.description])
      .setting("P2PCP_CODE", to: listener.authenticator.code?.digits).run()
    await listener.close(forGood: true)
    try outcome.expect(exitCode)
  }
}
