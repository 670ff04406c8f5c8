import TestSupport
import Testing

/// What the end of a transfer tells people and scripts.
@Suite(.takesTurns) struct SummaryTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: [">/dev/full", ">/dev/full 2>&1"])
  func eventsThatCannotBeWrittenAreAFailure(redirection: String) async throws {
    try site.write("file")
    let receiver = try await site.receiver()
    let outcome = try await site.send(["file"], to: receiver.address)
      .under(["sh", "-c", "exec \"$@\" \(redirection)", "sh"]).run().expect(1)
    #expect(outcome.errors.contains("No space left") != redirection.contains("2>"))
    try site.expectCopy(of: "file")
  }

  @Test func aRerunCountsOnlyWhatHasCrossedTheLink() async throws {
    try site.files.write("image", noise(8.mebibytes))
    let receiver = try await site.receiver()
    let (sender, relay) = try await site.startAndStall(
      ["image", "--chunk-size", "64K"], to: receiver, after: 5.mebibytes)
    try await site.waitForKeptBytes(atLeast: 4.mebibytes)
    try await sender.killAndWait()
    relay.reset()

    let outcome = try await site.send(["image"], to: receiver.address).run().expect(0)
    let summary = try outcome.summary()
    let crossed = Double(try summary.count("bytes") - summary.count("resumed_bytes")) / Double(1.mebibytes)
    try await receiver.process.waitForErrors(containing: "Resumed")
    for text in [outcome.errors, receiver.process.errors] {
      let shown = try #require(text.firstMatch(of: /1 file \(([\d.]+) MiB of 8.0 MiB\)/), "\(text)")
      #expect(try abs(#require(Double(shown.1)) - crossed) < 0.1)
    }
    guard case .number(let seconds) = summary.fields["seconds"] else { throw TestFailure("no time in \(summary)") }
    let rate = try #require(outcome.errors.firstMatch(of: /([\d.]+) (.)iB\/s/), "\(outcome)")
    let unit: Double = rate.2 == "K" ? 1.0 / 1024 : rate.2 == "G" ? 1024 : 1
    #expect(try abs(#require(Double(rate.1)) * unit * seconds / crossed - 1) < 0.25)
  }

  @Test func holesAndUnchangedBlocksMakeNoRate() async throws {
    try site.files.write("image", noise(4.mebibytes))
    try await site.transfer(["image"]).expect(0, saying: "1 file (4.0 MiB)")
    try await site.shell("echo more >> image; truncate -s 1G sparse")
    for name in ["image", "sparse"] {
      let outcome = try await site.transfer([name]).expect(0, saying: "B of ")
      #expect(!outcome.errors.contains("B/s"), "\(outcome)")
    }
  }
}
