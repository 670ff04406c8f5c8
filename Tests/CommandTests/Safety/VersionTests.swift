import TestSupport
import Testing

/// Exit 0 means that a version which really existed is there, and a rerun always finishes.
@Suite(.takesTurns) struct VersionTests {
  let site: Site

  init() throws { site = try Site() }

  private func opens(of name: String, by send: Command) async throws -> Int {
    try await send.under(["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", "calls"]).run().expect(0)
    return try site.files.text("calls").split(separator: "\n").count { $0.contains("\"\(name)\"") }
  }

  @Test(.bothWays) func aNewReleaseWithTheOldSizeAndTimeArrives() async throws {
    for version in ["1.2.3", "1.2.4"] {
      try await site.shell(
        "rm -rf package; mkdir package; echo \(version) > package/version; touch -d @499162500 package/*")
      try await site.transfer(["package"]).expect(0)
      #expect(try site.files.text("inbox/package/version") == version + "\n")
    }
  }

  private func unpack(_ version: String, into folder: String, at time: Int = 1_700_000_000) async throws {
    try await site.shell("mkdir -p \(folder); cd \(folder); echo \(version) > version; touch -d @\(time) version")
  }

  @Test(.bothWays) func anOlderReleaseThatTakesTheSourcesPlaceArrives() async throws {
    for version in ["1.2.3", "1.2.4"] { try await unpack(version, into: version) }
    try await site.shell("sleep 0.5")
    for version in ["1.2.3", "1.2.4", "1.2.3"] {
      try await site.shell("mv \(version) package")
      try await site.transfer(["package"]).expect(0)
      #expect(try site.files.text("inbox/package/version") == version + "\n")
      try await site.shell("mv package \(version)")
    }
  }

  @Test(.bothWays) func anOlderReleaseThatIsMovedIntoTheSourceArrives() async throws {
    for version in ["1.2.3", "1.2.4"] { try await unpack(version, into: version + "/lib") }
    try await site.shell("mkdir site; sleep 0.5")
    for version in ["1.2.3", "1.2.4", "1.2.3"] {
      try await site.shell("mv \(version) site/package")
      try await site.transfer(["site"]).expect(0)
      #expect(try site.files.text("inbox/site/package/lib/version") == version + "\n")
      try await site.shell("mv site/package \(version)")
    }
  }

  @Test(
    .bothWays,
    arguments: [
      "cp -a other/. inbox/site/package",
      "rm -r inbox; mkdir -p inbox/site; cp -a other inbox/site/package",
      "rm -r site/package; mv other site/package; sleep 0.1; touch site/package/notes; sleep 0.1; chmod o= site",
      "mv other/version site/package",
    ])
  func aPackersTimeHidesNoOtherVersion(after change: String) async throws {
    try await unpack("1.2.3", into: "other", at: 499_162_500)
    try await unpack("1.2.4", into: "site/package", at: 499_162_500)
    try await site.shell("sleep 0.5")
    try await site.transfer(["site"]).expect(0)
    try await site.shell(change)
    try await site.transfer(["site"]).expect(0)
    #expect(try site.files.text("inbox/site/package/version") == site.files.text("site/package/version"))
  }

  @Test(arguments: [["--files-from", "list"], ["-L", "site"]])
  func aPackersTimeHidesNoVersionBehindALink(words: [String]) async throws {
    for version in ["1.2.3", "1.2.4"] { try await unpack(version, into: version, at: 499_162_500) }
    try await site.shell("mkdir site; echo site/package/version > list; sleep 0.5")
    for version in ["1.2.4", "1.2.3"] {
      try await site.shell("ln -sfn ../\(version) site/package")
      try await site.transfer(words).expect(0)
      #expect(try site.files.text("inbox/site/package/version") == version + "\n")
    }
  }

  @Test func aFileWithAPackersTimeIsReadOnlyOnce() async throws {
    for folder in ["package", "inbox/package", "new"] { try await unpack("1.2.3", into: folder, at: 499_162_500) }
    let receiver = try await site.receiver()
    for source in ["package", "new"] {
      let send = site.send([source], to: receiver.address)
      #expect(try await opens(of: "version", by: send) > 0)
      #expect(try await opens(of: "version", by: send) == 0)
    }
  }

