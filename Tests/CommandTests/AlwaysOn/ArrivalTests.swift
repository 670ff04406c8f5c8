import TestSupport
import Testing

extension AlwaysOn {
  @Suite struct ArrivalTests {
    let site: Site

    init() throws { site = try Site() }

    @Test func oneLineNamesThePeerAndAFewFiles() async throws {
      try await site.shell("mkdir many; cd many; touch $(seq 25)")
      let receiver = try await site.receiver(["--once"])
      try await site.send(["many"], to: receiver.address).run().expect(0)
      let outcome = try await receiver.process.finish().expect(0)
      let line = try #require(outcome.errors.firstMatch(of: /(.+): received (many\/\d+(, )?){3} and 22 more\n/))
      #expect(try String(line.1) == outcome.summary().text("peer"))
    }

    @Test func theDesktopIsToldInPlainText() async throws {
      let address = "unix:path=" + site.files["bus"]
      let bus = try await Command(["dbus-daemon", "--session", "--nofork", "--print-address", "--address", address])
        .start()
      try await bus.waitForLine(containing: "unix:")
      let monitor = try await Command(["dbus-monitor", "--address", address, "member=Notify"]).start()
      try await monitor.waitForLine(containing: "NameLost")
      for (name, options) in [("quiet", ["--no-notify"]), ("<b>&", [])] {
        try site.write(name)
        let receiver = try await Receiver(
          site.recv(["--once"] + options).setting("DBUS_SESSION_BUS_ADDRESS", to: address))
        try await site.send([name], to: receiver.address).run().expect(0)
        try await receiver.process.finish().expect(0)
      }
      try await monitor.waitForLine(containing: #""&lt;b&gt;&amp;""#)
      #expect(monitor.output.contains("1 file from ") && !monitor.output.contains("quiet") && bus.isRunning)
    }
  }
}
