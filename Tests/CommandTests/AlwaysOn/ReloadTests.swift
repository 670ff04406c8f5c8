import Glibc
import P2PSystem
import TestSupport
import Testing

extension AlwaysOn {
  @Suite struct ReloadTests {
    let site: Site

    init() throws {
      site = try Site()
      try site.write("file", "public/a", "other/b")
    }

    private func receive(into folder: String, _ lines: String...) throws {
      try site.configure(.receiver, (["[recv]", "dir " + site.files[folder]] + lines).joined(separator: "\n"))
    }

    @Test func tenTransfersGoOnAndNewOnesGetTheNewSettings() async throws {
      try receive(into: "inbox")
      let receiver = try await site.configuredReceiver()
      var running: [(sender: Child, relay: Relay)] = []
      for number in 0..<10 {
        try site.files.write("big\(number)", noise(2.mebibytes, seed: UInt64(number)))
        running.append(try await site.startSlowly(["big\(number)"], to: receiver))
        running[number].relay.throttle(bytesPerSecond: 20.kibibytes)
      }
      try receive(into: "new", "max-size 1K")
      #expect(try await receiver.reload().text("event") == "reloaded")
      #expect(try await site.status("--json").run().events("transfer").count == 10)
      try await site.send(["big0"], to: receiver.address).run().expect(1, saying: "--max-size")
      try await site.send(["file"], to: receiver.address).run().expect(0)
      for (_, relay) in running { relay.unthrottle() }
      for (number, (sender, _)) in running.enumerated() {
        try await sender.finish().expect(0)
        try site.expectCopy(of: "big\(number)")
      }
      #expect(try await site.shell("ls new") == "file\n")
    }

    @Test(arguments: ["max-size lots", "maxsize 1K", "share /no/such/folder", "web", "allow delete"])
    func wrongSettingsChangeNothing(line: String) async throws {
      try receive(into: "inbox")
      let receiver = try await site.configuredReceiver()
      try receive(into: "new", line)
      let message = try await receiver.reload().text("message") ?? ""
      #expect(message.hasPrefix("keeping the old settings") && message.contains("config, line 3"), "\(message)")
      try await site.status().run().expect(0, saying: "Not reloaded", "line 3")
      try await site.send(["file"], to: receiver.address).run().expect(0)
      #expect(site.files.exists("inbox/file") && !site.files.exists("new"))
    }

    @Test func whatIsNoLongerSharedIsGoneForPeersAndBrowsers() async throws {
      try receive(into: "inbox", "share " + site.files["public"])
      let receiver = try await site.configuredReceiver("--web", "--web-port", "0")
      #expect(try await site.request(receiver.link + "shared/public/a").status == 200)
      try receive(into: "new", "share " + site.files["other"])
      try await receiver.reload()
      #expect(try await site.request(receiver.link + "shared/public/a").status == 404)
      #expect(try await site.request(receiver.link + "shared/other/b").status == 200)
      #expect(
        try await site.request(receiver.link + "files/", "-T", "file").status == 201 && site.files.exists("new/file"))
      try await site.get(["public"], from: receiver.address).run().expect(1)
      try await site.get(["other"], from: receiver.address).run().expect(0)
    }

    @Test func aFileThatHasGoneTakesNoRestrictionAlong() async throws {
      let path = try site.configure(.receiver, "[share]\nexclude a")
      let sharer = try await site.sharer("public")
      try await Command(["rm", path]).check()
      #expect(try await sharer.reload().text("message")?.hasPrefix("keeping the old settings") == true)
      try await site.get(["public/a"], from: sharer.address).run().expect(1)
    }

    @Test func theCodeStaysAndItsTriesToo() async throws {
      let receiver = try await site.keylessReceiver("--pair")
      try await site.introduce(to: receiver.address, code: receiver.wrongCode).run().expect(4)
      try await receiver.reload()
      try await site.introduce(to: receiver.address, code: receiver.code).run().expect(0)
      try site.configure(.receiver, "[recv]\nfrom somebody-else")
      try await receiver.reload()
      try await site.introduce(to: receiver.address).run().expect(4, saying: "--from")
      try await site.introduce(to: receiver.address, code: receiver.code, as: "latecomer").run().expect(4)
    }

    @Test func patternsFromAPipeAreNotLost() async throws {
      let sharer = try await Receiver(
        site.share(["public", "--exclude-from", "-"]).under(["sh", "-c", #"exec "$@" <<END\#na\#nEND"#, "sh"]))
      #expect(try await sharer.reload().text("message")?.contains("cannot be read again") == true)
      try await site.get(["public/a"], from: sharer.address).run().expect(1)
    }

    @Test(.needsNamespaces) func aNewNameIsAdvertised() async throws {
      let host = try await Lab().host("alpha")
      try await host.startAvahi()
      let receiver = try await host.receiver()
      try host.home.write(".config/p2pcp/config", "[recv]\nname = study")
      try await receiver.reload()
      try await waitUntil("the new name alone") {
        try await host.p2pcp("peers", "--json").run().events("peer").map { $0.text("name") } == ["study"]
      }
    }

    @Test func aTerminalThatIsClosedStillEndsIt() async throws {
      let terminal = try await site.recv().onTerminal().start()
      try await terminal.waitForScreen(/"listening"/)
      let id = try #require(await site.status("--json").run().events("listening").first?.number("pid"))
      kill(pid_t(id), SIGHUP)
      try await terminal.waitForScreen(/"reloaded"/)
      try await terminal.killAndWait()
      try await waitUntil("the receiver to end") { try await site.status().run().status == 5 }
    }
  }
}
