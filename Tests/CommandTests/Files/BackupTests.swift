import TestSupport
import Testing

@Suite(.takesTurns) struct BackupTests {
  private static let git = "git -c user.name=Ada -c user.email=ada@example.org"
  let site: Site

  init() throws { site = try Site() }

  private func backups(_ options: String...) async throws -> Child.Outcome {
    try await site.p2pcp(["backups", "--json", "--dir", "inbox"] + options, at: .receiver).run()
  }

  @Test(.bothWays) func aBackupIsPrivateIgnoredAndNeverServed() async throws {
    try await site.shell("rm -rf inbox; git init -q inbox; echo .env > inbox/.gitignore")
    try site.write("app/.env", "inbox/app/.env")
    let event = try #require(await site.transfer(["app"]).expect(0).events("entry").first { $0.text("backup") != nil })
    let path = try #require(event.text("backup"))
    #expect(try path.hasPrefix(".p2pcp-backups/20") && site.files.text("inbox/" + path) == "inbox/app/.env")
    #expect(try await site.mode(of: "inbox/.p2pcp-backups") == "700" && site.paths(in: "inbox/app") == [".env"])
    #expect(try await site.shell("git -C inbox status --porcelain") == "?? .gitignore\n")
    let sharer = try await site.sharer("inbox")
    try await site.get(["inbox/" + path, "--dir", "back"], from: sharer.address).run().expect(1)
  }

