import TestSupport
import Testing

extension AlwaysOn {
  @Suite struct BothWaysTests {
    let site: Site

    init() throws {
      site = try Site()
      try site.write("file")
    }

    private func introduce(to receiver: Receiver, code: String? = nil, _ options: [String]) -> Command {
      site.introduce(to: receiver.address, code: code ?? receiver.code).with { $0.arguments += options }
    }

    /// By name, for each peer of that end, whether it has both rights.
    private func bothRights(at end: Site.End) async throws -> [String: Bool] {
      let peers = try await site.p2pcp(["peers", "--json", "--wait", "0"], at: end).run().events("peer")
      return Dictionary(
        uniqueKeysWithValues: peers.map {
          ($0.text("name") ?? "", $0.flag("may_send") == true && $0.flag("is_destination") == true)
        })
    }

    private func expectPaired(bothWays: Bool) async throws {
      for end in [Site.End.sender, .receiver] { #expect(try await Array(bothRights(at: end).values) == [bothWays]) }
      let back = try await Receiver(site.p2pcp(["recv", "--json", "--bind", "127.0.0.1", "--port", "0", "back"]))
      try await site.p2pcp(["send", "file", "--to", back.address], at: .receiver).run().expect(bothWays ? 0 : 4)
      #expect(site.files.exists("back/file") == bothWays)
    }

    @Test(arguments: [false, true], [false, true]) func bothEndsMustAgree(sender: Bool, receiver: Bool) async throws {
      let listener = try await Receiver(site.keylessRecv(["--json", "--pair"] + (receiver ? ["--both-ways"] : [])))
      let sent = try await introduce(to: listener, sender ? ["--both-ways"] : []).run().expect(0)
      #expect(sent.events("paired").map { $0.flag("both_ways") } == [sender && receiver])
      #expect(try await listener.process.waitForEvent("paired").flag("both_ways") == (sender && receiver))
      #expect(sent.errors.contains("did not agree") == (sender && !receiver))
      try await expectPaired(bothWays: sender && receiver)
    }

    @Test(.needsNamespaces, arguments: [false, true]) func eachThenSendsByName(hasAvahi: Bool) async throws {
      let lab = try await Lab()
      let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
      for host in [alpha, beta] {
        if hasAvahi { try await host.startAvahi() }
        try host.home.write(host.name + ".txt", host.name)
      }
      let listeners = (try await alpha.receiver(), try await beta.receiver("--pair", "--both-ways"))
      try await alpha.p2pcp("send", "alpha.txt", "--both-ways", "--to", hasAvahi ? "beta" : beta.address)
        .setting("P2PCP_CODE", to: listeners.1.code).check()
      try await beta.p2pcp("send", "beta.txt", "--to", "alpha").check()
      #expect(try alpha.home.text("inbox/beta.txt") == "beta" && beta.home.text("inbox/alpha.txt") == "alpha")
      withExtendedLifetime(listeners) {}
    }

    @Test(arguments: [("y", "Yes"), ("y", "n"), ("", nil)] as [(String, String?)])
    func eachTerminalIsAsked(sender answer: String, receiver other: String?) async throws {
      let receiver = try await site.keylessRecv([]).onTerminal().start()
      let (_, address, code) = try await receiver.waitForScreen(/\((127[0-9.:]+)\)\.\s+Pairing code: (\d{3} \d{3})/)
      let sender = try await site.p2pcp(["send", "file", "--to", String(address)]).onTerminal().start()
      try await sender.answer("Code on its screen", with: String(code))
      try await sender.answer("Pair both ways?", with: answer)
      if let other { try await receiver.answer("Pair both ways?", with: other) }
      try await sender.finish().expect(0)
      try await expectPaired(bothWays: other == "Yes")
    }

    @Test func aScriptIsAskedNothingAndAsksNobody() async throws {
      let receiver = try await site.keylessRecv([]).onTerminal().start()
      let (_, address, code) = try await receiver.waitForScreen(/\((127[0-9.:]+)\)\.\s+Pairing code: (\d{3} \d{3})/)
      let sent = try await site.introduce(to: String(address), code: String(code)).onTerminal().run().expect(0)
      #expect(!(sent.output + receiver.output).contains("Pair both ways?"))
      try await expectPaired(bothWays: false)
    }

    @Test(arguments: ["--both-ways", "y", "n", "script"]) func pairSpeaksForAService(how: String) async throws {
      let receiver = try await site.keylessReceiver()
      let command = site.p2pcp(["pair", "--json", "--name", "pi"] + (how.first == "-" ? [how] : []), at: .receiver)
      let pair = try await (how.count == 1 ? command.onTerminal() : command).start()
      let (_, code) = try await pair.waitForScreen(/"code":"(\d{6})"/)
      let sender = try await introduce(to: receiver, code: String(code), ["--both-ways"]).start()
      if how.count == 1 {
        try await pair.waitForScreen(/send to "pi"/)
        try await pair.answer("Pair both ways?", with: how)
      }
      try await sender.finish().expect(0)
      try await pair.finish().expect(0)
      try await expectPaired(bothWays: ["--both-ways", "y"].contains(how))
    }

    @Test func noNameThatIsInUseIsTaken() async throws {
      let own = try await Command(["hostname", "-s"]).line()
      for (end, name) in [(Site.End.sender, "beta"), (.receiver, own)] {
        try await site.p2pcp(["trust", String(repeating: "ab", count: 32), "--name", name], at: end).check()
      }
      let receiver = try await site.keylessReceiver("--pair", "--both-ways")
      try await introduce(to: receiver, ["--both-ways"]).run().expect(0)
      for (end, name) in [(Site.End.sender, "beta"), (.receiver, own)] {
        let peers = try await site.p2pcp(["peers", "--json", "--wait", "0"], at: end).run().events("peer")
        #expect(
          peers.map { $0.text("name") } == [name, name + "-2"]
            && peers[0].text("fingerprint")?.hasPrefix("abab") == true)
      }
    }

    @Test func aShareGetsNoRightToSend() async throws {
      let share = ["share", "file", "--json", "--pair", "--bind", "127.0.0.1", "--port", "0"]
      let sharer = try await Receiver(site.p2pcp(share, at: .receiver))
      let pair = try await site.p2pcp(["pair", "--json", "--both-ways"], at: .receiver).start()
      try await introduce(to: sharer, code: pair.waitForEvent("pairing").text("code"), ["--both-ways"]).run().expect(4)
      for end in [Site.End.sender, .receiver] { #expect(try await Array(bothRights(at: end).values) == [false]) }
    }
  }
}
