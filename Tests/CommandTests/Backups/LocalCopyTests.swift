import TestSupport
import Testing

@Suite(.takesTurns) struct LocalCopyTests {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("tree/a", "tree/sub/b", "file")
    try site.files.write("tree/large", noise(5.mebibytes))
  }

  @Test func aLineWithoutAHostCopiesHere() async throws {
    try await site.shell("ln -s a tree/link; mkdir tree/empty inbox; truncate -s 9M tree/sparse")
    let first = try await site.run("p2pcp --json tree inbox").expect(0).summary()
    try site.expectCopy(of: "tree")
    #expect(["files", "wire_bytes"].map(first.number) == [5, 0])
    #expect(try await site.run("p2pcp send --json tree --to ./inbox").expect(0).summary().number("unchanged") == 5)
    try await site.run("p2pcp file renamed && p2pcp file new/ && echo piped | p2pcp - inbox/piped").expect(0)
    #expect(try ["renamed", "new/file", "inbox/piped"].map(site.files.text) == ["file", "file", "piped\n"])
  }

  @Test func mirrorsMovesAndBackupsHold() async throws {
    try site.write("inbox/tree/extra", "inbox/file")
    try await site.run("p2pcp -a --delete tree inbox/ && p2pcp --remove-source file inbox/").expect(0)
    try site.expectCopy(of: "tree")
    #expect(try !site.files.exists("file") && site.backupTexts(of: "file") == ["inbox/file"])
    try await site.run("mkdir -p card/tree; p2pcp --delete card/tree inbox/").expect(3)
    #expect(try site.paths(in: "inbox/tree") == site.paths(in: "tree"))
  }

  @Test(arguments: [
    ("tree tree/sub/", "inside the source"), ("tree/. door/new/", "inside the source"), ("tree .", "itself"),
    ("tree/. door/", "itself"), ("file ./file", "itself"), ("--remove-source tree/a door/", "itself"),
    ("--delete tree/sub/. tree/", "would be deleted"), ("send --files-from list --to ./tree/sub", "inside the source"),
    ("tree/sub/. tree/", "would be changed"), ("--delete tree/sub/sub tree/sub/b tree/", "would be deleted"),
    ("tree/a tree/large file", "not a folder"), ("'' copy", "variable"),
    ("sned tree copy", "p2pcp send"), ("tree ada@beta", "ada@beta:"), ("tree ''", "variable"),
    ("-a tree/ copy", "tree/."), ("--delete tree/. /", "root folder"),
  ])
  func aSlipChangesNothing(line: String, hint: String) async throws {
    try await site.shell("ln -s tree door; echo tree > list; mkdir tree/sub/sub; echo inner > tree/sub/sub/b")
    let before = try Tree(site.files.path)
    // With -n, a guard that fails harms nothing outside.
    try await site.run("p2pcp \(line) \(line.hasSuffix(" /") ? "-n --max-delete 0" : "")").expect(2, saying: hint)
    #expect(try Tree(site.files.path).differences(from: before) == [])
  }

  @Test(arguments: ["../inbox", "../inbox/tree/sub"]) func aLinkIntoTheCopyIsNotFollowed(target: String) async throws {
    try await site.run("mkdir -p inbox/tree/sub; ln -s \(target) tree/back; p2pcp -L tree inbox/").expect(
      3, saying: "loop")
    #expect(try site.paths(in: "inbox").count { $0.hasSuffix("large") } == 1)
  }

  @Test(arguments: [
    ("tree/. new/", "new"), ("tree/. beta:../new/", "new"), ("beta:../tree/. new/", "new"),
    ("tree/. beta/ --into new", "beta/new"), ("--snapshot tree/. new/", "new/latest/"),
  ])
  func aNewFolderForContentsIsAsPrivateAsTheirOwn(line: String, folder: String) async throws {
    try await site.run("chmod 700 tree; mkdir -m 755 old; p2pcp tree/. old/ && p2pcp \(line)").expect(0)
    #expect(try await site.shell("stat -c %a \(folder) old") == "700\n755\n")
  }

  @Test func aDiskThatIsNotMountedIsNoticed() async throws {
    try await site.run("p2pcp tree usb/backups/").expect(1, saying: "mounted")
    #expect(!site.files.exists("usb"))
  }

  @Test func aKilledCopyResumesInsideItsFile() async throws {
    let copy = try await site.p2pcp(["--limit", "1M", "tree/large", "inbox/"]).start()
    let kept = try await site.waitForKeptBytes(atLeast: 1)
    copy.kill()
    _ = try await copy.finish()
    #expect(try await site.run("p2pcp --json tree/large inbox/").expect(0).summary().count("resumed_bytes") >= kept)
    try site.expectCopy(of: "tree/large", as: "large")
  }

  @Test func severalDestinationsReadTheSourceOnce() async throws {
    try site.files.write("tree/huge", noise(40.mebibytes))
    let line = "p2pcp send -q tree --to ./one --to ./two --to ./three && sed -n 's/rchar: //p' /proc/$$/io"
    let read = try #require(Int(try await site.run(line).expect(0).output.dropLast()))
    #expect((45.mebibytes..<55.mebibytes).contains(read))
    for copy in ["one", "two", "three"] { try expectSame(site.files[copy + "/tree"], as: site.files["tree"]) }
  }

  @Test(.needsMounts) func aLargeFileSharesItsBlocksWhereTheVolumeCan() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.make("xfs")
    try await mounts.shell("head -c 150M /dev/urandom > disk/large")
    try await site.run("p2pcp inbox/large inbox/twin && cmp inbox/large inbox/twin").expect(0)
  }

  @Test(.needsMounts, arguments: ["--remove-source", "--snapshot"])
  func aDiskThatIsPulledIsNamedAndARerunGoesOn(option: String) async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "64M")
    try await site.shell("cp -a tree before")
    let copy = try await site.p2pcp([option, "--limit", "1M", "tree", "inbox/"]).start()
    _ = try await site.waitForKeptBytes(atLeast: 1)
    try await mounts.pullDisk()
    try await copy.finish().expect(1, saying: "inbox/")
    #expect(site.files.exists("tree/large"))
    try await mounts.restorePower()
    try await site.run("p2pcp \(option) tree inbox/").expect(0)
    try await site.shell("diff -r before inbox/\(option == "--snapshot" ? "latest/" : "")tree")
  }

  @Test(.needsMounts) func aFullDiskIsNamedAndTheSourceStays() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "4M")
    try await site.run("p2pcp --remove-source tree/large inbox/").expect(1, saying: "space")
    #expect(site.files.exists("tree/large") && !site.files.exists("inbox/large"))
    withExtendedLifetime(mounts) {}
  }
}
