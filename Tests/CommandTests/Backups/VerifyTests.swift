import TestSupport
import Testing

@Suite(.takesTurns) struct VerifyTests {
  private let site: Site

  init() async throws {
    site = try Site()
    for name in ["same", "missing", "rotten", "edited", "touched", "closed", "kind", "sub/lost"] {
      try site.write("tree/" + name)
    }
    try await site.shell("ln -s same tree/link; mkdir inbox; cp -a tree inbox/")
  }

  private func damage() async throws {
    try await site.shell(
      """
      cd inbox/tree; rm -r missing kind sub; mkdir kind; echo more >> edited; touch touched extra; chmod 600 closed
      printf TREE | dd of=rotten conv=notrunc status=none; touch -r ../../tree/rotten rotten; ln -sf other link
      """)
  }

  private func differences(_ outcome: Child.Outcome) -> [String] {
    outcome.events("difference").map { "\($0.text("kind") ?? "") \($0.text("path") ?? "")" }.sorted()
  }

  private static let all = [
    "attributes tree/closed", "attributes tree/touched", "contents tree/edited", "contents tree/link",
    "contents tree/rotten", "extra tree/extra", "kind tree/kind", "missing tree/missing", "missing tree/sub",
    "missing tree/sub/lost",
  ]

  @Test(arguments: [
    "tree inbox", "-a tree inbox/", "tree beta:../inbox", "beta:../tree inbox", "beta:../tree gamma:../inbox",
  ])
  func eachDifferenceIsNamedAndNothingChanges(operands: String) async throws {
    try await site.run("p2pcp verify \(operands)").expect(0, saying: "9 files the same, no difference")
    try await damage()
    let before = try [Tree(site.files["tree"]), Tree(site.files["inbox"])]
    #expect(differences(try await site.run("p2pcp verify --json \(operands)").expect(3)) == Self.all)
    let lines = try await site.run("p2pcp verify \(operands)").expect(3).output.split(separator: "\n")
    #expect(
      lines.count == Self.all.count && lines.filter { $0.contains("damaged") }.map { $0.contains("rotten") } == [true])
    #expect(try [Tree(site.files["tree"]), Tree(site.files["inbox"])] == before)
  }

  @Test(arguments: [false, true]) func aReceiverNamesExtraFilesOnlyToWhoMayDeleteThem(mayDelete: Bool) async throws {
    try await damage()
    let receiver = try await site.receiver(mayDelete ? ["--allow", "delete"] : [])
    let outcome = try await site.p2pcp([
      "verify", "--json", "tree", "--to", receiver.address, "--key-file", site.keyFile,
    ])
    .run().expect(3)
    #expect(differences(outcome) == Self.all.map { $0 == "extra tree/extra" && !mayDelete ? "extra ." : $0 })
  }

  @Test(arguments: [
    ("chmod u+s same", "", ["tree/same"]), ("chmod u+s same ../../tree/same", "", []),
    ("touch sub", "", []), ("touch sub", "-a", ["tree/sub"]),
    ("cp -p twin new; mv new twin; touch -r ../../tree .", "-a", ["split"]),
    ("ln -f same alike; touch -r ../../tree .", "-a", ["joined"]),
  ])
  func whatOnlyTheInodeShowsIsCompared(change: String, option: String, expected: [String]) async throws {
    try await site.shell(
      "ln tree/kind tree/twin; cp -p tree/same tree/alike; cp -a tree inbox/; cd inbox/tree; " + change)
    let found = differences(try await site.run("p2pcp verify --json \(option) tree inbox/"))
    let either = ["split": ["tree/kind", "tree/twin"], "joined": ["tree/same", "tree/alike"]]
    #expect(found.count == expected.count)
    #expect(Set(found).isSubset(of: expected.flatMap { either[$0] ?? [$0] }.map { "attributes " + $0 }))
  }

  @Test func aFetchedListOfChecksumsNamesWhatItLacks() async throws {
    try await damage()
    try await site.run("p2pcp verify beta:../tree inbox --checksums sums").expect(3, saying: "rotten has no checksum")
    #expect(try site.files.text("sums").contains("tree/touched") && !site.files.text("sums").contains("rotten"))
  }

  @Test func theContentsOfTwoFoldersAreVerifiedTogether() async throws {
    try site.write("other/more")
    try await site.run("p2pcp tree/. other/. out/ && p2pcp verify tree/. other/. out/").expect(0)
    #expect(differences(try await site.run("touch out/x; p2pcp verify --json tree/. other/. out/")) == ["extra x"])
  }

  @Test func noContentsCrossTheLink() async throws {
    try site.files.write("tree/large", noise(3.mebibytes))
    try site.files.write("inbox/tree/large", [UInt8](repeating: 1, count: 3.mebibytes))
    #expect(
      try await site.run("p2pcp verify --json tree beta:../inbox").expect(3).summary().count("wire_bytes") < 50_000)
  }

  @Test func aCopyThatCannotBeReadIsNotCalledDamaged() async throws {
    let outcome = try await site.line("chmod 0 inbox/tree/same; p2pcp verify tree inbox/").unprivileged.run()
    #expect(try !outcome.expect(3, saying: "the copy cannot be read").output.contains("damaged"))
  }

  @Test func aCopyThatIsNotThereIsNotMade() async throws {
    #expect(try await site.run("p2pcp verify tree none/").expect(3).output.contains("missing tree/same"))
    #expect(!site.files.exists("none"))
  }

  @Test(.needsMounts) func rotUnderTheCacheIsFound() async throws {
    try await site.shell("rm -r inbox; yes 'sound bytes' | head -c 100000 > tree/large")
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "16M")
    try await site.run("p2pcp tree inbox/ && cat inbox/tree/large >/dev/null").expect(0)
    try await mounts.shell(
      "printf X | dd of=image conv=notrunc bs=1 seek=$(grep -abom1 'sound bytes' image | cut -d: -f1) status=none")
    try await site.shell("cmp tree/large inbox/tree/large")
    #expect(differences(try await site.run("p2pcp verify --json tree inbox/").expect(3)) == ["contents tree/large"])
    withExtendedLifetime(mounts) {}
  }

  @Test(arguments: ["tree inbox/", "tree beta:../inbox/", "beta:../tree inbox/", "verify tree inbox/"])
  func checksumsAreAsSha256sumReadsThem(line: String) async throws {
    try await site.shell(": > tree/empty; echo x > 'tree/new\nline\\'; head -c 2M /dev/urandom > tree/large")
    if line.hasPrefix("verify") { try await site.shell("cp -a tree inbox/") }
    try await site.run("p2pcp \(line) --checksums sums").expect(0)
    #expect(try await site.shell("cd inbox; sha256sum --strict -c ../sums | grep -c OK$") == "11\n")
  }

  @Test func onlyARunInWhichAllIsWellReplacesAList() async throws {
    try await site.run("p2pcp tree inbox/ --checksums sums").expect(0)
    let list = try site.files.text("sums")
    try await site.run("echo more >> tree/same; p2pcp verify tree inbox/ --checksums sums").expect(
      3, saying: "as it was")
    try await site.run("mkdir -p card/tree; p2pcp card/tree inbox/ --checksums sums").expect(3, saying: "no file")
    #expect(try site.files.text("sums") == list)
    try await damage()
    try await site.run("rmdir inbox/tree/kind; p2pcp tree inbox/ --checksums sums && cd inbox && sha256sum -c ../sums")
      .expect(0)
  }

  @Test func aSourceIsNotTakenForTheListOfChecksums() async throws {
    try await site.run("p2pcp --checksums tree/same tree/kind inbox/").expect(2, saying: "not a list")
    #expect(try site.files.text("tree/same") == "tree/same")
  }
}
