import TestSupport
import Testing

/// `p2pcp beta:… gamma:…`.
@Suite(.takesTurns) struct ServerCopyTests {
  @Test(.needsNamespaces, arguments: [[], ["beta"], ["gamma"], ["beta", "gamma"]])
  func theDataGoesDirectlyIfOneReachesTheOther(closed: [String]) async throws {
    let lab = try await Lab()
    let (alpha, beta, gamma) = (try await lab.host("alpha"), try await lab.host("beta"), try await lab.host("gamma"))
    let settings = try await alpha.home.write("ssh_config", "Include \(beta.startSSH()) \(gamma.startSSH())\n")
    for host in [beta, gamma] where closed.contains(host.name) {
      try await host.firewall("ct state established accept", "iifname eth0 tcp dport != 22 drop")
    }
    try beta.home.write("tree/large", noise(8.mebibytes))
    let words = ["-F", settings, "--remote-p2pcp", Program.path, "--json", "--limit", "4M", "beta:tree", "gamma:in/"]
    #expect(try await alpha.run(.p2pcp(words)).expect(0).summary().count("files") == 1)
    try expectSame(gamma.home["in/tree"], as: beta.home["tree"])
    #expect(try await (alpha.bytesSent() > 6.mebibytes) == (closed.count == 2))
  }

  @Test func theOptionsAndTheOutputAreThoseOfAnyCopy() async throws {
    let site = try Site()
    try site.write("beta/site/page", "beta/site/.env", "beta/a.log", "beta/b.log", "gamma/www/stale")
    try site.files.write("hidden", "# secrets\r\n.env\r\n")
    let mirror = "p2pcp -a --delete --exclude-from hidden beta:site/. gamma:www"
    #expect(try await site.run(mirror + " -n").expect(0).output == "page\ndeleting stale\n")
    try await site.run(mirror + " && p2pcp 'beta:*.log' gamma:logs/ && p2pcp beta:a.log gamma:new.log").expect(0)
    #expect(try site.paths(in: "gamma") == ["logs", "logs/a.log", "logs/b.log", "new.log", "www", "www/page"])
    let failure = try await site.run("p2pcp --json beta:absent gamma:").expect(1, saying: "absent")
    #expect(try failure.summary().number("exit_code") == 1)
    try await site.run("p2pcp --delete beta:site gamma:").expect(2, saying: "names no folder")
  }

  @Test func aNameWithAColonIsPointedOut() async throws {
    let site = try Site()
    try site.files.write("fail", "exit 255")
    try await site.run("FAR_END='sh \(site.files["fail"])' p2pcp beta:dump.sql got-11:45.sql")
      .expect(5, saying: "./got-11:45.sql")
  }
}
