import P2PSystem
import TestSupport
import Testing

extension Web {
  /// `curl -T`, and the receiver's options as they hold for it.
  @Suite struct PutTests {
    private let site: Site

    init() throws {
      site = try Site()
      try site.files.write("small", "small")
      try site.files.write("large", noise(3.mebibytes + 5))
    }

    @Test func takesFilesPipesAndAnyName() async throws {
      let receiver = try await site.webReceiver()
      let files = receiver.link + "files/"
      #expect(try await site.request(files, "-T", "large").status == 201)
      #expect(try await site.request(files + "again", "-T", "large", "-C", "-").status == 201)
      #expect(try await site.request(files + "a%20b/%FF%0A+", "-T", "small").status == 201)
      #expect(try await site.request(files + "empty", "-X", "PUT", "--data", "").status == 201)
      try await site.shell(
        "cat large | curl -skf -T - \(files)piped; for copy in large again piped; do cmp large inbox/$copy; done")
      #expect(try site.inbox() == ["a b", #"a b/\xff\n+"#, "again", "empty", "large", "piped"])

      let summary = try await receiver.process.waitForEvent("summary")
      #expect(summary.text("peer") == "browser:127.0.0.1" && summary.text("address") == "127.0.0.1")
      #expect(summary.number("bytes") == 3.mebibytes + 5 && summary.flag("durable") == true)
    }

    @Test func refusesWhatNoPeerCouldWrite() async throws {
      try await site.shell("mkdir -p inbox/folder outside; ln -s ../outside inbox/link")
      let receiver = try await site.webReceiver()
      let statuses = [
        "../outside/x": 400, "%2e%2e%2foutside/x": 400, "/x": 400, "x%00y": 400,
        String(repeating: "n", count: 256): 400,
        String(repeating: "d/", count: 256) + "x": 400, "link/x": 403, ".p2pcp/x": 403, "folder": 403,
      ]
      for (path, status) in statuses {
        #expect(try await site.request(receiver.link + "files/" + path, "-T", "small").status == status, "\(path)")
      }
      #expect(try await site.request(receiver.link + "files/x", "-T", "large", "-C", "100").status == 400)
      #expect(try await site.request(receiver.link + "files/x", "-X", "PUT").status == 411)
      #expect(try await site.request(receiver.link + "files/folder").status == 405)
      #expect(try await site.request(receiver.link + "shared/").status == 404)
      #expect(try site.inbox() == ["folder", "link"] && Tree(site.files["outside"]).paths == [])
    }

    @Test(arguments: [("backup", 201, ["old"]), ("overwrite", 201, []), ("skip", 409, [])])
    func followsTheConflictPolicy(policy: String, status: Int, kept: [String]) async throws {
      try site.files.write("inbox/name", "old")
      let receiver = try await site.webReceiver(["--on-conflict", policy, "--once"])
      #expect(try await site.request(receiver.link + "files/name", "-T", "small").status == status)
      try await receiver.process.finish().expect(status == 201 ? 0 : 3)
      #expect(
        try site.backupTexts(of: "name") == kept && site.files.text("inbox/name") == (status == 201 ? "small" : "old"))
    }

    @Test func contentsDecideWhatIsSkipped() async throws {
      try site.files.write("inbox/same", "small")
      try site.files.write("inbox/other", "SMALL")
      let receiver = try await site.webReceiver(["--on-conflict", "skip"])
      #expect(try await site.request(receiver.link + "files/same", "-T", "small").status == 201)
      #expect(try await site.request(receiver.link + "files/other", "-T", "small").status == 409)
      #expect(try site.inbox() == ["other", "same"] && site.files.text("inbox/other") == "SMALL")
    }