  @Test func aCopyWithRealTimesThatAnotherToolHasMadeIsNotRead() async throws {
    try await site.shell("mkdir package inbox; echo 1 > package/version; touch -d @1700000000 package/*")
    let receiver = try await site.receiver()
    // The copy must be younger than its source by more than an offer takes to arrive.
    try await waitUntil("a new copy that is not read") {
      try await site.shell("rm -rf inbox/package; sleep 1; cp -a package inbox")
      return try await opens(of: "version", by: site.send(["package"], to: receiver.address)) == 0
    }
  }

  @Test func aListVouchesOnlyForItsOwnPaths() async throws {
    for folder in ["package", "other"] { try await unpack("1.2.3", into: folder) }
    try await site.shell("echo other > first; echo package > second")
    try await site.transfer(["--files-from", "second"]).expect(0)
    try await unpack("1.2.4", into: "package")
    try await site.shell("sleep 0.5; chmod -R u+w inbox")
    for list in ["first", "second"] { try await site.transfer(["--files-from", list]).expect(0) }
    #expect(try site.files.text("inbox/package/version") == "1.2.4\n")
  }

  @Test(.bothWays, arguments: [[], ["--exclude=*.tmp"]]) func aChangeOfTheCopysModeHidesNoNewVersion(options: [String])
    async throws
  {
    try await unpack("1.2.3", into: "package")
    try await site.transfer(["package"]).expect(0)
    try await unpack("1.2.4", into: "package")
    try await site.shell("touch -d @1700000000 package/other; sleep 0.5; chmod -R u+w inbox")
    try await site.transfer(["package", "--exclude", "version"]).expect(0)
    try await site.transfer(["package"] + options).expect(0)
    #expect(try site.files.text("inbox/package/version") == "1.2.4\n")
  }

  @Test func anotherSourceIsComparedOnlyOnce() async throws {
    for folder in ["first", "second"] { try await unpack("1.2.3", into: folder) }
    let receiver = try await site.receiver()
    try await site.send(["first", "--as", "package"], to: receiver.address).run().expect(0)
    let send = site.send(["second", "--as", "package"], to: receiver.address)
    #expect(try await opens(of: "version", by: send) > 0)
    try await waitUntil("a run that reads nothing") { try await opens(of: "version", by: send) == 0 }
  }

  @Test func twoSourcesThatFillOneFolderAreNotReadInEveryRun() async throws {
    try await unpack("1.2.3", into: "first")
    try await site.shell("mkdir second; echo text > second/other; touch -d @1700000000 second/other")
    let receiver = try await site.receiver()
    try await waitUntil("a run that reads nothing") {
      try await site.send(["second", "--as", "package"], to: receiver.address).run().expect(0)
      return try await opens(of: "version", by: site.send(["first", "--as", "package"], to: receiver.address)) == 0
    }
  }

  @Test func aTouchedFileIsComparedOnlyOnce() async throws {
    try site.write("package/version")
    let receiver = try await site.receiver()
    let send = site.send(["package"], to: receiver.address)
    try await send.run().expect(0)
    try await site.shell("chmod u+w package/version")
    #expect(try await opens(of: "version", by: send) > 0)
    // A slow offer makes the source seem a little newer than it is.
    try await waitUntil("a run that reads nothing") { try await opens(of: "version", by: send) == 0 }
  }

  @Test(arguments: [[], ["--stdout"]]) func aFileThatGrowsAndIsEditedAheadArrivesAsARealVersion(options: [String])
    async throws
  {
    try site.files.write("data", noise(24.mebibytes))
    let receiver = try await site.receiver(options)
    let (sender, relay) = try await site.startAndStall(["data", "--streams", "1"], to: receiver, after: 1.mebibytes)
    try await site.shell("printf edit | dd of=data bs=1M seek=23 conv=notrunc; echo more >> data")
    relay.resume()
    try await sender.finish().expect(0)
    let copy = options.isEmpty ? try site.files.read("inbox/data") : try await receiver.process.finish().outputBytes
    #expect(site.holds(copy, at: "data"))
  }

  @Test func aURLLeavesANewerFileAlone() async throws {
    let server = try await WebServer()
    try await Command(["touch", "-d", "@1000000000", server.files.write("report", "old")]).check()
    try site.write("inbox/report")
    try await site.transfer([server.url("report?validator=date"), "-u"]).expect(0, saying: "newer")
    #expect(try site.files.text("inbox/report") == "inbox/report")
  }

