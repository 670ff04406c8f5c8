import TestSupport
import Testing

/// What scripts and people are shown.
@Suite(.takesTurns) struct OutputTests {
  let site: Site

  init() throws { site = try Site() }

  @Test func bothEndsWriteTheDocumentedEvents() async throws {
    try site.files.write("tree/large", noise(2.mebibytes))
    let receiver = try await site.receiver(["--once"])
    let sent = try await site.send(["tree", "--limit", "2MiB/s"], to: receiver.address).run().expect(0)
    let received = try await receiver.process.finish().expect(0)
    let fields = [
      "progress": "peer bytes total_bytes bytes_per_second",
      "summary": "peer exit_code durable files unchanged backed_up skipped failed bytes resumed_bytes wire_bytes "
        + "seconds streams rtt_ms limited_by",
    ]
    for end in [sent, received] {
      #expect(Event.all(in: end.output).count == end.output.count { $0 == "\n" })
      for (kind, names) in fields {
        let event = try #require(end.events(kind).last, "\(kind)")
        #expect(names.split(separator: " ").filter { event.fields[String($0)] == nil } == [])
      }
      let summary = try end.summary()
      #expect(end.events("summary").count == 1 && summary.flag("durable") == true)
      #expect(["exit_code", "files", "bytes", "resumed_bytes"].map(summary.number) == [0, 1, 2.mebibytes, 0])
      #expect(try end.events("progress").count <= 5 * (summary.count("seconds") + 1))
    }
    #expect(sent.events("entry").isEmpty)
    let entry = try #require(received.events("entry").first { $0.text("path") == "tree/large" })
    #expect(entry.text("status") == "transferred" && entry.number("size") == 2.mebibytes)
    #expect(try await receiver.listening.text("fingerprint") == site.p2pcp(["id"], at: .receiver).line())
    #expect(receiver.listening.fields["code"] == nil)
  }

  @Test func theSummarySaysWhenNothingWasFlushed() async throws {
    try site.write("file")
    let outcome = try await site.transfer(["file"], receiving: ["--no-sync"]).expect(0, saying: "not flushed")
    #expect(try outcome.summary().flag("durable") == false)
    try site.expectCopy(of: "file")
  }

  @Test(arguments: [([], 1), (["-q"], 0)])
  func withoutATerminalThereIsOnlyTheSummary(options: [String], lines: Int) async throws {
    try site.write("file")
    let receiver = try await site.receiver()
    let outcome = try await site.p2pcp(
      ["send", "file", "--key-file", site.keyFile, "--to", receiver.address] + options
    )
    .run().expect(0)
    #expect(outcome.output == "" && outcome.errors.count { $0 == "\n" } == lines, "\(outcome)")
  }

  @Test func aTerminalGetsABarThatFitsAndHasNoColourIfAsked() async throws {
    try site.files.write("a long name for a narrow terminal", noise(2.mebibytes))
    let receiver = try await site.receiver()
    let command = site.p2pcp(["send", "a long name for a narrow terminal", "--limit", "1M", "--to", receiver.address])
    let screen = try await command.setting("P2PCP_KEY_FILE", to: site.keyFile).setting("NO_COLOR", to: "1")
      .onTerminal(columns: 50).run().expect(0, saying: "Sent 1 file").output
    let bars = screen.replacing(/\e\[[0-9;?]*[A-Za-z]/, with: "\r").split { $0.isNewline }.filter { $0.contains("%") }
    #expect(!bars.isEmpty && bars.allSatisfy { $0.count <= 50 }, "\(screen)")
    #expect(!screen.contains(/\e\[[0-9;]*m/))
  }

  @Test func escapeSequencesInNamesStayText() async throws {
    let name = "\u{1B}]0;title\u{7}\u{9B}2J\u{202E}"
    try site.write("tree/" + name, "tree/taken" + name, "inbox/tree/taken\(name)/file")
    let receiver = try await site.receiver(["--once", "-v"])
    let sent = try await site.send(["tree", "-v"], to: receiver.address).run().expect(3)
    let missing = try await site.send(["gone" + name], to: receiver.address).run().expect(1)
    for end in [sent, missing, try await receiver.process.finish()] {
      #expect(
        !(end.output + end.errors).unicodeScalars.contains { "\u{1B}\u{7}\u{9B}\u{202E}".unicodeScalars.contains($0) })
      #expect(end.errors.contains(#"\x1b]0;title"#))
    }
    #expect(sent.paths("failed") == ["tree/taken" + name])
  }

  @Test(.needsNamespaces) func anEscapeSequenceInTheSendersNameStaysText() async throws {
    try site.write("file")
    let host = try await Lab().host("\u{1B}[2Jalpha")
    let receiver = try await Receiver(host.command(site.recv(["--once", "--name", "beta"])))
    try await host.run(site.send(["file"], to: receiver.address)).expect(0)
    let shown = try await receiver.process.finish().expect(0, saying: "alpha")
    #expect(!(shown.output + shown.errors).contains("\u{1B}"))
  }
}
