import TestSupport
import Testing

/// Nothing outside a share can be read, or be seen to exist.
@Suite(.takesTurns) struct ShareConfinementTests {
  let site: Site

  init() async throws {
    site = try Site()
    try site.write("pub/file", "pub/private.key", "pub/hidden/file", "pub/.p2pcp/part", "outside/secret")
    try await site.shell("ln -s ../outside pub/out; ln -s ../outside/secret pub/link; ln \(site.keyFile) pub/team")
  }

  @Test func whatIsAbsentExcludedOrOutsideGetsOneAnswer() async throws {
    let sharer = try await site.sharer("pub", "--exclude", "*.key", "--exclude", "/hidden/")
    let paths = [
      "pub/absent", "pub/../outside/secret", "../outside", "pub/..", site.files["outside/secret"], "/pub/file",
      "outside",
      "pub/out/secret", "pub/out/*", "pub/*/secret", "pub/private.key", "pub/*.key", "pub/hidden", "pub/hidden/file",
      "pub/*/file", "pub/.*", "pub/.p2pcp/part", "pub/team", "pub/file/x",
    ]
    for (index, path) in paths.enumerated() {
      let peer = ["--json", "--from", sharer.address, "--key-file", site.keyFile]
      for command in index < 4 || path.contains("*") ? ["get", "ls"] : ["get"] {
        let outcome = try await site.p2pcp([command, path] + peer).run().expect(1)
        #expect(outcome.events("error").map { $0.text("message") } == ["nothing is shared as \"\(path)\""])
      }
    }
    try await site.get(["pub", "-L"], from: sharer.address).run().expect(1, saying: "never followed")
    try await site.get(["pub/out", "--as", "."], from: sharer.address).run().expect(1)
    try await site.get(["pub", "--exclude", "!*.key"], from: sharer.address).run().expect(0)
    #expect(try site.inbox() == ["pub", "pub/file", "pub/link", "pub/out"])
    #expect(try Tree(site.files["inbox"]).items["pub/link"]?.kind == .link)
  }

  @Test func aPatternHidesAFileThatIsNamedAndAnIgnoreFile() async throws {
    try await site.shell("echo file > pub/.gitignore")
    let sharer = try await site.sharer("pub/private.key", "pub", "--exclude", "*.key", "--exclude", ".gitignore")
    try await site.get(["private.key"], from: sharer.address).run().expect(1, saying: "nothing is shared")
    try await site.get(["--gitignore"], from: sharer.address).run().expect(0)
    #expect(try site.inbox().filter { $0.hasSuffix("key") || $0 == "pub/file" } == ["pub/file"])
  }

  @Test func aSharedHomeFolderHoldsNoConfiguration() async throws {
    let home = site.home(of: .receiver)
    try await site.p2pcp(["id"], at: .receiver).check()
    try await site.shell(
      "cd \(home); ln .config/p2pcp/identity copy; echo text > .config/other; mkdir .config/p2pcp/keys")
    let sharer = try await site.sharer(home)
    try await site.get([], from: sharer.address).run().expect(0)
    #expect(try site.inbox() == ["receiver"])
    let named = try await site.sharer(home + "/.config")
    try await site.get([], from: named.address).run().expect(0)
    withExtendedLifetime(named) {}
    #expect(try site.inbox() == [".config", ".config/other", "receiver"])
    try await site.get(["receiver/.config/p2pcp/identity"], from: sharer.address).run().expect(1)
    for path in [home + "/.config/p2pcp", home + "/.config/p2pcp/identity", home + "/.config/p2pcp/keys", site.keyFile]
    {
      try await site.share([path]).run().expect(2, saying: "never shared")
    }
  }

  @Test func aFolderThatIsSwappedForALinkDuringTheRunLeadsNowhere() async throws {
    try site.files.write("pub/a-large", noise(6.mebibytes))
    // More folders than the sender keeps open.
    for number in 10..<30 { try site.write("pub/z\(number)/secret") }
    let sharer = try await site.sharer("pub")
    let relay = try Relay(to: sharer.port)
    relay.throttle(bytesPerSecond: 1.mebibytes)
    let reader = try await site.get(["pub", "--streams", "1", "--chunk-size", "64K"], from: relay.address).start()
    try await waitUntil("data to flow") { relay.bytes > 200.kibibytes }
    try await site.shell("rm -r pub/z10; ln -s ../outside pub/z10")
    relay.unthrottle()
    let outcome = try await reader.finish()
    #expect(outcome.paths("skipped") + outcome.paths("failed") == ["pub/z10/secret"], "\(outcome)")
    #expect(!site.files.exists("inbox/pub/z10/secret") && site.files.exists("inbox/pub/z11/secret"))
  }
}
