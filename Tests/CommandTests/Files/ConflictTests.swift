import TestSupport
import Testing

/// What happens to what the receiver has already.
@Suite(.takesTurns) struct ConflictTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: [
    ("backup", 0, ["notes": "notes", "notes.~1~": "inbox/notes.~1~"]),
    ("rename", 0, ["notes": "inbox/notes", "notes (2)": "notes", "notes.~1~": "inbox/notes.~1~"]),
    ("overwrite", 0, ["notes": "notes", "notes.~1~": "inbox/notes.~1~"]),
    ("skip", 3, ["notes": "inbox/notes", "notes.~1~": "inbox/notes.~1~"]),
  ])
  func theReceiverChoosesWhatBecomesOfADifferentFile(policy: String, code: Int, left: [String: String]) async throws {
    try site.write("notes", "inbox/notes", "inbox/notes.~1~")
    let summary = try await site.transfer(["notes"], receiving: ["--on-conflict", policy]).expect(code).summary()
    #expect(try site.paths(in: "inbox") == left.keys.sorted())
    #expect(try site.backupTexts(of: "notes") == (policy == "backup" ? ["inbox/notes"] : []))
    for (name, text) in left { #expect(try site.files.text("inbox/" + name) == text) }
    #expect(summary.number("backed_up") == (policy == "backup" ? 1 : 0))
    #expect(summary.number("skipped") == (policy == "skip" ? 1 : 0))
  }

  @Test func theLongestNamesAreShortenedToBeNumberedAndKeptApart() async throws {
    let names = ["1", "2"].map { String(repeating: "é", count: 127) + $0 }
    for name in names { try site.write(name, "inbox/" + name) }
    try await site.transfer(names, receiving: ["--on-conflict", "rename"]).expect(0)
    let texts = try site.inbox().map { try site.files.text("inbox/" + $0) }
    #expect(texts.sorted() == (names + names.map { "inbox/" + $0 }).sorted())
  }

  @Test(arguments: ["echo other > file", "chmod 600 file", "touch -d 2001-01-01 file"])
  func aHardLinkedFileIsNeverChangedInPlace(change: String) async throws {
    try await site.shell("mkdir inbox; echo text > snapshot; ln snapshot inbox/file; cp -p snapshot file; \(change)")
    let snapshot = try Tree(site.files["snapshot"])
    try await site.transfer(["file"], receiving: ["--on-conflict", "overwrite"]).expect(0)
    try site.expectCopy(of: "file")
    #expect(try Tree(site.files["snapshot"]) == snapshot)
  }

  @Test func anUnchangedFileKeepsItsSetuidBit() async throws {
    try await site.shell("mkdir inbox; echo text > file; chmod 4755 file; cp -p file inbox/file")
    try await site.transfer(["file"]).expect(0)
    #expect(try await site.shell("stat -c %a inbox/file") == "4755\n")
  }

  @Test(arguments: ["backup", "overwrite"])
  func aFileNeverReplacesAFolder(policy: String) async throws {
    try site.write("work", "other", "inbox/work/thesis")
    let folder = try Tree(site.files["inbox/work"])
    let outcome = try await site.transfer(["work", "other"], receiving: ["--on-conflict", policy])
    #expect(try outcome.expect(3, saying: "folder").paths("failed") == ["work"])
    #expect(try Tree(site.files["inbox/work"]) == folder)
    #expect(try site.inbox() == ["other", "work", "work/thesis"])
  }

  @Test func aFolderTakesTheNameOfAFileThatIsBackedUp() async throws {
    try site.write("work/thesis", "inbox/work")
    try await site.transfer(["work"]).expect(0)
    try site.expectCopy(of: "work")
    #expect(try site.backupTexts(of: "work") == ["inbox/work"])
  }

  @Test func unchangedAndMerelyTouchedFilesAreNotSentAgain() async throws {
    try site.files.write("tree/large", noise(3.mebibytes))
    try site.files.write("tree/small", noise(200.kibibytes))
    try await site.transfer(["tree"]).expect(0)
    for change in ["true", "touch -d 2001-01-01 tree/large tree/small"] {
      try await site.shell(change)
      let rerun = try await site.transfer(["tree", "-v"]).expect(0)
      #expect(rerun.paths("unchanged") == ["tree/large", "tree/small"])
      #expect(try rerun.summary().count("wire_bytes") < 100.kibibytes)
      try site.expectCopy(of: "tree")
    }
  }

  @Test func aRerunAfterAHalfFailedRunLeavesTheTreeOfOneCleanRun() async throws {
    try site.write("tree/a", "tree/secret", "tree/shut/b", "tree/z")
    try await site.shell("chmod 0 tree/secret tree/shut")
    let receiver = try await site.receiver()
    let command = site.send(["tree"], to: receiver.address).unprivileged
    let first = try await command.run().expect(3, saying: "permission denied")
    #expect(first.paths("failed") == ["tree/secret", "tree/shut"])
    try site.expectCopy(of: "tree/z")

    try await site.shell("chmod 700 tree/secret tree/shut")
    try await command.run().expect(0)
    try site.expectCopy(of: "tree")
    #expect(try Tree(site.files["inbox"]).leftovers == [])
  }
}
