import TestSupport
import Testing

/// What is said where a newcomer would otherwise be misled.
@Suite(.takesTurns) struct WordingTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("file")
  }

  @Test(.needsNamespaces) func aPeerThatIsNotFoundIsExplained() async throws {
    let alpha = try await Lab().host("alpha", lans: [])
    try alpha.home.write("file", "text")
    try await alpha.p2pcp("trust", String(repeating: "ab", count: 32), "--name", "Desktop").check()
    let cases = [
      ("dekstop", 5, "Did you mean Desktop?"), ("root@server", 2, "root@server:dir"), ("a/b", 2, "--to a --into b"),
      ("a,b", 2, "--to a --to b"),
    ]
    for (peer, code, words) in cases {
      try await alpha.p2pcp("send", "file", "--to", peer).run().expect(code, saying: words)
    }
    #expect(try await alpha.p2pcp("peers", "--wait", "0").check().contains("paired both ways"))
  }

  @Test func pipedInputAndLinksAreNoticed() async throws {
    try await site.send([], to: ClosedPort().address).with { $0.input = .pipe }.run().expect(2, saying: "send - --as")
    try await site.shell("ln -s file latest")
    try await site.transfer(["latest"]).expect(0, saying: "sent as a link; -L sends its contents")
  }

  @Test func aReceiverNamesAFewArrivalsAndTheirBackups() async throws {
    try site.write("inbox/file")
    let receiver = try await site.receiver(["--once"])
    try await site.send(["file"], to: receiver.address).run().expect(0, saying: "kept as .p2pcp-backups/20")
    try await receiver.process.finish().expect(0, saying: "received file\n", "kept as .p2pcp-backups/20")
  }

  @Test func aNarrowTerminalKeepsWordsAndTheCodeWhole() async throws {
    let receiver = try await site.keylessRecv(["--dir", "a rather long name for a folder"]).onTerminal(columns: 40)
      .start()
    try await receiver.waitForScreen(/\RPairing code: \d{3} \d{3}\R/)
    #expect(receiver.output.split(whereSeparator: \.isNewline).filter { $0.count > 40 && $0.contains(" ") } == [])
  }

  @Test func anOfferOfManyFilesShowsTheirSize() async throws {
    try await site.shell("mkdir many; cd many; for name in $(seq 1500); do echo 1234567 > $name; done")
    let receiver = try await site.keylessRecv(["--ask", "--key-file", site.keyFile]).onTerminal().start()
    let address = try await receiver.waitForScreen(/127[0-9.]+:\d+/)
    let sender = try await site.send(["many"], to: String(address)).with {
      $0.arguments.removeAll { $0.word == "--json" }
    }.start()
    try await receiver.answer("(1,500 files, 11.7 KiB)", with: "n")
    try await sender.finish().expect(4)
  }
}
