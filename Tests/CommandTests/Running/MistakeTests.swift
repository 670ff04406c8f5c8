import TestSupport
import Testing

/// Each everyday mistake gets one message that names it, and its own exit code.
@Suite(.takesTurns) struct MistakeTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("file")
  }

  private func expectOneMessage(_ outcome: Child.Outcome, at place: SourceLocation = #_sourceLocation) {
    #expect(outcome.errors.split(separator: "\n").count { $0.hasPrefix("p2pcp: ") } == 1, sourceLocation: place)
  }

  @Test(arguments: [
    ("send file --stremas 2", "--streams"), ("send file --streams 65", "1 to 64"), ("send file --chunk-size 1K", "64K"),
    ("send file --limit fast", "--limit"), ("send file --compress max", "--compress"), ("send", "nothing to send"),
    ("send file sub/file", "file"), ("send file sub --as x", "--as"), ("send file --on-conflict skip", "ssh://"),
    ("send - --to 127.0.0.1:0", "one peer"), ("recv --port 70000", "--port"), ("recv --ask", "terminal"),
    ("recv --on-conflict keep", "overwrite"), ("sned file", "send"), ("trust 12 --name beta", "fingerprint"),
    ("send file -P 2222", "host:PORT"), ("send file --filter P_x", "--exclude"),
    ("send file --max-delete 3", "--delete"),
    ("send file --delete --remove-source", "a second run"), ("send file --backup-dir old", "recv --backup-dir"),
    ("send --exec date", "--as"), ("recv --chmod 664", "664,2775"), ("recv --allow all", "delete"),
    ("recv --with beta", "--share"), ("get file", "--from"), ("share file sub/file", "two shares"),
    ("trust nobody", "known peer"), ("a:x b:y c:z", "one login"),
    ("send file --bwlimit=fast", "bytes a second"), ("send ftp://host/file", "http"),
    ("recv --name a:b --bind 127.0.0.1 --no-advertise", "colon"),
  ])
  func badUsageIsExplained(line: String, cause: String) async throws {
    try site.write("sub/file")
    let (words, nobody) = (line.split(separator: " ").map(String.init), try ClosedPort())
    let outcome = try await site.p2pcp(words + (words[0] == "send" ? ["--to", nobody.address] : [])).run()
    expectOneMessage(try outcome.expect(2, saying: cause))
    #expect(outcome.output == "")
  }

  @Test func withoutATerminalNobodyIsAskedForAPeer() async throws {
    try await site.p2pcp(["send", "file"]).run().expect(2, saying: "--to")
  }

  @Test func aMissingSourceSendsNothing() async throws {
    let outcome = try await site.transfer(["file", "flie"]).expect(1, saying: "flie", "no such file")
    expectOneMessage(outcome)
    #expect(try outcome.summary().number("exit_code") == 1)
    #expect(try site.inbox() == [])
  }

  @Test func aWrongKeyIsRefusedAndIsNoTransfer() async throws {
    try await site.p2pcp(["keygen", "other.key"]).check()
    let receiver = try await site.receiver(["--once"])
    let outcome = try await site.p2pcp(["send", "file", "--to", receiver.address, "--key-file", "other.key"]).run()
    expectOneMessage(try outcome.expect(4, saying: "key"))
    try await site.p2pcp(["send", "file", "--to", receiver.address]).run().expect(4, saying: "--key-file")
    #expect(try site.inbox() == [])

    try await site.send(["file"], to: receiver.address).run().expect(0)
    try await receiver.process.finish().expect(0)
  }

  @Test func aPortThatRefusesIsNamed() async throws {
    let nobody = try ClosedPort()
    let outcome = try await site.send(["file"], to: nobody.address).run().expect(5, saying: nobody.address, "refused")
    expectOneMessage(outcome)
    #expect(try outcome.summary().number("exit_code") == 5)
  }

  @Test func aLinkThatDiesIsGivenUpOnTime() async throws {
    try site.files.write("large", noise(4.mebibytes))
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    relay.stall(afterBytes: 1.mebibytes)
    let outcome = try await site.send(["large", "--timeout", "3"], to: relay.address).run()
    expectOneMessage(try outcome.expect(5, saying: "again"))
    #expect(!site.files.exists("inbox/large"))
  }

  @Test func aBusyPortIsNamed() async throws {
    let first = try await site.receiver()
    let second = try await site.recv(["--port", "\(first.port)"]).run()
    expectOneMessage(try second.expect(1, saying: "\(first.port)", "--port"))
  }

  @Test(arguments: ["shut", "shut/new", "file"])
  func aFolderThatCannotBeWrittenFailsAtTheStart(folder: String) async throws {
    try await site.shell("mkdir -m 555 shut")
    let outcome = try await site.recv(["--dir", folder]).unprivileged.run().expect(1, saying: folder)
    expectOneMessage(outcome)
    #expect(outcome.events("listening").isEmpty)
  }

  @Test func aNewKeyIsPrivateAndNeverOverwritten() async throws {
    try await site.p2pcp(["keygen", "new.key"]).check()
    let key = try Tree(site.files["new.key"])
    #expect(try site.files.text("new.key").wholeMatch(of: /[0-9a-f]{64}\n/) != nil && key.items[""]?.mode == 0o600)
    expectOneMessage(try await site.p2pcp(["keygen", "new.key"]).run().expect(1, saying: "new.key"))
    #expect(try Tree(site.files["new.key"]) == key)
  }

  @Test(arguments: [
    #"printf '\357\273\277%s\r\n\r\n' $key > saved"#, "echo \" $key \" | tr a-f A-F > saved; chmod 666 saved",
    "printf %s $key | fold -w 16 > real; ln -s real saved",
  ])
  func aKeyFileWorksHoweverItWasSaved(script: String) async throws {
    try await site.shell("key=$(cat \(site.keyFile)); " + script)
    try await site.transfer(["file"], receiving: ["--key-file", "saved"]).expect(0)
  }

  @Test(arguments: [
    ("true", "no such file"), (": > saved", "empty"), ("echo $key | cut -c 2- > saved", "63"),
    ("echo $key | iconv -t UTF-16 > saved", "UTF-16"),
  ])
  func aKeyFileThatCannotBeUsedIsExplained(script: String, cause: String) async throws {
    try await site.shell("key=$(cat \(site.keyFile)); " + script)
    expectOneMessage(try await site.recv(["--key-file", "saved"]).run().expect(1, saying: "saved", cause))
  }
}
