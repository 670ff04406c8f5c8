import Glibc
import P2PSystem
import TestSupport
import Testing

extension AlwaysOn {
  @Suite struct StatusTests {
    let site: Site

    init() throws {
      site = try Site()
      try site.files.write("film", noise(4.mebibytes))
    }

    @Test func itShowsWhatIsUnderWayAndWhatHasEnded() async throws {
      try await site.status().run().expect(5, saying: "p2pcp recv")
      let receiver = try await site.receiver()
      let (sender, relay) = try await site.startSlowly(["film"], to: receiver)
      let transfer = try await eventually("some bytes") {
        try await site.status("--json").run().expect(0).events("transfer").first { $0.number("bytes") ?? 0 > 0 }
      }
      #expect(
        transfer.number("total_bytes") == 4.mebibytes && transfer.text("peer") != nil
          && transfer.text("direction") == "in")
      try await site.status().run().expect(0, saying: receiver.address, "film", "/s", "left", " free of ")
      relay.unthrottle()
      try await sender.finish().expect(0)
      try await receiver.process.waitForEvent("summary")

      let events = Event.all(in: try await site.status("--json").check())
      #expect(events.map { $0.text("event") } == ["listening", "ended", "disk"])
      for field in receiver.listening.fields.keys where field != "time" {
        #expect(events[0].fields[field] == receiver.listening.fields[field])
      }
      #expect(events[1].number("exit_code") == 0 && events[1].fields["paths"] == .list([.text("film")]))
      #expect(events[2].number("free_bytes") ?? 0 > 0)
    }

    @Test func eachListenerAnswersAndADeadOneLeavesNothing() async throws {
      let home = try site.files.makeFolder(String(repeating: "long", count: 40))
      func inHome(_ command: Command) -> Command { command.setting("P2PCP_HOME", to: home) }
      let (receiver, sharer) = (
        try await Receiver(inHome(site.recv())), try await Receiver(inHome(site.share(["film"])))
      )
      #expect(try await inHome(site.status("--json")).run().events("listening").count == 2)
      #expect(try await site.shell("stat -c %a \(home)/listeners \(home)/listeners/*") == "700\n600\n600\n")

      receiver.process.signal(SIGSTOP)
      try await inHome(site.status()).run().expect(5, saying: "Sharing film", "does not answer")
      try await receiver.process.killAndWait()
      sharer.process.signal(SIGTERM)
      try await sharer.process.finish().expect(0)
      try await inHome(site.status()).run().expect(5, saying: "no receiver")
      #expect(try await site.shell("ls -A \(home)/listeners") == "")
    }

    @Test(.needsMounts) func itAnswersWhileTheDiskIsStuck() async throws {
      let mounts = try await Mounts(asInboxOf: site)
      let daemon = try await mounts.makeExFAT()
      let receiver = try await Receiver(mounts.inside(site.recv(["--dir", "disk"])))
      defer { withExtendedLifetime(receiver) { daemon.kill() } }
      let (sender, relay) = try await site.startSlowly(["film"], to: receiver)
      daemon.signal(SIGSTOP)
      relay.unthrottle()
      for _ in 0..<3 { try await site.status().run().expect(0, saying: "it does not answer", "film") }
      daemon.signal(SIGCONT)
      try await sender.finish().expect(0)
      try await site.status().run().expect(0, saying: " free of ")
    }

    @Test func aTransferEndsForTheReasonThatItsSummaryGives() async throws {
      try site.write("inbox/film")
      let receiver = try await site.receiver(["--on-conflict", "skip"])
      try await site.send(["film"], to: receiver.address).run().expect(3)
      let summary = try await receiver.process.waitForEvent("summary")
      let ended = try #require(await site.status("--json").run().events("ended").first)
      #expect(
        ended.number("exit_code") == 3 && ended.text("error") != nil && ended.text("error") == summary.text("error"))
    }

    @Test func aPeersTextStaysText() async throws {
      try site.write("a\u{1b}[2Jb\n{c")
      let receiver = try await site.receiver()
      try await site.send(["a\u{1b}[2Jb\n{c"], to: receiver.address).run().expect(0)
      try await receiver.process.waitForEvent("summary")
      try await site.status().run().expect(0, saying: #"a\x1b[2Jb\n{c"#)
      let lines = try await site.status("--json").check()
      #expect(Event.all(in: lines).count == lines.split(separator: "\n").count)
    }
  }
}
