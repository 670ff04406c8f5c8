import TestSupport
import Testing

/// Patterns that were written for rsync neither send nor delete what they are meant to protect.
@Suite(.takesTurns) struct PatternTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("site/index", "site/uploads/mine", "site/.env", "site/app/var/cache/secret", "site/keep")
  }

  @Test func aFolderThatAWildcardNamesIsMatchedAsAFileIs() async throws {
    try site.write("beta/www/uploads/theirs")
    try await site.run("cd site; p2pcp -a --delete --exclude uploads --exclude app * beta:www/").expect(0)
    #expect(try site.paths(in: "beta/www") == ["index", "keep", "uploads", "uploads/theirs"])
    try site.write("back/uploads/mine")
    try await site.run("p2pcp -a --delete --exclude uploads 'beta:www/*' back/").expect(0)
    #expect(try site.paths(in: "back") == ["index", "keep", "uploads", "uploads/mine"])
  }

  @Test func aFolderThatAWildcardSharesIsMatchedToo() async throws {
    let sharer = try await site.sharer("site/uploads", "site/index", "--exclude", "uploads")
    try await site.get([], from: sharer.address).run().expect(0)
    #expect(try site.inbox() == ["index"])
  }

  @Test(.bothWays) func theOnlyFolderIsSentThoughAPatternMatchesIt() async throws {
    try site.write("site/site/inner")
    try await site.transfer(["site", "--exclude", "site"]).expect(0)
    #expect(site.files.exists("inbox/site/index") && !site.files.exists("inbox/site/site"))
  }

  @Test func aLineThatWouldLeaveRsyncNothingIsRefused() async throws {
    try await site.run("p2pcp -a --delete --exclude site site beta:www/").expect(2, saying: "site/.")
    #expect(!site.files.exists("beta/www"))
  }

  @Test(
    .bothWays,
    arguments: [
      ("site/uploads", "uploads", "./uploads"), ("/site/uploads", "uploads", "./uploads"),
      ("var/cache", "app/var/cache", "**/var/cache"), ("site/**/cache", "app/var/cache", "- site/**/cache"),
    ])
  func whatOnlyRsyncWouldExcludeIsNeitherSentNorDeleted(pattern: String, folder: String, spelling: String) async throws
  {
    try await site.shell("rm -rf inbox")
    try site.write("inbox/site/\(folder)/theirs")
    try await site.mirror("site", "--exclude", pattern).expect(3, saying: "'\(spelling)'")
    #expect(try site.paths(in: "inbox/site/" + folder) == ["theirs"] && site.files.exists("inbox/site/index"))
    try await site.mirror("site", "--exclude", spelling).expect(0)
    #expect(try site.paths(in: "inbox/site/" + folder) == ["theirs"])
  }

  @Test(.bothWays) func suchAPatternAlsoProtectsWhatTheSourceLacksUnderAnotherName() async throws {
    try site.write("inbox/www/logs/today")
    try await site.mirror("site", "--as", "www", "--exclude", "site/logs").expect(3, saying: "./logs")
    #expect(site.files.exists("inbox/www/logs/today"))
  }

  @Test func whatOnlyOurReadingExcludesFailsOnlyOnALineThatRsyncWouldTake() async throws {
    try await site.run("p2pcp -a --exclude /uploads site beta:www/").expect(3, saying: "'./uploads'", "'- /uploads'")
    try await site.run("p2pcp send --exclude /uploads site --to beta:www/").expect(0)
    #expect(!site.files.exists("beta/www/site/uploads"))
  }

  @Test(
    .bothWays,
    arguments: [
      "- .env\n- uploads/\n+ keep\n- k*\n", "  .env\nuploads\t\n",
      "\u{FEFF}- /site/.env \r\n\r\n; note\r\n- uploads/***",
    ])
  func anExcludeFileOfAnRsyncJobWorks(text: String) async throws {
    try site.files.write("list", text)
    try site.write("inbox/site/uploads/theirs")
    try await site.mirror("site", "--exclude-from=list").expect(0)
    #expect(site.files.exists("inbox/site/keep") && !site.files.exists("inbox/site/.env"))
    #expect(try site.paths(in: "inbox/site/uploads") == ["theirs"])
  }

  @Test func anIncludeHoldsOnlyAgainstLaterPatterns() async throws {
    try await site.transfer(["site", "--exclude=index", "--include=*/", "--include=[ik]*", "--exclude=*"]).expect(0)
    #expect(try site.inbox().filter { !$0.contains("app") } == ["site", "site/keep", "site/uploads"])
  }

  @Test(arguments: [
    ("a\n.env  # secrets\n", "line 2"), ("a\nb\n.\0e\0", "line 3"), (".env\rb\r", "line 1"), ("a\n!\n", "line 2"),
  ])
  func aLineThatCouldMatchNothingIsRefusedByFileAndLine(text: String, place: String) async throws {
    try site.files.write("list", text)
    try await site.transfer(["site", "--exclude-from", "list"]).expect(2, saying: "list", place)
    #expect(try site.inbox() == [])
  }
}
