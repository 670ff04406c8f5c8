import TestSupport
import Testing

/// What even an admitted sender cannot touch.
@Suite(.takesTurns) struct ConfinementTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: [["--into", ".."], ["--into", "a/../../outside"], ["--as", ".."], ["--as", "../escaped"]])
  func aPathThatLeadsOutIsAUsageError(options: [String]) async throws {
    try site.write("file")
    try await site.transfer(["file"] + options).expect(2)
    #expect(try Tree(site.files.path).paths == ["file", "inbox"])
  }

  @Test func anAbsoluteFolderIsAUsageError() async throws {
    try site.write("file")
    try await site.transfer(["file", "--into", site.files["outside"]]).expect(2)
    #expect(try Tree(site.files.path).paths == ["file", "inbox"])
  }

  /// A link on the way to an entry is refused, and one that has the entry's own name is replaced.
  @Test(arguments: [
    (["file", "--into", "door"], 3), (["file", "--as", "window"], 0), (["folder", "--as", "door"], 0),
  ])
  func aLinkThatTheSenderHasMadeIsNeverFollowed(arguments: [String], code: Int) async throws {
    try site.write("file", "folder/file", "outside/file")
    try await site.shell("ln -s ../outside door; ln -s ../outside/file window")
    let outside = try Tree(site.files["outside"])
    try await site.transfer(["door", "window"]).expect(0)
    let outcome = try await site.transfer(arguments, receiving: ["--on-conflict", "overwrite"])
    try outcome.expect(code, saying: code == 0 ? "Sent 1 file" : "has a file or link of that name")
    if code == 0 { try site.expectCopy(of: arguments[0], as: arguments[2]) }
    #expect(try Tree(site.files["outside"]) == outside)
  }

  @Test func theNamesOfUnfinishedThingsAreRefused() async throws {
    try site.write("tree/.p2pcp/file", "tree/deep/.P2PCP-x", "tree/fine")
    let outcome = try await site.transfer(["tree", "--as", "."]).expect(3)
    #expect(outcome.paths("failed") == ["deep/.P2PCP-x"] && outcome.paths("skipped") == [".p2pcp"])
    for arguments in [["tree/fine", "--into", ".p2pcp"], ["-", "--as", ".p2pcp-x"]] {
      try await site.transfer(arguments).expect(3, saying: "names that start with .p2pcp are reserved")
    }
    #expect(try site.inbox() == ["deep", "fine"])
  }

  @Test func theReceiversKeyFileAndConfigurationAreRefused() async throws {
    try site.write("tree/team.key", "tree/settings/peers", "tree/fine")
    try await site.shell("mkdir inbox; cp \(site.keyFile) inbox/team.key")
    let receiver = try await Receiver(
      site.recv(["--key-file", "inbox/team.key"]).setting("P2PCP_HOME", to: site.files["inbox/settings"]))
    let before = try ["team.key", "settings"].map { try Tree(site.files["inbox/" + $0]) }
    let outcome = try await site.send(["tree", "--as", "."], to: receiver.address).run().expect(3)
    #expect(outcome.paths("failed") == ["settings/peers", "team.key"])
    for arguments in [["tree/settings/peers", "--into", "settings"], ["-", "--as", "team.key"]] {
      try await site.send(arguments, to: receiver.address).run().expect(3, saying: "the receiver's own configuration")
    }
    #expect(try ["team.key", "settings"].map { try Tree(site.files["inbox/" + $0]) } == before)
    #expect(site.files.exists("inbox/fine"))
  }

  @Test func dotNamesAreRefusedDirectlyInTheHomeFolderAtAnyDepth() async throws {
    try site.write("ada/.bashrc", "ada/.ssh/authorized_keys", "ada/project/.gitignore")
    let receiver = try await Receiver(site.recv().setting("HOME", to: site.files.makeFolder("inbox/ada")))
    let outcome = try await site.send(["ada"], to: receiver.address).run().expect(3, saying: "home")
    #expect(outcome.paths("failed") == ["ada/.bashrc", "ada/.ssh/authorized_keys"])
    #expect(!site.files.exists("inbox/ada/.bashrc") && !site.files.exists("inbox/ada/.ssh"))
    try site.expectCopy(of: "ada/project")
  }

  @Test(arguments: ["file", "-"])
  func aTransferPastTheLargestSizeIsRefused(source: String) async throws {
    let file = try site.files.write("file", noise(2.mebibytes))
    let receiver = try await site.receiver(["--max-size", "1M"])
    let outcome = try await site.send([source], to: receiver.address).with { $0.input = .file(file) }.run()
    try outcome.expect(1, saying: "--max-size")
    #expect(outcome.events("error").map { $0.text("code") } == ["limit"])
    #expect(!site.files.exists("inbox/file") && !site.files.exists("inbox/stdin"))
  }
}
