import TestSupport
import Testing

/// The options that say what is sent.
@Suite(.takesTurns) struct ChoosingTests {
  let site: Site

  init() throws { site = try Site() }

  @Test func excludesFollowTheRulesOfGitignoreHoweverTheyWereSaved() async throws {
    try site.write("tree/a.o", "tree/keep.o", "tree/build/x", "tree/top", "tree/sub/top", "tree/sub/build")
    try site.files.write("patterns", "\u{FEFF}!keep.o\r\n\r\n# built\r\nbuild/\r\n/top")
    try await site.transfer(["tree", "--as", ".", "--exclude", "*.o", "--exclude-from", "patterns"]).expect(0)
    #expect(try site.inbox() == ["keep.o", "sub", "sub/build", "sub/top"])
  }

  @Test(arguments: [
    ("a\nsub/b c\n", ["list"]), ("\u{FEFF}a\r\n\r\n./sub/b c\r\n", ["list"]), ("sub/b c\na\n./a", ["-"]),
    ("./a\0sub/b c\0", ["-", "-0"]),
  ])
  func aListedFileKeepsItsPathHoweverTheListWasSaved(list: String, options: [String]) async throws {
    try site.write("a", "sub/b c", "sub/unlisted")
    let path = try site.files.write("list", list)
    let receiver = try await site.receiver()
    let command = site.send(["--files-from"] + options, to: receiver.address)
    try await command.with { $0.input = .file(path) }.run().expect(0)
    #expect(try site.inbox() == ["a", "sub", "sub/b c"])
  }

  @Test(arguments: [
    ("", 0, ""), ("\u{FEFF}\r\n\r\n", 0, ""), ("gone\n", 3, "gone"), ("../up\n", 2, "../up"),
    ("a\rb\r", 2, "line 1 holds a carriage return"),
  ])
  func anEmptyOrWrongListSendsNothing(list: String, code: Int, cause: String) async throws {
    try site.files.write("list", list)
    let outcome = try await site.transfer(["--files-from", "list"]).expect(code)
    #expect(cause.isEmpty || outcome.errors.contains(cause))
    #expect(try site.inbox() == [])
  }

  @Test(arguments: ["--files-from", "--exclude-from"])
  func aListInUTF16IsNamedAsTheCause(option: String) async throws {
    try site.write("a")
    try site.files.write("list", [0xFF, 0xFE, 0x61, 0, 0x0D, 0, 0x0A, 0])
    try await site.transfer(["a", option, "list"]).expect(2, saying: "UTF-16")
  }

  @Test func followedLinksArriveAsWhatTheyPointToAndALoopIsReported() async throws {
    try site.write("elsewhere/file")
    try await site.shell("mkdir tree; cd tree; ln -s ../elsewhere folder; ln -s ../elsewhere/file file; ln -s . loop")
    let outcome = try await site.transfer(["tree", "-L"])
    #expect(outcome.paths("failed") + outcome.paths("skipped") == ["tree/loop"], "\(outcome)")
    #expect(try site.inbox() == ["tree", "tree/file", "tree/folder", "tree/folder/file"])
    try site.expectCopy(of: "elsewhere", as: "tree/folder")
    try site.expectCopy(of: "elsewhere/file", as: "tree/file")
  }

  @Test func aDryRunListsWhatDiffersAndChangesNothing() async throws {
    try site.write("tree/same", "tree/edited", "tree/rotten")
    let receiver = try await site.receiver()
    func dryRun(_ options: String...) async throws -> String {
      let before = try Tree(site.files["inbox"])
      let listing = try await site.p2pcp(["send", "tree", "-n", "--to", receiver.address] + options)
        .setting("P2PCP_KEY_FILE", to: site.keyFile).check()
      #expect(try Tree(site.files["inbox"]).differences(from: before) == [])
      return listing.split(separator: "\n").sorted().joined(separator: " ")
    }
    #expect(try await dryRun("--into", "new").contains("new/tree/same"))
    try await site.send(["tree"], to: receiver.address).run().expect(0)
    #expect(try await dryRun("-c") == "")

    try site.files.write("inbox/tree/rotten", "tree/r0tten")
    try await site.shell("touch -r tree/rotten inbox/tree/rotten; echo more >> tree/edited; echo new > tree/new")
    #expect(try await dryRun() == "tree/edited tree/new")
    #expect(try await dryRun("-c") == "tree/edited tree/new tree/rotten")

    try await site.send(["tree", "--checksum"], to: receiver.address).run().expect(0)
    try site.expectCopy(of: "tree/rotten")
  }
}
