import P2PSystem
import PeerTransfer
import TestSupport
import Testing

@Suite struct WatchingTests {
  @Test func changesFollowUntilTheTaskIsCancelled() async throws {
    let (files, sent, isInStep) = (try Scratch(), Locked<[Int]>([]), Locked(false))
    try files.write("tree/a", "one")
    try files.write("tree/b", "other")
    let watching = Task {
      try await withLocalSession(into: RawPath(files["disk"])) { session in
        try await session.watch([.file(RawPath(files["tree"]))]) { event in
          if case .round(let summary) = event, summary.files > 0 { sent.withLock { $0.append(summary.files) } }
          isInStep.value = if case .inStep = event { true } else { false }
        }
      }
    }
    try await waitUntil("the first round") { isInStep.value }
    try files.write("tree/a", "two")
    try await waitUntil("the second round") { sent.value.count == 2 && isInStep.value }
    #expect(try sent.value == [2, 1] && files.text("disk/tree/a") == "two")
    watching.cancel()
    await #expect(throws: CancellationError.self) { try await watching.value }
  }
}
