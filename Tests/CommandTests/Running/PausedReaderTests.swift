import Glibc
import TestSupport
import Testing

/// A listener whose `--json` goes to a reader that has paused after the first line.
@Suite(.takesTurns) struct PausedReaderTests {
  /// Their events are more than a pipe holds.
  private static let fileCount = 1000

  let site: Site

  init() async throws {
    site = try Site()
    try await site.shell("mkfifo gate events; mkdir tree; cd tree; seq \(Self.fileCount) | xargs touch")
  }

  /// The reader goes on when a line is written to `gate`.
  private func transfer(to options: [String]) async throws -> (listener: Child, reader: Child) {
    let script = #"{ read -r line; printf '%s\n' "$line"; read -r _ < gate; cat; } < events"#
    let reader = try await Command.shell(script).with { $0.folder = site.files.path }.start()
    let listener = try await site.recv(options).under(["sh", "-c", #"exec "$@" > events"#, "sh"]).start()
    let port = try await reader.waitForEvent("listening").count("port")
    try await site.send(["tree"], to: "127.0.0.1:\(port)").run().expect(0)
    try await listener.waitForErrors(containing: "Received")
    return (listener, reader)
  }

  @Test func aListenerForOneTransferWaitsForItsReader() async throws {
    let (listener, reader) = try await transfer(to: ["--once"])
    // The pause is the fault: it outlasts the two seconds that a lasting listener gives its reader.
    try await Task.sleep(for: .seconds(3))
    try await site.shell("echo > gate")
    try await listener.finish().expect(0)
    let events = try await reader.finish().expect(0)
    #expect(events.paths("transferred").count { $0.hasPrefix("tree/") } == Self.fileCount)
    #expect(try events.summary().count("files") == Self.fileCount)
  }

  @Test func aListenerThatIsStoppedWithEventsUnreadFails() async throws {
    let (listener, reader) = try await transfer(to: [])
    listener.signal(SIGTERM)
    try await listener.finish().expect(1, saying: "dropped")
    withExtendedLifetime(reader) {}
  }

  @Test func aListenerThatHasDroppedEventsFailsAlsoAfterItsReaderHasCaughtUp() async throws {
    // Long paths make the megabytes of events that a listener keeps.
    let folders = (0..<14).map { _ in String(repeating: "x", count: 250) }.joined(separator: "/")
    try await site.shell("mkdir -p tree/\(folders); cd tree/\(folders); seq 1500 | xargs touch")
    let (listener, reader) = try await transfer(to: [])
    try await site.shell("echo > gate")
    try site.write("last")
    let port = try await reader.waitForEvent("listening").count("port")
    try await waitUntil("the reader to catch up") {
      try await site.send(["last"], to: "127.0.0.1:\(port)").run().expect(0)
      return listener.errors.contains("lines were dropped")
    }
    listener.signal(SIGTERM)
    try await listener.finish().expect(1)
  }
}
