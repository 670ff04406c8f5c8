import Glibc
import P2PSystem
import TestSupport
import Testing

@Suite(.takesTurns) struct WatchTests {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("tree/a", "tree/sub/b")
  }

  @Test(arguments: [SIGINT, SIGTERM]) func eachKindOfChangeArrivesAndASignalEndsItWell(signal: Int32) async throws {
    let receiver = try await site.receiver(["--allow=delete"])
    let watcher = try await site.watch("--delete", to: receiver.address)
    try await watcher.change("cd tree; echo new > a; mkdir -p x/y/z; echo deep > x/y/z/c; rm sub/b; ln -s a link")
    try site.expectCopy(of: "tree")
    try await watcher.change("cd tree; chmod 600 a; mv x sub/moved; echo more >> sub/moved/y/z/c; rm link; mkdir link")
    try site.expectCopy(of: "tree")
    try await watcher.stop(with: signal).expect(0)
  }

  @Test func nothingIsDeletedUnlessItIsAskedFor() async throws {
    try await site.watchLocally().change("cd tree; mv a c; rm -r sub")
    #expect(try site.paths(in: "inbox/tree") == ["a", "c", "marker", "sub", "sub/b"])
  }

  @Test func onlyWhatOthersHaveWrittenIsBackedUp() async throws {
    try site.files.write("inbox/tree/a", "theirs")
    let receiver = try await site.receiver()
    let watcher = try await site.watch(to: receiver.address)
    for number in 1...3 { try await watcher.change("printf \(number) > tree/a") }
    #expect(try site.backupTexts(of: "tree/a") == ["theirs"])
    try await watcher.change("printf edited > inbox/tree/a; printf 4 > tree/a")
    #expect(try site.backupTexts(of: "tree/a") == ["theirs", "edited"])
  }

  @Test func aSaveIsSentWhole() async throws {
    let watcher = try await site.watchLocally("--delete")
    try await watcher.change(
      """
      cd tree
      { sleep 0.3; printf half; sleep 0.3; printf ' and half'; } > a
      mv sub/b sub/b~; sleep 0.3; printf saved > sub/b; rm sub/b~
      """)
    try site.expectCopy(of: "tree")
    let entries = watcher.process.events("entry")
    #expect(entries.filter { $0.text("path") == "tree/a" }.map { $0.number("size") } == [6, 13])
    #expect(!watcher.process.paths("deleted").contains("tree/sub/b"))
  }

  @Test func aFileThatNeverRestsIsStillSent() async throws {
    let watcher = try await site.watchLocally()
    let writer = try await Command.shell("while :; do echo line; sleep 0.05; done > \(site.files["tree/log"])").start()
    try await waitUntil("two versions") { watcher.process.paths("transferred").count { $0 == "tree/log" } > 1 }
    #expect(try site.files.text("inbox/tree/log").hasPrefix("line\nline\n") && writer.isRunning)
  }

  @Test(arguments: [[], ["--delete"]]) func aRenameMovesNoData(options: [String]) async throws {
    try await site.shell("head -c 3000000 /dev/urandom > tree/sub/large; head -c 300000 /dev/urandom > tree/small")
    let receiver = try await site.receiver(["--allow=delete"])
    let relay = try Relay(to: receiver.port)
    let watcher = try await Watcher(site.send(["tree", "--watch"] + options, to: relay.address), at: site)
    let before = relay.bytes
    try await watcher.change("cd tree; mkdir far; mv sub far/other; mv small far/tiny")
    try site.expectCopy(of: "tree/far")
    #expect(relay.bytes - before < 100_000)
  }

  @Test func aSaveOvertakesALargeFile() async throws {
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    let watcher = try await site.watch("--streams", "2", to: relay.address)
    relay.throttle(bytesPerSecond: 3_000_000)
    try await site.shell("head -c 120000000 /dev/urandom > large; mv large tree")
    try await waitUntil("the large file to start") { relay.bytes > 1_000_000 }
    try site.files.write("tree/a", "saved")
    try await site.waitFor("inbox/tree/a", holding: "saved")
    #expect(!site.files.exists("inbox/tree/large"))
    try await watcher.stop(with: SIGINT).expect(130, saying: "have not arrived")
  }

  @Test func whatOvertakesWaitsForANewFoldersIgnoreFileToo() async throws {
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    let watcher = try await site.watch("--gitignore", "--streams", "2", to: relay.address)
    relay.throttle(bytesPerSecond: 1_000_000)
    try await site.shell("head -c 120000000 /dev/urandom > large; mv large tree")
    try await waitUntil("the large file to start") { relay.bytes > 500_000 }
    try await site.shell(
      """
      mkdir tree/new; cd tree/new
      for n in $(seq 25); do echo $n > private; sleep 0.1; done; echo private > .gitignore; echo -n saved > ../a
      """)
    try await site.waitFor("inbox/tree/a", holding: "saved")
    #expect(!site.files.exists("inbox/tree/new/private"))
    try await watcher.stop().expect(143)
  }

  @Test func aChangedIgnoreFileTakesEffectAndExcludedFoldersTakeNoWatches() async throws {
    try site.write("tree/build/deep/x", "tree/cache/deep/y", "tree/sub/secret")
    try site.files.write("tree/.gitignore", "build/\nsecret\n")
    let watcher = try await site.watchLocally("--gitignore", "--exclude", "cache", "--delete")
    #expect(try await watcher.watchCount == 2)
    try await watcher.change("cd tree; echo sub/ > .gitignore; echo later > sub/later")
    let expected = [".gitignore", "a", "build", "build/deep", "build/deep/x", "marker", "sub", "sub/b"]
    #expect(try site.paths(in: "inbox/tree") == expected)
    #expect(try await watcher.watchCount == 3)
  }

  @Test(
    arguments: [
      "mv .gitignore old; echo more >> sub/secret; sleep 0.1; mv old .gitignore",
      "{ echo more >> sub/secret; sleep 1.3; echo secret; } > .gitignore",
      "mkdir sub/new; touch sub/new/private; sleep 0.1; echo private > sub/new/.gitignore",
    ], [("tree", ""), ("tree", "git init -q"), ("tree/sub", "git init -q")])
  func ignoreRulesAreNotTrustedWhileTheyChange(script: String, place: (source: String, start: String)) async throws {
    try await site.shell("cd tree; echo secret > .gitignore; touch sub/secret; " + place.start)
    let command = site.p2pcp(["--json", "--watch", "--gitignore", place.source, "inbox/"])
    try await Watcher(command, at: site, marker: "tree/sub/marker").change("cd tree; " + script)
    #expect(try site.inbox().filter { $0.hasSuffix("secret") || $0.hasSuffix("private") } == [])
  }

  @Test func aSlowCopyMayBringItsIgnoreFileLast() async throws {
    try await site.watchLocally("--gitignore").change(
      """
      mkdir -p tree/new/deep; cd tree/new; touch private
      for n in $(seq 25); do echo $n >> deep/large; sleep 0.1; done; echo private > .gitignore
      """)
    #expect(try site.paths(in: "inbox/tree/new") == [".gitignore", "deep", "deep/large"])
  }

  @Test func theSizeLimitIsForEachRound() async throws {
    let receiver = try await site.receiver(["--max-size", "100K"])
    let watcher = try await site.watch(to: receiver.address)
    for number in 1...3 { try await watcher.change("head -c 60000 /dev/urandom > tree/\(number)") }
    try site.expectCopy(of: "tree")
    try await site.shell("head -c 200000 /dev/urandom > tree/large")
    try await receiver.process.waitForEvent("error") { $0.description.contains("limit") }
  }

  @Test func aSingleFileIsFollowedThroughRenames() async throws {
    let watcher = try await Watcher(site.p2pcp(["--json", "--watch", "tree/a", "copy"]), at: site, marker: "tree/a")
    for word in ["one", "two"] {
      try await site.shell("printf \(word) > tree/new; mv tree/new tree/a")
      try await site.waitFor("copy", holding: word)
    }
    try await watcher.catchUp()
    try expectSame(site.files["copy"], as: site.files["tree/a"])
  }

  @Test func anAbsentPeerHoldsUpNoOther() async throws {
    let (one, other) = (try await site.receiver(), try await site.receiver(["--dir", "second"]))
    let watcher = try await site.watch("--to", other.address, to: one.address)
    try await site.waitFor("second/tree/a", holding: "tree/a")
    try await other.process.killAndWait()
    try site.files.write("tree/a", "saved")
    try await site.waitFor("inbox/tree/a", holding: "saved")
    #expect(try await watcher.stop().status != 0)
  }

  @Test func theReceiversCommandRunsOnceForTheRoundsThatHaveWaited() async throws {
    let hook = "tr -dc '\\0' | wc -c >> runs; until [ -e go ]; do sleep 0.02; done"
    let receiver = try await site.receiver(["--on-receive", hook])
    let watcher = try await site.watch(to: receiver.address)
    try await site.waitFor("runs", holding: "2\n")
    for number in 1...3 {
      try site.write("tree/\(number)")
      try await waitUntil("a round") { receiver.process.paths("transferred").contains("tree/\(number)") }
    }
    try site.write("go")
    try await site.waitFor("runs", holding: "2\n3\n")
    try await watcher.stop().expect(0)
  }

  @Test func aTerminalSaysWhetherAllIsInStep() async throws {
    let screen = try await site.p2pcp(["--watch", "tree", "inbox/"]).onTerminal().start()
    try await screen.waitForScreen(/in step/)
    try site.files.write("tree/sub/b", "saved")
    try await screen.waitForScreen(#/\d\d:\d\d:\d\d .*1 file.* tree/sub/b[^$]*in step/#)
  }

  @Test(arguments: [
    ("-n tree inbox/", "--dry-run"), ("--snapshot tree inbox/", "--snapshot"), ("missing inbox/", "missing"),
    ("tree no/such/", "no folder"),
    ("tree tree/sub/", "inside"), ("send - --as x --to 127.0.0.1:1", "files and folders"),
  ])
  func whatCannotBeFollowedIsRefused(line: String, saying: String) async throws {
    let outcome = try await site.p2pcp((line + " --watch").split(separator: " ").map(String.init)).run()
    #expect(outcome.status != 0 && outcome.errors.contains(saying), "\(outcome)")
  }

  @Test(arguments: [([], "delete"), (["--snapshot"], "snapshot")])
  func aRefusalEndsIt(options: [String], saying: String) async throws {
    try await site.transfer(["tree", "--watch", "--delete"], receiving: options).expect(4, saying: saying)
  }
}