  @Test(arguments: [("work", "work"), ("bare.git", "bare.git"), ("bare.git", ".")])
  func aRepositoryThatIsSentTwiceIsSound(source: String, name: String) async throws {
    try await site.shell("git init -q -b main work; git init -q -b main --bare bare.git")
    for text in ["first", "second", "the third"] {
      try site.files.write("work/notes", text)
      try await site.shell("cd work; git add notes; \(Self.git) commit -qm notes; git push -q ../bare.git main")
      try await site.transfer([source, "--as", name]).expect(0)
    }
    #expect(
      try await site.shell("cd inbox/\(name); git fsck; git rev-parse main") == site.shell("git -C work rev-parse main")
    )
    let onward = try await site.transfer(["inbox"], receiving: ["--dir", "further"]).expect(0)
    #expect(onward.paths("skipped") == ["inbox/.p2pcp-backups"])
  }

  @Test func aChosenFolderInACheckoutIsIgnoredByGit() async throws {
    try site.write(".env", "inbox/.env")
    try await site.shell("cd inbox; git init -q; echo /.env > .git/info/exclude")
    try await site.transfer([".env"], receiving: ["--backup-dir", "inbox/old"]).expect(0)
    #expect(try await site.shell("cd inbox; cat old/*/.env; git status --short") == "inbox/.env")
  }

  @Test(.needsRoot) func aRestoredFolderHasItsOwnerAgain() async throws {
    try site.write("tree/file", "inbox/tree/closed/secret")
    try await site.shell("chown 5:6 inbox/tree/closed; chmod 750 inbox/tree/closed")
    try await site.transfer(["tree", "--delete"], receiving: ["--allow=delete", "--on-conflict", "backup"]).expect(0)
    try await site.p2pcp(["backups", "--dir", "inbox/tree"]).run().expect(0, saying: "There are some in")
    try await site.p2pcp(["backups", "--dir", "inbox", "--restore", "tree/closed"]).run().expect(0)
    #expect(try await site.shell("stat -c '%u:%g %a' inbox/tree/closed") == "5:6 750\n")
  }

  @Test func aReceiversChoiceOfBackupsHoldsForAMirror() async throws {
    try site.write("tree/file", "inbox/file", "inbox/stale")
    let options = ["--allow=delete", "--on-conflict", "backup"]
    for _ in 1...2 { try await site.transfer(["tree", "--as", ".", "--delete"], receiving: options).expect(0) }
    #expect(try site.backupTexts(of: "file") + site.backupTexts(of: "stale") == ["inbox/file", "inbox/stale"])
    try site.write("beta/dst/file")
    try await site.run("p2pcp --delete --on-conflict backup tree/. beta:dst").expect(0)
    #expect(try site.backupTexts(of: "file", in: "beta/dst") == ["beta/dst/file"])
    try site.write("here/file")
    try await site.run("p2pcp --delete --on-conflict backup beta:dst/. here").expect(0)
    #expect(try site.backupTexts(of: "file", in: "here") == ["here/file"])
  }

  @Test func theNewestVersionIsRestoredAndWhatItDisplacesIsKept() async throws {
    for text in ["one", "second", "the third"] {
      try site.files.write("docs/notes", text)
      try await site.transfer(["docs"]).expect(0)
    }
    let listing = try await backups().expect(0)
    #expect(
      listing.events("backup").map { $0.number("size") } == [3, 6]
        && listing.events("total").first?.number("bytes") == 9)
    try await backups("--restore", "docs/notes").expect(0)
    #expect(try site.files.text("inbox/docs/notes") == "second")
    #expect(try site.backupTexts(of: "docs/notes") == ["one", "second", "the third"])
    try await backups("--restore", "docs/other").expect(1, saying: "no backup")
    try await backups("--restore", "../docs/notes").expect(2)
  }

  @Test func aSecondRestoreOfAFolderFinishesTheFirst() async throws {
    try site.write("docs/a", "docs/b", "inbox/docs/a", "inbox/docs/b")
    try await site.transfer(["docs"]).expect(0)
    for path in ["docs/a", "docs", "docs"] { try await backups("--restore", path).expect(0) }
    #expect(try ["a", "b"].map { try site.files.text("inbox/docs/" + $0) } == ["inbox/docs/a", "inbox/docs/b"])
    try await backups("--restore", "docs/a").expect(0)
    #expect(try site.files.text("inbox/docs/a") == "docs/a")
    try await backups("--discard").expect(0)
    #expect(try site.inbox() == ["docs", "docs/a", "docs/b"])
  }

  @Test func aDeletedFolderComesBackAsPrivateAsItWas() async throws {
    try site.write("tree/file", "inbox/tree/private/inner/key")
    try await site.shell("chmod 700 inbox/tree/private; chmod 640 inbox/tree/private/inner/key")
    try await site.transfer(["tree", "--delete"], receiving: ["--allow=delete", "--backup-dir", "old"]).expect(0)
    try await backups("--restore", "tree/private", "--backup-dir", "old").expect(0)
    #expect(
      try await [site.mode(of: "inbox/tree/private"), site.mode(of: "inbox/tree/private/inner/key")] == ["700", "640"])
  }

  @Test func onlyWhatIsOldEnoughIsDiscarded() async throws {
    try site.write("file", "inbox/file", "inbox/.p2pcp-backups/2020-01-01T000000Z/sub/file", "inbox/file.~1~")
    try await site.transfer(["file"]).expect(0)
    try await backups("--discard", "--older-than", "30").expect(2, saying: "30d")
    #expect(
      try await backups("--discard", "--older-than", "2w").expect(0).events("backup").map { $0.text("path") } == [
        "sub/file"
      ])
    #expect(try site.backupTexts(of: "file") == ["inbox/file"])
    try await backups("--discard").expect(0)
    #expect(try site.inbox() == ["file", "file.~1~"])
  }

  @Test func whatEarlierReleasesKeptIsListedAndRestored() async throws {
    try await site.shell("mkdir inbox; cd inbox; sh \(Repository.root)/Fixtures/Backups/layouts.sh")
    let head = "work/.git/refs/heads/main"
    #expect(
      try await backups().expect(0).events("backup").map { $0.text("path") } == [head, head, head, "mount/.git/HEAD"])
    try await backups("--restore", head, "--restore", "mount/.git/HEAD").expect(0)
    try await backups("--restore", "site", "--backup-dir", "inbox/old").expect(0)
    let restored = try [head, "mount/.git/HEAD", "site/index"].map { try site.files.text("inbox/" + $0) }
    #expect(restored == ["tenth\n", "head\n", "later\n"])
  }

  @Test func whereTheFolderTakesNoBackupsTheOutermostOneThatCanDoes() async throws {
    try site.write("www/index", "beta/var/www/index")
    try await site.line("chmod 555 beta/var; p2pcp www beta:var").unprivileged.run().expect(
      0, saying: "www/.p2pcp-backups")
    #expect(try site.backupTexts(of: "index", in: "beta/var/www") == ["beta/var/www/index"])
  }

  @Test(.needsMounts) func aBackupOnAnotherVolumeIsWholeOrAbsent() async throws {
    let other = try Site()
    let mounts = try await Mounts(asInboxOf: other)
    defer { withExtendedLifetime((mounts, other)) {} }
    try await mounts.shell("mount -t tmpfs -o size=64M none disk")
    let old = noise(24.mebibytes)
    try site.files.write("inbox/data", old)
    try site.write("data")
    // Each write takes so long that the copy outlasts the timeout.
    let slow = [
      "strace", "-f", "-o", "/dev/null", "--seccomp-bpf", "-e", "trace=pwrite64", "-e",
      "inject=pwrite64:delay_enter=250ms",
    ]
    let options = ["--backup-dir", mounts["disk"], "--timeout", "3"]
    let receiver = try await Receiver(site.recv(options).under(slow))
    let sender = try await site.send(["data", "--timeout", "3"], to: receiver.address).start()
    try await waitUntil("the end", within: patience * 3) {
      let sizes = try await site.shell("stat -c %s \(mounts["disk"])/20*/data 2>/dev/null || true")
      try #require(["", "\(old.count)\n"].contains(sizes))
      return !sender.isRunning
    }
    try await sender.finish().expect(0)
    #expect(try await site.shell("cat \(mounts["disk"])/20*/data | wc -c") == "\(old.count)\n")
  }

  @Test(.bothWays) func bothFilesAreKeptOnceWhereTheReceiverRenames() async throws {
    try await site.shell("rm -rf inbox")
    let options = ["--on-conflict", "rename"]
    for text in ["first", "second", "third", "second"] {
      try site.files.write("all.tar.gz", text)
      try await site.transfer(
        ["all.tar.gz"] + (BothWays.isFetching ? options : []), receiving: BothWays.isFetching ? [] : options
      )
      .expect(0)
    }
    #expect(try site.inbox().map { try site.files.text("inbox/" + $0) } == ["second", "third", "first"])
    #expect(try site.inbox() == ["all (2).tar.gz", "all (3).tar.gz", "all.tar.gz"])
  }
}
