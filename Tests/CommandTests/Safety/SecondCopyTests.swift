import Glibc
import TestSupport
import Testing

/// A source goes only when a second, separate, complete copy exists.
@Suite(.takesTurns) struct SecondCopyTests {
  let site: Site

  init() throws { site = try Site() }

  @Test func aFileUnderANumberedNameIsNoCopyOfItself() async throws {
    try site.write("inbox/notes", "inbox/notes (2)")
    let words = ["inbox/notes (2)", "--as", "notes", "--remove-source"]
    try await site.transfer(words, receiving: ["--on-conflict", "rename"]).expect(3, saying: "source itself")
    #expect(try site.inbox() == ["notes", "notes (2)"])
  }

  @Test(arguments: [[], ["--remove-source"]]) func aLinkThatIsReplacedMeanwhileLeavesTheOthersTheirBytes(
    options: [String]
  )
    async throws
  {
    let (old, new) = (noise(4.mebibytes), noise(4.mebibytes, seed: 2))
    try site.files.write("tree/a", old)
    try site.files.write("new", new)
    try await site.shell("ln tree/a tree/b")
    let receiver = try await site.receiver()
    let (sender, relay) = try await site.startAndStall(["tree", "-a"] + options, to: receiver, after: 1.mebibytes)
    try await site.shell("mv new tree/a")
    relay.resume()
    try await sender.finish().expect(0)
    #expect(site.holds(new, at: "inbox/tree/a") && site.holds(old, at: "inbox/tree/b"))
  }

  @Test func aMovesOwnRemovalsAreNoChange() async throws {
    let bytes = noise(2.mebibytes)
    try site.files.write("tree/0", bytes)
    try await site.shell("cd tree; for name in $(seq 7); do ln 0 $name; done")
    let summary = try await site.transfer(["tree", "--remove-source", "--limit", "4M"]).expect(0).summary()
    #expect(try summary.count("removed") == 8 && site.paths(in: "tree") == [])
    #expect((0..<8).allSatisfy { site.holds(bytes, at: "inbox/tree/\($0)") })
  }

  @Test(.needsMounts, arguments: [("disk", "served"), ("served", "disk")])
  func theOnlyCopyIsNotRemovedThroughAViewOfIt(from: String, to: String) async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.shell(
      "mkdir -p served/spool; cd served; echo one > file; echo two > spool/file; touch spool/empty")
    let daemon = try await mounts.makeSSHFS()
    defer { withExtendedLifetime(mounts) { daemon.kill() } }
    let receiver = try await site.receiver(["--dir", mounts[to]])
    let sources = [mounts[from + "/spool"], mounts[from + "/file"]]
    let outcome = try await site.send(sources + ["--remove-source"], to: receiver.address).run()
    #expect(try outcome.expect(3, saying: "source itself").paths("failed") == ["file", "spool/empty", "spool/file"])
    #expect(try Tree(mounts["served"]).paths == ["file", "spool", "spool/empty", "spool/file"])

