import TestSupport
import Testing

@Suite(.takesTurns) struct DeletionTests {
  let site: Site

  init() async throws {
    site = try Site()
    try site.write("tree/keep", "tree/sub/keep")
    try await site.shell("mkdir inbox; cp -a tree inbox")
    try site.write("inbox/tree/stale", "inbox/tree/sub/old/deep", "inbox/beside")
  }

  private static let stale = ["tree/stale", "tree/sub/old", "tree/sub/old/deep"]

  @Test(.bothWays) func aDryRunListsWhatTheRealOneDeletes() async throws {
    try site.files.write("tree/keep", "a new version")
    try await site.shell("chmod 555 tree/sub inbox/tree/sub inbox/tree/sub/old")
    let (before, receiver) = (
      try Tree(site.files["inbox/tree"]), try await Receiver(site.recv(["--allow=delete"]).unprivileged)
    )
    let send = site.send(["tree", "--delete"], to: receiver.address).unprivileged
    let listing = try await send.with { $0.arguments = $0.arguments.filter { $0.word != "--json" } + ["-n"] }.check()
    #expect(
      listing.split(separator: "\n").map(String.init).sorted() == Self.stale.map { "deleting " + $0 } + ["tree/keep"])
    #expect(try Tree(site.files["inbox/tree"]) == before)
    let outcome = try await send.run().expect(0)
    #expect(try outcome.paths("deleted") == Self.stale && outcome.summary().count("deleted") == 3)
    try site.expectCopy(of: "tree")
    #expect(site.files.exists("inbox/beside"))
  }

  @Test func withoutLeaveNothingChanges() async throws {
    try site.write("tree/new")
    let before = try Tree(site.files["inbox/tree"])
    try await site.transfer(["tree", "--delete"]).expect(4, saying: "--allow delete")
    #expect(try Tree(site.files["inbox/tree"]) == before)
  }

  @Test(.bothWays) func tooManyDeletionsOrAnEmptySourceDeleteNone() async throws {
    try site.write("tree/new")
    try await site.mirror("tree", "--max-delete", "2").expect(3, saying: "3 entries", "limit of 2")
    #expect(site.files.exists("inbox/tree/new") && site.files.exists("inbox/tree/sub/old/deep"))
    try await site.shell("rm -r tree; mkdir tree")
    #expect(try await site.mirror("tree").expect(3, saying: "not mounted").summary().count("deleted") == 0)
    #expect(try await site.mirror("tree", "--allow-empty").expect(0).summary().count("deleted") == 7)
    #expect(try site.inbox() == ["beside", "tree"])
  }

  @Test(arguments: ["000", "444"]) func nothingGoesUnderAFolderThatCannotBeRead(mode: String) async throws {
    try await site.shell("chmod \(mode) tree/sub")
    let receiver = try await site.receiver(["--allow=delete"])
    let outcome = try await site.send(["tree", "--delete"], to: receiver.address).unprivileged.run().expect(3)
    try await site.shell("chmod 755 tree/sub inbox/tree/sub")
    #expect(outcome.paths("deleted") == ["tree/stale"])
  }

  @Test func theOldNameOfAFileThatFailsToArriveStays() async throws {
    try await site.shell("mkdir tree/new; mv tree/keep tree/new; chmod 0 tree/new/keep")
    let receiver = try await site.receiver(["--allow=delete"])
    let outcome = try await site.send(["tree", "--delete"], to: receiver.address).unprivileged.run().expect(3)
    #expect(outcome.paths("deleted") == ["tree/sub/old", "tree/sub/old/deep"] && site.files.exists("inbox/tree/keep"))
  }

  @Test func deletionComesLastAndAVanishedFileDoesNotStopIt() async throws {
    try site.files.write("tree/a-large", noise(6.mebibytes))
    try site.write("tree/z")
    let receiver = try await site.receiver(["--allow=delete"])
    let (sender, relay) = try await site.startSlowly(["tree", "--delete"], to: receiver)
    try await site.waitUntilKept(1)
    #expect(Self.stale.allSatisfy { site.files.exists("inbox/" + $0) })
    try await site.shell("rm tree/z")
    relay.unthrottle()
    #expect(try await sender.finish().expect(0).paths("deleted") == Self.stale)
  }

  @Test(.bothWays) func whatIsExcludedOrIgnoredIsNeverTouched() async throws {
    try site.files.write("tree/sub/.gitignore", "*.o\r\n!gone.o\r\n")
    try site.write(
      "inbox/tree/a.log", "inbox/tree/sub/old/b.log", "inbox/tree/sub/a.o", "inbox/tree/sub/gone.o", "inbox/tree/top.o")
    let outcome = try await site.mirror("tree", "--exclude", "*.log", "--exclude", "/stale", "--gitignore").expect(0)
    #expect(outcome.paths("deleted") == ["tree/sub/gone.o", "tree/sub/old/deep", "tree/top.o"])
  }

  @Test(.bothWays) func aFoldersContentsAreMirroredIntoTheReceiversOwn() async throws {
    #expect(try await site.mirror("tree", "--as", ".", "--into", "tree").expect(0).paths("deleted").count == 3)
    try site.write("inbox/.p2pcp-backups/kept")
    try await site.mirror("tree", "--as", ".").expect(0)
    #expect(try site.inbox() == [".p2pcp-backups", ".p2pcp-backups/kept", "keep", "sub", "sub/keep"])
  }

  @Test(.bothWays) func aNewKindArrivesAndNothingGoesThroughALink() async throws {
    try site.write(
      "outside/precious", "tree/was-link/file", "tree/was-file/file", "inbox/tree/was-file",
      "inbox/tree/to-link/precious")
    try await site.shell(
      """
      rm -r tree/sub; echo file > tree/sub; ln -s ../../outside tree/to-link
      ln -s ../../outside inbox/tree/was-link; ln -s ../../outside inbox/tree/stale-link
      """)
    try await site.mirror("tree", "--max-delete", "3").expect(3)
    #expect(site.files.exists("inbox/tree/sub/old/deep"))
    let dry = try await site.mirror("tree", "-n").expect(0)
    let real = try await site.mirror("tree", "-v").expect(0)
    #expect(dry.paths("deleted") == real.paths("deleted") && dry.paths("transferred") == real.paths("transferred"))
    try site.expectCopy(of: "tree")
    #expect(try Tree(site.files["outside"]).paths == ["precious"] && !site.files.exists("inbox/.p2pcp"))
  }

  @Test(arguments: ["inbox/tree/backups", "elsewhere"]) func whatGoesIsKeptUnderTheBackupFolder(folder: String)
    async throws
  {
    try site.files.write("tree/keep", "a new version")
    let memory = try? Scratch(in: "/dev/shm")
    let backups = folder == "elsewhere" ? memory?.path ?? site.files[folder] : site.files[folder]
    let options = ["--allow=delete", "--backup-dir", backups]
    #expect(
      try await site.transfer(["tree", "--delete"], receiving: options).expect(0, saying: "kept as \(backups)/20")
        .paths(
          "deleted") == Self.stale)
    #expect(
      try await site.transfer(["tree", "--delete"], receiving: options).expect(0).summary().count("deleted") == 0)
    let kept = try await site.shell("cd \(backups)/20*Z; cat tree/keep tree/stale tree/sub/old/deep")
    #expect(kept == "tree/keepinbox/tree/staleinbox/tree/sub/old/deep")
    #expect(try site.inbox().filter { $0.contains("~") } == [])
    withExtendedLifetime(memory) {}
  }

  @Test func aRepositoryStaysTheSameThroughAGarbageCollection() async throws {
    let git = "git -C repo -c user.name=a -c user.email=a@example.org"
    try await site.shell(
      "git init -q repo; \(git) commit -qm one --allow-empty; \(git) branch topic/x; echo logs > repo/.gitignore")
    try await site.mirror("repo", "--gitignore").expect(0)
    try await site.shell(
      "\(git) commit -qm two --allow-empty; \(git) branch -qD topic/x; \(git) gc -q; \(git) branch topic")
    try await site.mirror("repo", "--gitignore").expect(0)
    try site.expectCopy(of: "repo")
    let history = "log --all --format=%H%d"
    #expect(try await site.shell("git -C inbox/repo \(history)") == site.shell("git -C repo \(history)"))
  }

  @Test func aFileThatGivesWayToAFolderIsDeletedLastAndCounted() async throws {
    try await site.shell("cd tree; mv keep moved; mkdir keep; mv moved keep")
    #expect(try await site.mirror("tree", "-n").expect(0).summary().count("deleted") == 4)
    try await site.mirror("tree", "--max-delete", "3").expect(3, saying: "4 entries")
    #expect(try site.backupTexts(of: "tree/keep") == ["tree/keep"])
    try await site.mirror("tree").expect(0)
    try site.expectCopy(of: "tree")
  }

  @Test func aRenamedFolderThatCannotBeReadKeepsItsOldName() async throws {
    try await site.shell("mv tree/sub tree/new; chmod 0 tree/new")
    let receiver = try await site.receiver(["--allow=delete"])
    try await site.send(["tree", "--delete"], to: receiver.address).unprivileged.run().expect(3)
    #expect(site.files.exists("inbox/tree/sub/keep"))
  }

  @Test func backupsCannotGoIntoTheFolderItself() async throws {
    try await site.transfer(["tree"], receiving: ["--backup-dir", "inbox"]).expect(2, saying: "folder for backups")
  }
}