    @Test func replacesNothingWhenAskedNotTo() async throws {
      let receiver = try await site.webReceiver()
      for (file, status) in [("small", 201), ("large", 412)] {
        #expect(
          try await site.request(receiver.link + "files/name", "-T", file, "-H", "If-None-Match: *").status == status)
      }
      #expect(try site.inbox() == ["name"] && site.files.text("inbox/name") == "small")
    }

    @Test(arguments: [([], "name", 201, 409), (["--once"], "unrelated", 403, 201)] as [([String], String, Int, Int)])
    func aSlowUploadMeetsAnother(options: [String], name: String, quickStatus: Int, slowStatus: Int) async throws {
      let receiver = try await site.webReceiver(options)
      let relay = try Relay(to: receiver.webPort)
      relay.stall(afterBytes: 1.mebibytes)
      async let slow = site.request(receiver.link(through: relay) + "files/name", "-T", "large")
      try await relay.waitForStall()
      #expect(try await site.request(receiver.link + "files/" + name, "-T", "small").status == quickStatus)
      relay.resume()
      #expect(try await slow.status == slowStatus)
    }

    @Test func keepsToTheSizeLimit() async throws {
      let receiver = try await site.webReceiver(["--max-size", "1M"])
      let url = receiver.link + "files/x"
      for options in [[], ["-H", "Expect:"], ["-H", "Transfer-Encoding: chunked"]] {
        #expect(try await site.request(url, ["-T", "large"] + options).status == 413, "\(options)")
      }
      try await site.shell("! curl -skf -T - \(url) </dev/zero")
      try await site.waitUntilTidy()
      #expect(try site.inbox() == [])
    }

    @Test func aCutUploadLeavesTheOldFileAndItsRerunEndsOnce() async throws {
      try site.files.write("inbox/large", "old")
      let receiver = try await site.webReceiver(["--once", "--on-conflict", "overwrite"])
      let relay = try Relay(to: receiver.webPort)
      relay.stall(afterBytes: 1.mebibytes)
      let curl = try await site.curl([receiver.link(through: relay) + "files/", "-T", "large"]).start()
      try await relay.waitForStall()
      relay.reset()
      try await curl.finish()
      try await site.waitUntilTidy()
      #expect(try site.files.text("inbox/large") == "old")

      #expect(try await site.request(receiver.link + "files/", "-T", "large").status == 201)
      let outcome = try await receiver.process.finish().expect(0)
      #expect(outcome.events("summary").map { $0.number("exit_code") } == [5, 0])
    }

    @Test func browsersGetTheirOwnFolderTheModesAndTheHook() async throws {
      let hook = #"echo "$P2PCP_PEER $P2PCP_EXIT ${P2PCP_DIR##*/}" >told; tr '\0' '\n' >>told"#
      let receiver = try await site.webReceiver(["--once", "--per-sender", "--chmod", "640,750", "--on-receive", hook])
      #expect(try await site.request(receiver.link + "files/in/", "-T", "small").status == 201)
      try await receiver.process.finish().expect(0)
      #expect(try site.files.text("told") == "browser:127.0.0.1 0 browsers\nin/small\n")
      #expect(try await site.shell("cd inbox; stat -c %a browsers browsers/in browsers/in/small") == "750\n750\n640\n")
    }

    @Test func asksFirst() async throws {
      let terminal = try await site.p2pcp(
        ["recv", "--dir", "inbox", "--web", "--web-port", "0", "--port", "0", "--bind", "127.0.0.1", "--ask"],
        at: .receiver
      ).onTerminal().start()
      let link = try await terminal.waitForScreen(/https:\S+\//)
      for (name, answer, status) in [("small", "n", 403), ("large", "y", 201)] {
        async let response = site.request(link + "files/", "-T", name)
        try await terminal.answer("\"browser:127.0.0.1\" offers \(name) (", with: answer)
        #expect(try await response.status == status)
      }
      #expect(try site.inbox() == ["large"])
    }

    @Test(.needsMounts) func whatIsAcknowledgedOutlastsAPowerCutAndAFullDiskIsTold() async throws {
      let mounts = try await Mounts(asInboxOf: site)
      try await mounts.makeExt4(size: "8M")
      let receiver = try await site.webReceiver()
      try await site.shell("cat large large large >larger")
      #expect(try await site.request(receiver.link + "files/", "-T", "larger").status == 507)
      #expect(try await site.request(receiver.link + "files/new/", "-T", "large").status == 201)
      try await mounts.cutPower()
      try await receiver.process.killAndWait()
      try await mounts.restorePower()
      try await site.shell("cmp large inbox/new/large; test ! -e inbox/larger")
    }
  }
}
