import TestSupport
import Testing

/// What is hidden, unmounted or spelled differently has not been deleted.
@Suite(.takesTurns) struct AbsenceTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(.bothWays) func aSourceWithoutFilesDeletesNothingWhateverTheLimit() async throws {
    try site.write("inbox/disk/photos/one", "inbox/disk/two", "other/new", "inbox/other/stale")
    try await site.shell("mkdir -p disk/photos disk/lost+found")
    let outcome = try await site.mirror("disk", "other", "--max-delete", "1000").expect(3, saying: "--allow-empty")
    #expect(outcome.paths("deleted") == ["other/stale"] && outcome.paths("failed") == ["disk"])
    #expect(
      try await site.mirror("disk", "--allow-empty").expect(0).paths("deleted") == ["disk/photos/one", "disk/two"])
  }

  @Test(.bothWays) func anEmptyFolderBelowTheSourceKeepsALargeCopy() async throws {
    try site.write("tree/file", "inbox/tree/small/one")
    try await site.shell(
      """
      mkdir -p tree/small tree/disk/a inbox/tree/disk/a inbox/tree/disk/b
      cd inbox/tree/disk; touch $(seq -f a/%g 49) $(seq -f b/%g 49)
      """)
    let outcome = try await site.mirror("tree").expect(3, saying: "99 entries")
    #expect(outcome.paths("deleted") == ["tree/small/one"] && outcome.paths("failed") == ["tree/disk"])
    try await site.shell("rm inbox/tree/disk/a/1")
    #expect(try await site.mirror("tree").expect(0).summary().count("deleted") == 98)
  }

  @Test(arguments: ["app", "app/conf"]) func whatAShareHidesIsKeptAtTheReader(path: String) async throws {
    let copy = "inbox/" + path.split(separator: "/").last!
    try site.write("app/conf/code", "app/conf/.env")
    let conf = path == "app" ? copy + "/conf" : copy
    try site.write(conf + "/.env", conf + "/keys/mine", conf + "/stale")
    let sharer = try await site.sharer("app", "--exclude", ".env", "--exclude", "/conf/keys")
    try await site.get([path, "--delete"], from: sharer.address).run().expect(0)
    #expect(
      try site.paths(in: conf) == [".env", "code", "keys", "keys/mine"]
        && site.files.text(conf + "/.env") == conf + "/.env")
  }

  @Test func aSharedFolderThatIsMadeAnewIsServedButNoLinkInItsPlace() async throws {
    try site.write("dist/old", "private/secret")
    let sharer = try await site.sharer("dist")
    try await site.shell("rm -r dist; mkdir dist; touch dist/new")
    try await site.get(["dist"], from: sharer.address).run().expect(0)
    try await site.shell("rm -r dist; ln -s private dist")
    try await site.get(["dist/secret"], from: sharer.address).run().expect(1)
    #expect(try site.inbox() == ["dist", "dist/new"])
  }

  @Test func theDotNamesOfASharedHomeAreHiddenUnlessSharedByName() async throws {
    try site.write("home/.ssh/id", "home/.vimrc", "home/work/.keep", "inbox/home/.profile")
    let sharer = try await Receiver(site.share(["home", "home/.vimrc"]).setting("HOME", to: site.files["home"]))
    try await site.get(["home/.ssh/id"], from: sharer.address).run().expect(1)
    try await site.get(["--delete"], from: sharer.address).run().expect(0)
    #expect(try site.inbox() == [".vimrc", "home", "home/.profile", "home/work", "home/work/.keep"])
  }

  @Test(.needsMounts) func aHiddenNameIsNotServedInAnotherCase() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    let daemon = try await mounts.makeExFAT()
    defer { withExtendedLifetime(mounts) { daemon.kill() } }
    try await mounts.shell("mkdir disk/private; touch disk/private/secret disk/public")
    let share = mounts.inside(site.share(["disk", "--exclude", "private"]))
    let sharer = try await Receiver(share)
    try await site.get(["disk/PRIVATE", "--dir", "back"], from: sharer.address).run().expect(
      1, saying: "nothing is shared")
    try await site.get(["disk/public", "--dir", "back"], from: sharer.address).run().expect(0)
    #expect(try site.paths(in: "back") == ["public"])
  }

  @Test(.needsMounts) func aMirrorOntoExFATFollowsAChangeOfCase() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    let daemon = try await mounts.makeExFAT()
    defer { withExtendedLifetime(mounts) { daemon.kill() } }
    try site.write("tree/photos/one.jpg", "tree/notes", "tree/stale")
    try await site.mirror("tree").expect(0)
    try await site.shell("cd tree; mv photos Photos; mv notes NOTES; echo new > NOTES; rm stale; touch Photos/two.jpg")
    for _ in 1...2 { try await site.mirror("tree").expect(0) }
    #expect(try site.paths(in: "inbox/tree") == ["NOTES", "Photos", "Photos/one.jpg", "Photos/two.jpg"])
    try site.write("tree/notes")
    #expect(try await site.mirror("tree").expect(3).paths("failed") == ["tree/notes"])
    #expect(try site.files.text("inbox/tree/NOTES") == "new\n")
  }

  @Test(.bothWays) func aNamedFolderThatIsRenamedMeanwhileIsNoSuccess() async throws {
    try await site.shell("rm -rf inbox tree gone")
    for number in 10..<40 { try site.files.write("tree/\(number)/file", noise(300.kibibytes, seed: UInt64(number))) }
    let receiver = try await site.receiver()
    let (sender, relay) = try await site.startAndStall(["tree", "--streams", "1"], to: receiver, after: 500.kibibytes)
    try await site.shell("mv tree gone")
    relay.resume()
    let outcome = try await sender.finish()
    // What the sender holds open can still be read.
    if outcome.status == 0 {
      try site.expectCopy(of: "gone", as: "tree")
    } else {
      try outcome.expect(3, saying: "moved")
    }
  }

  @Test(arguments: [["--as", "copy"], ["-u"]]) func aFetchedFileThatVanishesIsNoSuccess(options: [String]) async throws
  {
    try site.files.write("big", noise(8.mebibytes))
    try await BothWays.$isFetching.withValue(true) {
      let sharer = try await site.receiver()
      let (reader, relay) = try await site.startAndStall(["big"] + options, to: sharer, after: 1.mebibytes)
      try await site.shell("rm big")
      relay.resume()
      try await reader.finish().expect(3, saying: "vanished")
    }
  }

  @Test(.bothWays) func aDroppedFolderThatMustStayIsNamed() async throws {
    try site.write("tree/file", "inbox/tree/old/a.o", "inbox/tree/old/a.c")
    #expect(try await site.mirror("tree", "--exclude", "*.o").expect(0).paths("skipped") == ["tree/old"])
  }
}