  @Test func aHomeFolderIsRestoredButForTheToolsOwnFolder() async throws {
    try site.write("saved/.config/git/config", "saved/.config/p2pcp/peers", "saved/Downloads/.p2pcp/x.part")
    for _ in 1...2 {
      let outcome = try await site.run("p2pcp -a --json saved/. beta:.").expect(0)
      #expect(outcome.paths("skipped") == [".config/p2pcp", "Downloads/.p2pcp"])
    }
    #expect(try site.paths(in: "beta") == [".config", ".config/git", ".config/git/config", "Downloads"])
    try await site.run("rm -r beta/.config; mkdir evil; ln -s ../saved/.config evil/.config; p2pcp evil/. beta:.")
      .expect(3)
    #expect(!site.files.exists("beta/.config"))
  }

  @Test(.needsRoot, arguments: ["111", "000"]) func theReceiverIsNotLockedOutByAModeThatItHasSet(mode: String)
    async throws
  {
    try site.write("tree/closed/inner/stale", "tree/closed/file", "tree/dropped/file")
    let receiver = try await Receiver(site.recv(["--allow=delete"]).unprivileged)
    for change in ["chmod \(mode) closed/file closed dropped", "rm -r dropped closed/inner/*; chmod 644 closed/file"] {
      try await site.shell("cd tree; " + change)
      try await site.send(["tree", "--delete"], to: receiver.address).run().expect(0)
      try site.expectCopy(of: "tree")
    }
  }

  @Test func whatTheReceiverHasMadeItselfBlocksNoDeletion() async throws {
    try site.write("tree/x/inner", "inbox/tree/x")
    try site.write("inbox/tree/dropped/.p2pcp/\(String(repeating: "ab", count: 16)).part")
    try await site.mirror("tree", "--exclude", "*~").expect(0)
    #expect(try site.inbox() == ["tree", "tree/x", "tree/x/inner"])
  }

  @Test(.bothWays) func aSnapshotOfTheCopyHidesNoNewVersion() async throws {
    try await site.shell("mkdir tree; echo 1.2.3 > tree/version; touch -d @499162500 tree/version")
    try await site.transfer(["tree"]).expect(0)
    try await site.shell(
      "echo 1.2.4 > tree/version; touch -d @499162500 tree/version; sleep 0.5; cp -al inbox snapshot")
    try await site.transfer(["tree"]).expect(0)
    #expect(try ["inbox", "snapshot"].map { try site.files.text($0 + "/tree/version") } == ["1.2.4\n", "1.2.3\n"])
  }

  @Test func renamingKeepsBothFilesOfOneSizeAndTime() async throws {
    try site.write("a/photo", "b/photo")
    try await site.shell("touch -r a/photo b/photo; sleep 0.5")
    for source in ["a/photo", "b/photo", "b/photo"] {
      try await site.transfer([source], receiving: ["--on-conflict", "rename"]).expect(0)
    }
    #expect(try site.inbox().map { try site.files.text("inbox/" + $0) } == ["a/photo", "b/photo"])
  }

  @Test(.needsMounts) func linksArriveOnSSHFSAndNothingIsDoneThroughThem() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.shell("mkdir served")
    let daemon = try await mounts.makeSSHFS()
    defer { withExtendedLifetime(mounts) { daemon.kill() } }
    try site.write("tree/file", "outside")
    try await site.shell(
      "ln -s file tree/relative; ln -s \(site.files["outside"]) tree/absolute; touch -hd @5 tree/absolute")
    let before = try Tree(site.files["outside"])
    for _ in 1...2 { try await site.transfer(["tree"]).expect(0) }
    #expect(
      try Tree(site.files["outside"]) == before
        && Tree(mounts["served/tree"]).paths == ["absolute", "file", "relative"])
  }

  @Test(arguments: [true, false]) func aSenderWaitsForAnotherThatIsWritingTheSameFile(atOneReceiver: Bool) async throws
  {
    try site.files.write("data", noise(6.mebibytes))
    let first = try await site.receiver()
    let second = atOneReceiver ? first : try await site.receiver()
    let (slow, relay) = try await site.startSlowly(["data"], to: first)
    let waiting = try await site.send(["data"], to: second.address).start()
    // At that pace, this takes longer than a receiver waits for a writer that stands still.
    try await eventually("most of the file", within: patience * 2) {
      relay.bytes(.toReceiver) > 3600.kibibytes ? () : nil
    }
    relay.unthrottle()
    for sender in [slow, waiting] { try await sender.finish().expect(0) }
    try site.expectCopy(of: "data")
  }
}