    // A real copy on such a volume is still a copy.
    try await mounts.shell("touch -d yesterday served/spool/*; cp -a served/spool served/second")
    try await site.send(
      [mounts[from + "/second"], "--as", "spool", "--remove-source", "--min-age=1h"], to: receiver.address
    ).run()
      .expect(0)
    #expect(try Tree(mounts["served"]).paths == ["file", "second", "spool", "spool/empty", "spool/file"])
  }

  @Test(.needsMounts, arguments: [("disk", "served"), ("served", "disk")])
  func aViewThatRemembersListingsAndHoldsFilesBackIsNoCopy(from: String, to: String) async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.shell("mkdir -p served/spool; echo one > served/spool/file; touch -d yesterday served/spool/file")
    try await mounts.shell("cp -a served/spool served/second")
    let daemon = try await mounts.serve(
      "exec rclone mount --config= --cache-dir=cache --vfs-cache-mode=writes served disk")
    defer { withExtendedLifetime(mounts) { daemon.kill() } }
    let receiver = try await site.receiver(["--dir", mounts[to]])
    try await site.send([mounts[from + "/spool"], "--remove-source"], to: receiver.address).run()
      .expect(3, saying: "source itself")
    try await site.send(
      [mounts[from + "/second"], "--as", "spool", "--remove-source", "--min-age=1h"], to: receiver.address
    ).run()
      .expect(0)
    #expect(try Tree(mounts["served"]).paths == ["second", "spool", "spool/file"])
  }

  @Test func aSourceThatIsStillOpenForWritingStays() async throws {
    try site.write("spool/done")
    let writer = try await Command.shell(
      "exec 3>\(site.files["spool/log"]); echo first >&3; echo ready; exec sleep 600"
    )
    .start()
    try await writer.waitForLine(containing: "ready")
    try await site.transfer(["spool", "--remove-source"]).expect(0, saying: "still writing")
    #expect(try site.paths(in: "spool") == ["log"] && site.files.text("inbox/spool/log") == "first\n")
    try await writer.killAndWait()
    try await site.transfer(["spool", "--remove-source"]).expect(0)
    #expect(try site.paths(in: "spool") == [])
  }

  @Test(.needsRoot) func somebodyElsesSourceGoesOnlyWithAMinimumAge() async throws {
    try site.write("spool/new", "spool/old")
    try await site.shell("chown 4242 spool/*; chmod 644 spool/*; touch -d yesterday spool/old")
    let receiver = try await site.receiver()
    try await site.send(["spool", "--remove-source"], to: receiver.address).unprivileged.run()
      .expect(3, saying: "Linux cannot tell")
    #expect(try site.paths(in: "spool") == ["new", "old"] && site.paths(in: "inbox/spool") == ["new", "old"])
    try await site.send(["spool", "--remove-source", "--min-age=0"], to: receiver.address).unprivileged.run().expect(0)
    #expect(try site.paths(in: "spool") == [])
  }

  @Test(.needsRoot) func somebodyElsesSourceStaysIfItIsWrittenToAgain() async throws {
    try site.write("spool/log")
    try await site.shell("chown 4242 spool/log; chmod 644 spool/log")
    let receiver = try await site.receiver()
    let sender = try await site.send(["spool", "--remove-source", "--min-age=0"], to: receiver.address).unprivileged
      .start()
    try await waitUntil("the copy") { site.files.exists("inbox/spool/log") }
    try await site.shell("echo more >> spool/log")
    try await sender.finish().expect(0, saying: "has changed")
    #expect(try site.files.text("spool/log") == "spool/logmore\n")
  }

  @Test(.needsMounts) func aSourceThatIsOpenForWritingThroughFUSEStays() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.shell("mkdir served; echo first > served/log; touch -d @5 served/log")
    let daemon = try await mounts.makeSSHFS()
    let writer = try await mounts.serve("exec 3>>disk/log; touch served/ready; exec sleep 600")
    defer { withExtendedLifetime(mounts) { (_, _) = (writer.kill(), daemon.kill()) } }
    try await waitUntil("the writer") { try Tree(mounts["served"]).paths.contains("ready") }
    let receiver = try await site.receiver(["--dir", "elsewhere"])
    try await site.send([mounts["disk/log"], "--remove-source"], to: receiver.address).run()
      .expect(0, saying: "still writing")
    #expect(try Tree(mounts["served"]).paths == ["log", "ready"])
  }

  @Test(.needsMounts, arguments: [false, true])
  func aNewSourceOnFUSEGoesOnlyIfNobodyCanWriteBehindTheMount(isOnDisk: Bool) async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.shell("mkdir served")
    let daemon = try await isOnDisk ? mounts.makeExFAT() : mounts.makeSSHFS()
    defer { withExtendedLifetime(mounts) { daemon.kill() } }
    try await mounts.shell("echo first > disk/log")
    let receiver = try await site.receiver(["--dir", "elsewhere"])
    try await site.send([mounts["disk/log"], "--remove-source"], to: receiver.address).run().expect(isOnDisk ? 0 : 3)
    #expect(try site.files.text("elsewhere/log") == "first\n")
    #expect(try await mounts.output("ls disk") == (isOnDisk ? "" : "log\n"))
  }

  @Test(.needsRoot) func aSourceStaysIfAnAttributeIsNotKept() async throws {
    try site.write("spool/plain", "spool/marked")
    try await site.shell("setfattr -n trusted.origin -v scanner spool/marked")
    for _ in 1...2 {
      let outcome = try await site.transfer(["spool", "-a", "--remove-source"]).expect(3, saying: "attributes")
      #expect(try outcome.paths("failed") == ["spool/marked"] && site.paths(in: "spool") == ["marked"])
    }
  }

  @Test func aMissingSourceCountsAsMovedOnlyIfTheReceiverHasIt() async throws {
    try site.write("good", "inbox/earlier")
    let outcome = try await site.transfer(["good", "earlier", "typo", "--remove-source"]).expect(3)
    #expect(
      outcome.paths("failed") == ["typo"] && outcome.paths("skipped") == ["earlier"] && !site.files.exists("good"))
  }

  @Test func aDryRunListsTheRemovals() async throws {
    try site.write("spool/a")
    let outcome = try await site.run("p2pcp -n --remove-source spool beta:dst/").expect(0, saying: "1 to remove")
    #expect(outcome.output == "spool/a\nremoving spool/a\n" && site.files.exists("spool/a"))
  }

  @Test func theCountsOfAMoveOutlastARestartOfTheReceiver() async throws {
    for number in 100..<160 { try site.files.write("spool/\(number)", noise(100.kibibytes, seed: UInt64(number))) }
    let first = try await site.receiver()
    let (sender, relay) = try await site.startAndStall(
      ["spool", "--remove-source", "--streams", "1"], to: first, after: 3.mebibytes)
    try await waitUntil("the first sources to go") { !site.files.exists("spool/105") }
    try await first.process.killAndWait()
    let second = try await site.receiver()
    relay.redirect(to: second.port)
    relay.reset()
    relay.resume()
    let summary = try await sender.finish().expect(0).summary()
    #expect(try summary.count("files") + summary.count("unchanged") == 60 && summary.count("removed") == 60)
  }

  @Test(.needsMounts) func aFrozenDiskEndsAMove() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "32M")
    try await mounts.shell("echo text > disk/file; fsfreeze --freeze disk")
    let receiver = try await site.receiver(["--dir", "other"])
    let sender = try await site.send([mounts["disk/file"], "--remove-source", "--timeout", "2"], to: receiver.address)
      .start()
    let summary = await Result { try await sender.waitForEvent("summary") }
    try await mounts.shell("fsfreeze --unfreeze disk")
    #expect(try summary.get().count("exit_code") == 5)
  }
}
