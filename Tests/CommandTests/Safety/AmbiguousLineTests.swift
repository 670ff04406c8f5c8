import TestSupport
import Testing

/// Lines from scp and rsync habit do what they would there, or are refused before anything changes.
@Suite(.takesTurns) struct AmbiguousLineTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("site/index", "beta/.ssh/authorized_keys", "beta/logs/b", "beta/id", "gamma/logs/g", "gamma/id")
  }

  @Test(arguments: [
    ("-a --delete site/ beta:dst/", "site/."), ("-a site/ beta:dst/", "site/."), ("-a beta:logs/ .", "logs/."),
    ("--delete . beta:", ":. "), ("-n --delete . beta:/", ":/. "), ("--delete . 'beta:~/'", "~/. "),
    ("send --delete site --as . --to beta:", ":. "), ("--delete beta: site", ":. "),
    ("-n --delete beta:logs/. /", "/. "),
    ("--delete beta:logs/. ''", "variable"), ("site beta::backup", "daemon"), ("beta::backup .", "daemon"),
    ("--delete beta:logs gamma:logs .", "--per-host"), ("beta:id gamma:id .", "--per-host"),
    ("'beta:l*' 'gamma:*s' .", "--per-host"), ("beta:logs/. beta:id .", "separate command"),
    ("beta/logs/. beta/logs/b beta:dst/", "two sources"),
  ])
  func aLineThatCouldMeanTwoThingsChangesNothing(line: String, spelling: String) async throws {
    let before = try Tree(site.files.path).paths
    try await site.run("p2pcp " + line).expect(2, saying: spelling)
    #expect(try Tree(site.files.path).paths == before)
  }

  @Test func aDotStillNamesTheHomeFolder() async throws {
    try await site.run("cd site; p2pcp --delete . beta:.").expect(0)
    #expect(try site.paths(in: "beta") == ["index"])
  }

  @Test func eachHostCanHaveItsOwnFolder() async throws {
    try await site.run("p2pcp --delete --per-host beta:logs gamma:logs all").expect(0)
    #expect(site.files.exists("all/127.0.0.1/logs/b") && site.files.exists("all/127.0.0.2/logs/g"))
    try await site.run("p2pcp beta:id gamma:logs .").expect(0)
  }

  @Test(arguments: [
    ("send --delete tree/. beta:dst/", "tree --as ."), ("get --delete beta:dst/. tree", ":dst --as ."),
    ("-n --delete $UNSET/. beta:dst/", "variable"), ("-n --delete beta:$UNSET/. tree", "variable"),
  ])
  func aSourceThatEndsInADotIsNotGuessedAt(words: String, advice: String) async throws {
    try site.write("tree/mine", "beta/dst/tree/theirs")
    try await site.run("p2pcp \(words)").expect(2, saying: advice)
    #expect(site.files.exists("beta/dst/tree/theirs") && site.files.exists("tree/mine"))
  }

  @Test(arguments: ["", "keys/"]) func aPatternThatTheShellHasExpandedSendsNothing(folder: String) async throws {
    try site.write("tree/code", folder + "a.secret", folder + "b.secret")
    try await site.run("p2pcp --exclude \(folder)*.secret tree beta:dst/").expect(2, saying: "'\(folder)*.secret'")
    #expect(!site.files.exists("beta/dst"))
    try await site.run("p2pcp --exclude a.secret \(folder)*.secret beta:dst/").expect(0)
    try await site.run("p2pcp --exclude=\(folder)a.secret \(folder)b.secret beta:dst/").expect(0)
    #expect(try site.paths(in: "beta/dst") == ["b.secret"])
  }

  @Test func aFetchIntoAnUnnamedFolderBringsNoDotNames() async throws {
    try site.write("beta/app/.git/config", "beta/app/code", "checkout/.git/config")
    try await site.run("cd checkout; p2pcp get beta:app --as .").expect(3)
    #expect(try site.files.text("checkout/.git/config") == "checkout/.git/config" && site.files.exists("checkout/code"))
  }

  @Test func aLinkWithASlashIsFollowed() async throws {
    try await site.run("ln -s site current; p2pcp send current/ --to beta:dst").expect(0)
    try await site.run("ln -s logs beta/now; p2pcp beta:now/ back/").expect(0)
    #expect(
      try site.paths(in: "beta/dst") == ["current", "current/index"] && site.paths(in: "back") == ["now", "now/b"])
  }

  @Test func aPipeTakesTheNameThatTheLineEndsIn() async throws {
    try await site.run("echo dump | p2pcp - beta:db.sql").expect(0)
    #expect(try site.files.text("beta/db.sql") == "dump\n")
  }

  @Test(arguments: [
    ("site beta:usb/backup/2026/", "beta/usb"), ("site/index beta:usb/copy", "beta/usb"),
    ("beta:logs usb/2026/", "usb"),
    ("get beta:logs --dir usb/2026 --into a/b", "usb"), ("beta:id usb/copy", "usb"),
  ])
  func onlyTheLastFolderIsMade(line: String, disk: String) async throws {
    try await site.run("p2pcp " + line).expect(1, saying: "usb", "--mkpath")
    #expect(!site.files.exists(disk))
    try await site.run("p2pcp \(line) --mkpath").expect(0)
  }

  @Test func aReceiverMakesOnlyTheLastFolderToo() async throws {
    try await site.recv(["--dir", "usb/inbox"]).run().expect(1, saying: "--mkpath")
  }

  @Test func theNoticeOfWhereAFolderHasLandedIsTrue() async throws {
    #expect(try await !site.run("p2pcp site/. beta:new").expect(0).errors.contains("the copy is"))
    try await site.run("p2pcp beta:logs new").expect(0, saying: "the copy is new/logs")
  }

  @Test(arguments: ["send --exec 'false | gzip' --as db.sql --to beta:.", "send <(false) --as db.sql --to beta:."])
  func aFailedPipelineLeavesTheGoodDump(line: String) async throws {
    try site.write("beta/db.sql")
    #expect(try await site.run("p2pcp " + line).status != 0 && site.files.text("beta/db.sql") == "beta/db.sql")
  }

  @Test func aReceiverWithoutANamedFolderTakesNoDotNames() async throws {
    try site.write("site/.git/hooks/post-merge", "site/sub/.keep", "checkout/.git/HEAD")
    let usual = site.recv().with {
      $0.arguments = $0.arguments.filter { !["--dir", "inbox"].contains($0.word) }
      $0.folder = site.files["checkout"]
    }
    let receiver = try await Receiver(usual)
    try await site.send(["site", "--as", "."], to: receiver.address).run().expect(3, saying: "dot files")
    #expect(try site.paths(in: "checkout") == [".git", ".git/HEAD", "index", "sub", "sub/.keep"])
  }

  @Test(arguments: ["* beta:dst/", "'beta:src/*' beta/dst/"]) func anUnreadableMatchFailsByItself(operands: String)
    async throws
  {
    try site.write("beta/src/a", "beta/src/b", "beta/src/c")
    let folder = operands.hasPrefix("*") ? "beta/src" : "."
    try await site.line("chmod 0 beta/src/b; cd \(folder); p2pcp \(operands)").unprivileged.run().expect(3)
    #expect(try site.paths(in: "beta/dst") == ["a", "c"])
  }
}
