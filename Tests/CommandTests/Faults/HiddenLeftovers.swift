import TestSupport
import Testing

extension Faults {
  /// A transfer that succeeds must not leave the user ignorant of what an earlier one has left.
  @Suite struct HiddenLeftovers {
    private static let pointer = "p2pcp partials --dir"

    private let site: Site

    init() throws { site = try Site() }

    @Test func theStartOfARenamedSourceIsMentioned() async throws {
      try site.files.write("film", noise(3.mebibytes))
      try await site.leaveUnfinished("film", keeping: 1.mebibytes)
      try await site.shell("mv film renamed")
      for isLeft in [true, false] {
        let receiver = try await site.receiver(["--once"])
        try await site.send(["renamed"], to: receiver.address).run().expect(0)
        #expect(try await receiver.process.finish().expect(0).errors.contains(Self.pointer) == isLeft)
        #expect(try await site.partials(["--discard"]).count == (isLeft ? 1 : 0))
      }
    }

    /// Leaves the part where release 1.0 leaves it: in the stage of the inbox, whatever its own folder passes on.
    @Test(arguments: ["chmod g+s", "setfacl -d -m o::-"])
    func aPartInAnOuterStageIsUsedAndRemoved(change: String) async throws {
      try site.files.write("set/film", noise(4.mebibytes))
      try await site.leaveUnfinished("set", keeping: 2.mebibytes)
      try await site.shell("ls inbox/.p2pcp/*.part && \(change) inbox/set")
      let receiver = try await site.receiver()
      let relay = try Relay(to: receiver.port)
      try await site.send(["set"], to: relay.address).run().expect(0)
      try site.expectCopy(of: "set/film")
      #expect(relay.bytes(.toReceiver) < 3.mebibytes)
      #expect(try Tree(site.files["inbox"]).leftovers == [])
    }

    @Test func partialsFindsThePartInAFolderWithAStageOfItsOwn() async throws {
      try site.files.write("set/film", noise(4.mebibytes))
      try await site.shell("mkdir -p inbox/set; setfacl -dm u:0:rwx inbox/set")
      try await site.leaveUnfinished("set", keeping: 1.mebibytes)
      #expect(site.files.exists("inbox/set/.p2pcp"))
      #expect(try await site.partials(["--discard"]).compactMap { $0.text("path") } == ["set/film"])
      #expect(try Tree(site.files["inbox"]).leftovers == [])
    }

    @Test func aPipeWhoseSenderDiedDuringACutIsMentioned() async throws {
      let receiver = try await site.receiver()
      let relay = try Relay(to: receiver.port)
      let first = try await site.send(["-"], to: relay.address).with { $0.input = .pipe }.start()
      try await first.write(noise(2.mebibytes))
      try await waitUntil("the pipe's first bytes") { try await !site.partials().isEmpty }
      relay.stall { _ in true }
      try await first.killAndWait()
      try await site.send(["-"], to: receiver.address).run().expect(0)
      try await receiver.process.waitForErrors(containing: Self.pointer)
      withExtendedLifetime(relay) {}
    }

    @Test(.needsNamespaces) func aSenderOverSSHIsTold() async throws {
      try site.files.write("film", noise(3.mebibytes))
      try await site.leaveUnfinished("film", keeping: 1.mebibytes)
      let lab = try await Lab()
      let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
      let settings = try await beta.startSSH()
      try alpha.home.write("renamed", "text")
      let route = ["--to", "ssh://beta" + site.files["inbox"], "--ssh", "ssh -F \(settings)"]
      try await alpha.command(.p2pcp(["send", "renamed", "--remote-p2pcp", Program.path] + route)).run()
        .expect(0, saying: Self.pointer)
    }
  }
}
