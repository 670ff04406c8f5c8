import TestSupport
import Testing

@Suite(.takesTurns) struct WatchedSpoolTests {
  private let site: Site

  init() throws {
    site = try Site()
    try site.files.makeFolder("tree")
  }

  @Test func aFileGoesOnlyWhenItsWriterHasClosedIt() async throws {
    let watcher = try await site.watchLocally("--remove-source")
    let writer = try await Command.shell("cat > \(site.files["tree/scan"])").with { $0.input = .pipe }.start()
    try await writer.write("half")
    try await site.waitFor("tree/scan", holding: "half")
    try site.write("tree/done")
    try await waitUntil("the closed file to go") { !site.files.exists("tree/done") }
    #expect(site.files.exists("tree/scan") && !site.files.exists("inbox/tree/scan"))
    try await writer.write(" and half")
    writer.closeInput()
    try await waitUntil("the scan to go") { !site.files.exists("tree/scan") }
    #expect(try site.files.text("inbox/tree/scan") == "half and half" && watcher.process.isRunning)
  }

  @Test func aFileWaitsForItsAge() async throws {
    let watcher = try await site.watchLocally("--remove-source", "--min-age", "1h")
    try await site.shell("cd tree; echo young > young; echo soon > soon; touch -d '-3598 seconds' soon")
    try await waitUntil("the older file to go") { !site.files.exists("tree/soon") }
    #expect(try site.paths(in: "inbox/tree") == ["soon"] && site.paths(in: "tree") == ["young"])
    try await watcher.stop().expect(0)
  }

  @Test func aNameThatComesAgainLosesNoEarlierFile() async throws {
    let watcher = try await site.watchLocally("--remove-source")
    for word in ["first", "second", "third"] {
      try site.files.write("tree/scan", word)
      try await waitUntil("the \(word) to go: \(watcher.process.output)") { !site.files.exists("tree/scan") }
    }
    let kept = try Tree(site.files["inbox"]).items.values.map { String(decoding: $0.contents, as: UTF8.self) }
    #expect(Set(kept).isSuperset(of: ["first", "second", "third"]))
  }

  @Test func aFileStaysUntilEveryPeerHasIt() async throws {
    let (one, other) = (try await site.receiver(), try await site.receiver(["--dir", "second"]))
    let relay = try Relay(to: other.port)
    let watcher = try await site.watch("--remove-source", "--to", relay.address, to: one.address)
    relay.stall { _ in true }
    try site.write("tree/scan")
    try await site.waitFor("inbox/tree/scan", holding: "tree/scan")
    #expect(site.files.exists("tree/scan"))
    relay.resume()
    try await waitUntil("the scan to go: \(watcher.process.output)") { !site.files.exists("tree/scan") }
    #expect(site.files.exists("second/tree/scan"))
  }
}
