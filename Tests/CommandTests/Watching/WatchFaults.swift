import TestSupport
import Testing

@Suite(.takesTurns) struct WatchFaults {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("tree/a", "tree/sub/b")
  }

  private func waitForTrouble(_ watcher: Child) async throws {
    try await watcher.waitForEvent("error") { $0.text("message")?.hasPrefix("not in step") == true }
  }

  @Test func itWaitsForAPeerAndRefillsOneThatHasLostAll() async throws {
    var receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    try await receiver.process.killAndWait()
    let watcher = try await site.send(["tree", "--watch"], to: relay.address).start()
    try await waitForTrouble(watcher)
    for _ in 1...2 {
      receiver = try await site.receiver()
      relay.redirect(to: receiver.port)
      try await site.waitFor("inbox/tree/sub/b", holding: "tree/sub/b")
      try await receiver.process.killAndWait()
      try await site.shell("rm -r inbox")
    }
  }

  @Test(arguments: ["", "--no-direct"]) func itLogsInAgain(option: String) async throws {
    try site.files.write("far", "[ -e ../down ] && exit 255; echo $$ > ../far.pid; shift 2; eval \"exec $1\"")
    let line = try site.line("FAR_END='sh ../far' p2pcp --json --watch \(option) tree beta:")
    let watcher = try await Watcher(line, at: site)
    try await watcher.change("printf one > tree/a")
    try await site.shell("touch down; kill -9 $(cat far.pid); printf two > tree/a")
    try await waitForTrouble(watcher.process)
    try await watcher.change("rm down")
    try expectSame(site.files["beta/tree"], as: site.files["tree"])
    #expect(try site.backups(of: "tree/a", in: "beta") == [])
  }

  @Test(.needsMounts) func itOutlivesAFullDisk() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "16M")
    let receiver = try await site.receiver()
    let watcher = try await site.watch(to: receiver.address)
    try await site.shell("head -c 9000000 /dev/urandom > inbox/filler; head -c 8000000 /dev/urandom > tree/large")
    try await waitForTrouble(watcher.process)
    try site.files.write("tree/a", "saved")
    try await site.waitFor("inbox/tree/a", holding: "saved")
    try await watcher.change("rm inbox/filler")
    try site.expectCopy(of: "tree")
  }

  @Test(.needsMounts) func anUnmountedSourceDeletesNothing() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.shell("echo stray > disk/stray")
    try await mounts.makeExt4(size: "16M")
    try await mounts.shell("rmdir disk/lost+found; echo kept > disk/kept")
    let command = mounts.inside(site.p2pcp(["--json", "--watch", "--delete", "disk", site.files["copy"] + "/"]))
    let watcher = try await Watcher(command, at: site, marker: "inbox/marker")
    try await waitUntil("the disk to be free") { (try? await mounts.shell("umount disk")) != nil }
    try await waitForTrouble(watcher.process)
    #expect(watcher.process.errors.contains("unmounted"))
    #expect(try site.paths(in: "copy/disk") == ["kept"])
    try await mounts.shell("mount -o loop image disk")
    try await watcher.catchUp()
    #expect(try site.paths(in: "copy/disk") == ["kept", "marker"])
  }

  @Test(arguments: ["mv tree old", "mv tree old; mkdir tree; touch tree/new", "rm -r tree; mkdir tree; touch tree/new"])
  func aReplacedSourceDeletesNothing(script: String) async throws {
    let watcher = try await site.watchLocally("--delete")
    try await site.shell(script)
    try await waitForTrouble(watcher.process)
    #expect(try site.paths(in: "inbox/tree") == ["a", "sub", "sub/b"])
  }

  @Test(.needsMounts) func nothingIsMovedToWhereADiskWasMounted() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "16M")
    let line = ["--json", "--watch", "--remove-source", site.files["tree"], "disk/spool/"]
    let watcher = try await Watcher(mounts.inside(site.p2pcp(line)), at: site)
    try await waitUntil("the disk to be free") { (try? await mounts.shell("umount disk")) != nil }
    try site.write("tree/scan")
    try await waitForTrouble(watcher.process)
    #expect(site.files.exists("tree/scan") && !site.files.exists("inbox/spool"))
    try await mounts.shell("mkdir other; cp image twin; mount -o loop twin other; mount -o loop image disk")
    try await site.waitFor("inbox/spool/tree/scan", holding: "tree/scan")
  }

  @Test func aNamedFileMayGoAndComeBack() async throws {
    let command = site.p2pcp(["--json", "--watch", "tree/a", "tree/sub/b", "inbox/"])
    let watcher = try await Watcher(command, at: site, marker: "tree/a")
    try await watcher.change("rm tree/sub/b")
    #expect(watcher.process.paths("skipped") == ["b"])
    try await watcher.change("printf back > tree/sub/b")
    #expect(try site.files.text("inbox/b") == "back")
  }

  @Test func theLimitOnDeletionsHoldsInEachRound() async throws {
    try await site.shell("cd tree; touch $(seq 20)")
    let watcher = try await site.watchLocally("--delete", "--max-delete", "5")
    try await site.shell("cd tree; rm $(seq 20)")
    try await waitForTrouble(watcher.process)
    #expect(try site.paths(in: "inbox/tree").count == 23)
  }
}
