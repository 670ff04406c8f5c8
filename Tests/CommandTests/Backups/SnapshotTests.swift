import TestSupport
import Testing

@Suite(.takesTurns) struct SnapshotTests {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("tree/a", "tree/sub/b")
    try site.files.write("tree/large", noise(3.mebibytes))
  }

  private func names(in folder: String = "inbox") async throws -> [String] {
    try await site.run("p2pcp snapshots \(folder)").expect(0).output.split(separator: "\n").map(String.init)
  }

  @Test(arguments: [
    ("tree inbox/", "inbox"), ("tree beta:inbox/", "beta/inbox"), ("beta:../tree inbox/", "inbox"),
    ("tree inbox/ --into laptop", "inbox/laptop"),
  ])
  func eachIsWholeAndSharesWhatHasNotChanged(line: String, folder: String) async throws {
    let first = try await site.run("p2pcp --json -a --snapshot \(line)").expect(0).summary()
    let before = try Tree(site.files["tree"])
    try await site.shell("cd tree; chmod 600 a; echo more >> sub/b; mv large sub/renamed; echo new > c")
    let second = try await site.run("p2pcp --json -a --snapshot \(line)").expect(0).summary()

    let dated = try await names(in: folder)
    #expect(dated == [first, second].map { $0.text("snapshot") ?? "" })
    #expect(try Tree(site.files["\(folder)/\(dated[0])/tree"]).differences(from: before) == [])
    try expectSame(site.files["\(folder)/latest/tree"], as: site.files["tree"])
    try await site.shell("cd \(folder); test \(dated[0])/tree/large -ef latest/tree/sub/renamed")
    #expect(
      try await site.shell("LC_ALL=C ls -A \(folder)")
        == ([".snapshot-sources"] + dated + ["latest", ""]).joined(separator: "\n"))
    try await site.run(
      "ln -s a tree/link; ln tree/c tree/twin; p2pcp -a --snapshot \(line) && p2pcp verify -a --snapshot \(line)"
    ).expect(0)
    let third = try await site.run("p2pcp --json -a --snapshot \(line)").expect(0).summary()
    #expect(["files", "unchanged"].map(third.number) == [0, 6])
  }

  @Test func aChangedLargeFileCrossesAsADelta() async throws {
    let receiver = try await site.receiver()
    try await site.send(["tree", "--snapshot"], to: receiver.address).run().expect(0)
    try await site.shell("echo more >> tree/large")
    let summary = try await site.send(["tree", "--snapshot"], to: receiver.address).run().expect(0).summary()
    #expect(try summary.count("wire_bytes") < 500_000)
    try site.expectCopy(of: "tree", as: "latest/tree")
  }

  @Test func aChangeThatKeepsSizeAndTimeIsNoticed() async throws {
    try await site.run("p2pcp --snapshot tree inbox/").expect(0)
    try await site.shell("cp -p tree/a old; echo other > tree/a; touch -r old tree/a")
    try await site.run("p2pcp --snapshot tree inbox/").expect(0)
    try site.expectCopy(of: "tree", as: "latest/tree")
  }

  @Test func aKilledRunLeavesNoDatedFolderAndIsResumed() async throws {
    try site.write("tree/gone")
    let run = try await site.p2pcp(["--snapshot", "--limit", "500K", "tree", "inbox/"]).start()
    let kept = try await site.waitForKeptBytes(atLeast: 1)
    run.kill()
    _ = try await run.finish()
    #expect(try await names() == [])
    let summary = try await site.run("rm tree/gone; p2pcp --json --snapshot tree inbox/").expect(0).summary()
    #expect(try summary.count("resumed_bytes") >= kept)
    try site.expectCopy(of: "tree", as: "latest/tree")
    #expect(try Tree(site.files["inbox"]).leftovers == [])
  }

  @Test func onlySnapshotsArePrunedAndOnlyAfterAWholeOne() async throws {
    let old = ["2020-01-01T000000Z", "2020-01-01T120000Z", "2020-01-02T000000Z"]
    try site.write("inbox/2019-01-01T000000Z", "inbox/2019-01-01/mine", "inbox/2019-02-31T000000Z/mine")
    for name in old { try site.write("inbox/\(name)/tree/closed/a") }
    try await site.shell("chmod 500 inbox/2020*/tree/closed; mkdir -p card/tree")
    let line = "p2pcp --snapshot --keep ' Daily = 2' "
    #expect(try await site.run(line + "-n tree inbox/").output.contains("deleting \(old[0])\ndeleting \(old[1])\n"))
    try await site.run("printf 'tree\\nmissing' | " + line + "--files-from - inbox/").expect(3, saying: "no snapshot")
    try await site.run(line + "card/tree inbox/").expect(1, saying: "holds no file", "--allow-empty")
    #expect(try await names() == old)

    try await site.run(line + "tree inbox/").expect(0)
    #expect(try await names().dropLast() == [old[2]])
    #expect(try site.paths(in: "inbox").count { $0.hasPrefix("2019") } == 5)
  }

  @Test(arguments: [
    "--keep last=1", "--snapshot --keep last=0", "--snapshot --keep 3", "--snapshot --keep last=1,last=2",
    "--snapshot --keep last=,daily=7", "--snapshot --remove-source", "--snapshot --min-age 60",
  ])
  func aBadLineIsRefused(options: String) async throws {
    try await site.run("p2pcp \(options) tree inbox/").expect(2)
    #expect(!site.files.exists("inbox"))
  }

  @Test func aSenderCanOnlyAddToTheReceiversHistory() async throws {
    let old = "2020-01-01T000000Z"
    try site.write("inbox/\(old)/tree/a")
    let before = try Tree(site.files["inbox/" + old])
    let receiver = try await site.receiver(["--snapshot", "--keep", "last=2", "--allow", "delete"])
    for words in [["--into", old], ["--into", "latest"], ["--snapshot", "--keep", "last=1"], ["--remove-source"]] {
      try await site.send(["tree"] + words, to: receiver.address).run().expect(4)
    }
    for words in [[], ["--delete", "--as", old], ["-a"]] {
      try await site.send(["tree"] + words, to: receiver.address).run().expect(0)
    }
    #expect(try Tree(site.files["inbox/" + old]) == before)
    #expect(try await names().count <= 4)
    try site.expectCopy(of: "tree", as: "latest/tree")
  }

  @Test(arguments: [("", ""), ("", "/."), ("beta:../", "/.")])
  func twoJobsInOneFolderKeepTheirOwn(host: String, contents: String) async throws {
    try site.write("other/tree/a")
    for source in ["tree", "other/tree", "./tree"] {
      try await site.run("p2pcp --snapshot --keep last=1 \(host)\(source)\(contents) inbox/").expect(0)
    }
    let dated = try await names()
    try #require(dated.count == 2)
    try site.expectCopy(of: "other/tree", as: dated[0] + (contents.isEmpty ? "/tree" : ""))
    try site.expectCopy(of: "tree", as: dated[1] + (contents.isEmpty ? "/tree" : ""))
  }

  @Test(arguments: [
    ["tree/a tree/sub", "tree/large tree/sub"], ["--files-from one", "--files-from two"],
    ["$(seq 8) tree/a", "$(seq 8) tree/sub"], ["$(seq 7) tree/a 8", "$(seq 7) 8"],
  ])
  func jobsThatOverlapKeepTheirOwn(jobs: [String]) async throws {
    try await site.shell("echo tree/a > one; echo tree/sub > two; touch $(seq 8)")
    for job in jobs + [jobs[0]] { try await site.run("p2pcp --snapshot --keep last=1 \(job) inbox/").expect(0) }
    try await site.run("p2pcp --snapshot --keep last=1 \(jobs[1]) inbox/").expect(0, saying: "other sources (1)")
    #expect(try await names().count == 2)
  }

  @Test(.needsNamespaces) func clonesOfOneMachineKeepTheirOwn() async throws {
    for host in ["db.one", "db.two", "db.one"] {
      try await site.p2pcp(["--snapshot", "--keep", "last=1", "tree", "inbox/"])
        .under(["unshare", "--uts", "sh", "-c", #"hostname "$0" && exec "$@""#, host]).run().expect(0)
    }
    #expect(try await names().count == 2)
  }

  @Test(arguments: ["tree", "tree/sub/."]) func twoJobsKeepTheirOwnWhenTheListOfSourcesIsLost(job: String) async throws
  {
    try await site.run("p2pcp --snapshot tree/sub old/; p2pcp --snapshot \(job) old/; mkdir inbox; cp -a old/* inbox")
      .expect(0)
    try await site.run("p2pcp --snapshot --keep last=1 \(job) inbox/").expect(0, saying: "other sources (1)")
    let dated = try await names()
    try #require(dated.count == 2)
    try site.expectCopy(of: "tree/sub", as: dated[0] + "/sub")
  }

  @Test func aJobStaysTheSameWhenAllItsNamesChange() async throws {
    for night in 1...2 {
      try await site.shell("rm -rf dumps; mkdir dumps; echo rows > dumps/\(night).sql")
      try await site.run("p2pcp --snapshot --keep last=1 dumps/. inbox/").expect(0)
    }
    #expect(try await names().count == 1)
  }

  @Test(arguments: ["tree/. disk/series/", "tree/. disk/", "tree/. beta:../disk/series/"])
  func aMirrorDeletesNoSnapshots(operands: String) async throws {
    try await site.run("mkdir disk; p2pcp --snapshot tree/. disk/series/").expect(0)
    let before = try site.paths(in: "disk/series")
    try await site.run("p2pcp --delete " + operands).expect(3, saying: "holds snapshots")
    #expect(try Set(site.paths(in: "disk/series")).isSuperset(of: before))
  }

  @Test func aMirrorOfSnapshotsFollowsTheirPruning() async throws {
    for _ in 1...2 {
      try await site.run("p2pcp --snapshot --keep last=1 tree series/ && p2pcp -a --delete series inbox/").expect(0)
    }
    try site.expectCopy(of: "series")
  }

  @Test(arguments: ["inbox/latest", "beta:../inbox/latest"]) func latestStandsForItsSnapshot(source: String)
    async throws
  {
    try await site.run("p2pcp --snapshot tree inbox/").expect(0)
    #expect(try await !site.run("p2pcp \(source) out/").expect(0).errors.contains("as a link"))
    try expectSame(site.files["out/latest/tree"], as: site.files["tree"])
  }

  @Test func nothingIsAddedToASnapshotThatHasBeenRenamed() async throws {
    let receiver = try await site.receiver(["--snapshot"])
    for words in [[], ["--into", "db/daily"], ["--into", "db/daily"]] {
      try await site.send(["tree"] + words, to: receiver.address).run().expect(0)
    }
    try await site.shell("cd inbox; mv $(readlink latest) kept")
    try await site.send(["tree", "--into", "kept/tree"], to: receiver.address).run().expect(4, saying: "renamed")
    try site.expectCopy(of: "tree", as: "kept/tree")
  }

  @Test(.needsMounts, arguments: ["-n", ""]) func noNameOfAnUnchangedCloneCountsAsSent(option: String) async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.make("xfs")
    try await site.run("ln tree/a tree/twin; p2pcp -a --snapshot tree inbox/").expect(0)
    let summary = try await site.run("p2pcp --json -a \(option) --snapshot tree inbox/").expect(0).summary()
    #expect(["files", "unchanged"].map(summary.number) == [0, 4])
    try await site.run("p2pcp verify -a --snapshot tree inbox/").expect(0)
    withExtendedLifetime(mounts) {}
  }

  @Test func anotherSourceOfOneNameSizeAndTimeIsNoticed() async throws {
    try await site.shell("mkdir second; cp -a tree second; echo other > second/tree/a; touch -r tree/a second/tree/a")
    try await site.run("sleep 1; p2pcp --snapshot tree inbox/ && p2pcp --snapshot second/tree inbox/").expect(0)
    try site.expectCopy(of: "second/tree", as: "latest/tree")
  }

  @Test(arguments: [
    ("--delete tree/sub/. inbox/latest/", 4), ("--snapshot tree inbox/latest/new", 4),
    ("tree/a beta:../inbox/latest", 4), ("--remove-source inbox/latest out/", 2),
    ("--remove-source beta:../inbox/latest/tree out/", 2),
    ("--snapshot --keep last=1 --exclude a inbox/latest/tree inbox/", 2),
  ])
  func aSlipHarmsNoSnapshot(line: String, code: Int) async throws {
    try await site.run("p2pcp --snapshot tree inbox/").expect(0)
    let before = try Tree(site.files["inbox"])
    try await site.run("p2pcp " + line).expect(code, saying: "snapshot")
    #expect(try Tree(site.files["inbox"]) == before)
  }

  @Test func theStoredLayoutIsListedAndContinued() async throws {
    try await site.shell("mkdir inbox; cd inbox; sh \(Repository.root)/Fixtures/Snapshots/layout.sh")
    #expect(try await names() == ["2020-01-01T023000Z", "2020-01-02T023000Z"])
    try await site.run("p2pcp --snapshot --keep last=1 tree inbox/").expect(0, saying: "other sources (2)")
    try await site.shell("cd inbox; test ! -e .p2pcp-unfinished; grep -q older 2020-01-01T023000Z/tree/a")
    #expect(try await names().count == 3)
    try site.expectCopy(of: "tree", as: "latest/tree")
  }

  @Test(arguments: ["p2pcp snapshot-sources 2", "p2pcp snapshot-sources 1\\nlast night"])
  func aListOfSourcesThatCannotBeReadCostsNoSnapshot(text: String) async throws {
    try await site.run("p2pcp --snapshot tree inbox/; printf '\(text)' > inbox/.snapshot-sources").expect(0)
    try await site.run("p2pcp --snapshot --keep last=1 tree inbox/").expect(1, saying: ".snapshot-sources")
    #expect(try await names().count == 1)
  }

  @Test func aSenderPrunesOnlyWhereItMayDelete() async throws {
    try await site.transfer(["tree", "--snapshot", "--keep", "last=1"]).expect(4, saying: "--allow delete")
  }

  @Test func aConfinedKeyMakesSnapshotsOfFilesAndPipes() async throws {
    try site.files.makeFolder("beta/vault")
    try site.files.write("forced", "SSH_ORIGINAL_COMMAND=$3 exec \(Program.path) serve-ssh vault --snapshot")
    try await site.run(
      """
      set -e; export REMOTE= FAR_END='sh \(site.files["forced"])'
      p2pcp tree beta:laptop; echo rows | p2pcp send - --as dump --to beta:db/
      p2pcp verify tree beta:laptop/latest; p2pcp beta:laptop/latest/tree restored/
      """
    ).expect(0)
    try expectSame(site.files["beta/vault/laptop/latest/tree"], as: site.files["tree"])
    try expectSame(site.files["restored/tree"], as: site.files["tree"])
    #expect(try site.files.text("beta/vault/db/latest/dump") == "rows\n")
    #expect(try await names(in: "beta:vault/laptop").count == 1)
  }

  @Test(.needsMounts) func aVolumeWithoutLinksOrClonesIsRefusedByName() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    _ = try await mounts.makeExFAT()
    try await site.run("p2pcp --snapshot tree inbox/").expect(1, saying: "neither hard links nor reflinks")
    try await site.run("p2pcp tree inbox/ && p2pcp verify tree inbox/").expect(0)
    withExtendedLifetime(mounts) {}
  }

  @Test(.needsMounts) func aFileAtTheLimitOfLinksIsCopied() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "64M")
    try await site.run("p2pcp --snapshot tree inbox/").expect(0)
    try await mounts.shell(
      "cd disk; mkdir x; python3 -c \"import os\nfor n in range(64999): os.link('latest/tree/a', f'x/{n}')\"")
    #expect(try await site.run("p2pcp --json --snapshot tree inbox/").expect(0).summary().number("unchanged") == 3)
    #expect(try await mounts.output("stat -c %h disk/latest/tree/a; cat disk/latest/tree/a") == "1\ntree/a")
  }
}
