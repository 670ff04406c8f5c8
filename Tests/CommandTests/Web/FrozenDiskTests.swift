import Foundation
import TestSupport
import Testing

extension Web {
  @Suite(.needsMounts) struct FrozenDiskTests {
    private let site: Site
    private let mounts: Mounts
    /// A process that waits for it while it is stopped cannot be killed, so each test kills it first.
    private let daemon: Child

    init() async throws {
      site = try Site()
      mounts = try await Mounts(asInboxOf: site)
      daemon = try await mounts.makeExFAT()
      try site.files.write("small", "small")
    }

    private func waitForStall(of end: String, at listener: Receiver) async throws {
      try await listener.process.waitForEvent("summary") {
        $0.number("exit_code") == 5 && $0.text("error")?.contains("\(end)'s disk has not answered") == true
      }
    }

    @Test func anUploadEndsAndItsRerunArrives() async throws {
      try site.files.write("film", noise(8.mebibytes))
      let receiver = try await site.webReceiver(["--timeout", "4"])
      defer { withExtendedLifetime(receiver) { daemon.kill() } }
      let relay = try Relay(to: receiver.webPort)
      relay.stall(afterBytes: 1.mebibytes)
      let curl = try await site.curl([receiver.link(through: relay) + "files/", "-T", "film", "--fail"]).start()
      try await relay.waitForStall()
      daemon.signal(SIGSTOP)
      relay.resume()
      try await waitForStall(of: "receiver", at: receiver)
      #expect(try await curl.finish().status != 0)

      daemon.signal(SIGCONT)
      try await site.waitUntilTidy()
      #expect(try site.inbox() == [])
      #expect(try await site.request(receiver.link + "files/", "-T", "film").status == 201)
      try await site.shell("cmp film inbox/film")
    }

    @Test func deadUploadsKeepNobodyOut() async throws {
      let receiver = try await site.webReceiver(["--timeout", "3", "--share", "small"])
      defer { withExtendedLifetime(receiver) { daemon.kill() } }
      let unfinished = try await site.createUpload("unfinished", size: 4, at: receiver)
      daemon.signal(SIGSTOP)
      let crowd = "curl -skf --parallel --parallel-immediate --parallel-max 150 -T small"
      let script = Command.shell("! \(crowd) '\(receiver.link)files/[1-300]'").with { $0.folder = site.files.path }
      try await script.check(within: patience * 2)
      try await waitForStall(of: "receiver", at: receiver)
      let others = [
        [unfinished, "-I", "-H", "Tus-Resumable: 1.0.0"], [receiver.link + "files/folder/", "-X", "PUT", "-d", ""],
      ]
      for request in others { #expect(try await site.curl(request + ["--fail"]).run().status != 0) }
      #expect(try await site.request(receiver.link + "shared/small").text == "small")

      daemon.signal(SIGCONT)
      try await waitUntil("an upload to arrive") {
        try await site.curl([receiver.link + "files/", "-T", "small", "--fail"]).run().status == 0
      }
    }

    @Test func downloadsAndListingsEnd() async throws {
      try await mounts.shell("head -c 24M /dev/zero >disk/film")
      let sharer = try await Receiver(
        mounts.inside(site.share(["disk", "--web", "--web-port", "0", "--timeout", "4"])))
      defer { withExtendedLifetime(sharer) { daemon.kill() } }
      let relay = try Relay(to: sharer.webPort)
      relay.stall { $0.direction == .toSender && $0.total > 1.mebibytes }
      func get(_ url: String) async throws -> Child { try await site.curl([url, "--fail", "-o", "/dev/null"]).start() }
      var clients = [try await get(sharer.link(through: relay) + "shared/disk/film")]
      try await relay.waitForStall()
      daemon.signal(SIGSTOP)
      relay.resume()
      for path in ["", "?zip", "/film"] { clients.append(try await get(sharer.link + "shared/disk" + path)) }
      for client in clients { #expect(try await client.finish().status != 0) }
      try await waitForStall(of: "sender", at: sharer)

      daemon.signal(SIGCONT)
      #expect(try await site.request(sharer.link + "shared/disk").text.contains("film"))
    }
  }
}
