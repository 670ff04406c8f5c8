import TestSupport
import Testing

@Suite(.takesTurns) struct FetchedMoveTests {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("beta/tree/a", "beta/tree/sub/b")
  }

  @Test(arguments: ["inbox/", "gamma:../inbox/"]) func throughSSHEachFileGoesOnceItIsHere(destination: String)
    async throws
  {
    let dry = try await site.run("p2pcp -n --remove-source beta:tree \(destination)").expect(0)
    #expect(dry.output.contains("removing tree/a") && site.files.exists("beta/tree/a"))
    let summary = try await site.run("p2pcp --json --remove-source beta:tree \(destination)").expect(0).summary()
    #expect(try summary.number("removed") == 2 && site.paths(in: "beta/tree") == ["sub"])
    #expect(try site.files.text("inbox/tree/sub/b") == "beta/tree/sub/b")
  }

  @Test func aShareMustAllowIt() async throws {
    for (options, code) in [([], 4), (["--allow", "remove"], 0)] {
      let sharer = try await Receiver(site.share(["beta/tree"] + options))
      try await site.get(["tree", "--remove-source"], from: sharer.address).run().expect(code)
      #expect(site.files.exists("beta/tree/a") == (code != 0))
    }
  }

  @Test(arguments: [("tree", 4), ("tree --allow remove", 0)]) func soMustAConfinedKey(server: String, code: Int)
    async throws
  {
    try site.files.write("forced", "SSH_ORIGINAL_COMMAND=$3 exec \(Program.path) serve-ssh \(server)")
    try await site.run("REMOTE= FAR_END='sh \(site.files["forced"])' p2pcp --remove-source beta:a inbox/").expect(code)
    #expect(site.files.exists("beta/tree/a") == (code != 0))
  }

  @Test(.needsRoot) func somebodyElsesFileGoesOnlyWithAMinimumAge() async throws {
    try await site.shell("chown 4242 beta/tree/a; chmod 644 beta/tree/a; touch -d yesterday beta/tree/a")
    let sharer = try await Receiver(site.share(["beta/tree", "--allow", "remove"]).unprivileged)
    try await site.get(["tree/a", "--remove-source"], from: sharer.address).run().expect(3, saying: "--min-age")
    try await site.get(["tree/a", "--remove-source", "--min-age=0"], from: sharer.address).run().expect(0)
    #expect(!site.files.exists("beta/tree/a"))
  }

  @Test func theOnlyCopyStays() async throws {
    try await site.run("p2pcp --remove-source beta:tree beta/").expect(3, saying: "source itself")
    try site.write("inbox/tree/a")
    try await site.run("p2pcp --remove-source --on-conflict skip beta:tree inbox/").expect(3)
    try await site.run("p2pcp --remove-source --no-sync beta:tree inbox/").expect(4, saying: "flush")
    #expect(site.files.exists("beta/tree/a"))
  }
}
