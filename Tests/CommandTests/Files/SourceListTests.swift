import TestSupport
import Testing

/// Sources that repeat, and lists that are deep or long.
@Suite(.takesTurns) struct SourceListTests {
  let site: Site

  init() throws { site = try Site() }

  @Test func aSourceThatIsNamedTwiceIsSentOnce() async throws {
    try site.write("a", "tree/b", "other/a")
    try site.files.write("list", "a\ntree/b\n")
    let outcome = try await site.transfer(["a", "tree", "./a", "tree/", site.files["a"], "--files-from", "list"])
    #expect(try outcome.expect(0).summary().count("files") == 2)
    #expect(try site.inbox() == ["a", "tree", "tree/b"])
    try await site.transfer(["a", "other/a"]).expect(2, saying: "two sources")
    try await site.transfer(["other/a", "--files-from", "list"]).expect(2, saying: "two sources")
  }

  @Test func listedPathsKeepTogetherWhateverSortsBeforeASlash() async throws {
    try site.write("a/x", "a/y/z", "a.b", "a b/c", "ab")
    try site.files.write("list", "a/y/z\na.b\nab\na/x\na b/c\na/y\n")
    #expect(try await site.transfer(["--files-from", "list"]).expect(0).summary().count("files") == 5)
    #expect(try Set(site.inbox()) == ["a", "a/x", "a/y", "a/y/z", "a.b", "a b", "a b/c", "ab"])
  }

  @Test(arguments: ["d", "a-name-of-twenty-bytes"])
  func aListedPathMayLieAsDeepAsInATree(name: String) async throws {
    let script = "import os\nfor _ in range(257): os.mkdir('\(name)'); os.chdir('\(name)'); open('f', 'w').write('x')"
    try await Command(["python3", "-c", script], folder: site.files.path).check()
    let deepest = String(repeating: name + "/", count: 256)
    try site.files.write("list", "\(deepest)f\n\(deepest)\(name)/f\n\(deepest)\(name)/g\n\(name)/f\n")
    let summary = try await site.transfer(["--files-from", "list"]).expect(3, saying: "folders deep").summary()
    #expect(try summary.count("files") == 2 && summary.count("failed") == 1)
    #expect(try await site.shell("find inbox -name f -printf '%d\\n' | sort -n") == "2\n257\n")
  }

  @Test(arguments: ["/file.%g", "*.%g"])
  func aLongListOfPatternsHoldsFromItsFirstLineToItsLast(format: String) async throws {
    try site.write("tree/file.0", "tree/file.1", "tree/file.30000", "tree/file.60000", "tree/file.60001")
    try await site.shell("seq -f '\(format)' 60000 > patterns")
    try await site.transfer(["tree", "--exclude-from", "patterns"]).expect(0)
    #expect(try site.inbox() == ["tree", "tree/file.0", "tree/file.60001"])
  }

  @Test func aLongListOfPathsSendsThoseAndNoOthers() async throws {
    try await site.shell("mkdir tree; seq -f tree/file.%g 6000 | xargs touch; seq -f tree/file.%g 1 2 6000 > list")
    try await site.transfer(["--files-from", "list"]).expect(0)
    #expect(try Set(site.inbox()) == Set(["tree"] + stride(from: 1, to: 6000, by: 2).map { "tree/file.\($0)" }))
  }

  @Test(arguments: [("huge", 1, "too large"), ("/dev/zero", 2, "NUL")])
  func whatCannotBeAListIsRefusedWithoutBeingRead(list: String, code: Int, cause: String) async throws {
    try await site.shell("truncate -s 2G huge")
    let receiver = try await site.receiver()
    let sender = site.send(["--files-from", list], to: receiver.address)
    let outcome = try await sender.under(["strace", "-f", "-o", "reads", "-e", "trace=read"]).run()
    try outcome.expect(code, saying: cause)
    #expect(try site.files.text("reads").split(separator: "\n").count < 1000)
  }

  @Test func aSlowWalkOverExcludedNamesIsNoDeadDisk() async throws {
    try await site.shell("mkdir tree; cd tree; seq -f %g.o 300 | xargs touch; echo text > z")
    let receiver = try await site.receiver()
    let slowDisk = ["strace", "-f", "-o", "/dev/null", "-e", "trace=statx", "-e", "inject=statx:delay_exit=20000"]
    try await site.send(["tree", "--exclude", "*.o", "--timeout", "3"], to: receiver.address).under(slowDisk).run()
      .expect(0)
    #expect(try site.inbox() == ["tree", "tree/z"])
  }
}
