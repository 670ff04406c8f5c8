import P2PExchange
import P2PSystem
import P2PWire
import PeerTransfer

/// What a browser wants to send or to fetch. As with a peer's `Offer`, nothing moves until it is accepted.
///
/// It is one request, one tus upload, or all that was picked at once on the page.
package final class WebTransfer: Sendable {
  package enum Direction: Sendable { case upload, download }

  package struct Subject: Sendable {
    package let direction: Direction
    /// The first few names at the top level, and how many there are.
    package var names: [RawPath]
    package var count = 1
    /// Nil where it is unknown.
    package var size: UInt64?
    package var files = 1
    /// False for a range that leaves the browser wanting more: what follows it, or what has not been served before it.
    package var isFinal = true
    package var canResume = true
  }

  private struct State {
    var lastHeard = Instant.now
    var requests = 0
    var hasArrival = false
    var isGivenUp = false
    var waitsForDrop = false
    /// Set once there is nothing more to do.
    var receipt: Receipt?
  }

  package let subject: Subject
  package let address: String
  let transfer: Transfer
  /// Resolved by `accept`, and by the end of the transfer.
  let decision = Promise<Void>()
  private let start = Instant.now
  private let state = Locked(State())

  init(_ subject: Subject, from address: String) {
    (self.subject, self.address) = (subject, address)
    transfer = Transfer(end: subject.direction == .upload ? .receiver : .sender)
    transfer.tally.withLock { $0.total = subject.size.map { ($0, UInt64(subject.files)) } }
    transfer.whenOver { [decision] in decision.resolve(.success(())) }
  }

  /// Lets it go ahead, and waits for its end. Cancelling the task ends it.
  package func accept(
    onEntry: (@Sendable (EntryReport) -> Void)?, progress: (@Sendable (TransferProgress) -> Void)?
  ) async throws -> TransferSummary {
    transfer.observer.value = TransferObserver(reporting: onEntry, progress: progress)
    transfer.noteAcceptance()
    decision.resolve(.success(()))
    return try await exposed { TransferSummary(try await transfer.completion()) }
  }

  /// Makes a download keep back its end for a moment, so that a small one too can be seen to be dropped.
  package var waitsForDrop: Bool {
    get { state.withLock { $0.waitsForDrop } }
    set { state.withLock { $0.waitsForDrop = newValue } }
  }

  /// Whether the browser has given up a download before its end, or an upload before anything of it came.
  package var cameToNothing: Bool {
    let (state, moved) = (state.value, transfer.tally.withLock { $0.moved })
    return state.isGivenUp && (subject.direction == .download || moved == 0 && !state.hasArrival)
  }

  /// Tells the browser why not, unless the transfer is over already.
  func refuse(because error: any Error) { transfer.abort(error) }

  /// Returns once the transfer is over, as it is when the browser leaves.
  package func waitForEnd() async { _ = try? await transfer.outcome.value }

  package var lastHeard: Instant? { state.withLock { $0.lastHeard } }

  /// Whether the browser shows that it is still there. It has no heartbeat, and so gets a moment.
  package func isHeard(after moment: Instant) async throws -> Bool {
    func hasSpoken() -> Bool { state.withLock { $0.lastHeard > moment } }
    while !transfer.isOver, !hasSpoken(), Instant.now < moment + .seconds(2) {
      try await Task.sleep(for: .milliseconds(50))
    }
    return !transfer.isOver && hasSpoken()
  }

  /// Keeps the transfer alive for as long as the request runs.
  func include(_ request: Request) {
    state.withLock { ($0.requests, $0.lastHeard) = ($0.requests + 1, .now) }
    request.atEnd { [self] _ in
      state.withLock { ($0.requests, $0.lastHeard) = ($0.requests - 1, .now) }
      state.withLock(\.receipt).map(transfer.finish)
    }
  }

  /// Makes the transfer succeed when the running request ends. With `--once` the process ends with the transfer, so
  /// the browser must have its answer first.
  func complete(_ receipt: Receipt) {
    state.withLock { $0.receipt = receipt }
    if state.withLock(\.requests) == 0 { transfer.finish(receipt) }
  }

  func isSilent(for duration: Duration) -> Bool {
    state.withLock { $0.requests == 0 && Instant.now - $0.lastHeard > duration }
  }

  func isRunning(for client: String, sinceBefore time: Instant) -> Bool {
    address == client && start < time && !transfer.isOver
  }

  /// For a browser that has left, or has taken back all or part of what it had announced.
  func noteGivenUp() { if !transfer.isOver { state.withLock { $0.isGivenUp = true } } }

  func noteArrival() { state.withLock { $0.hasArrival = true } }

  func lose(_ cause: String) {
    noteGivenUp()
    transfer.abort(Fault(.lost, cause))
  }

  func noteHeard() { state.withLock { $0.lastHeard = .now } }

  func noteMoved(_ count: Int) {
    noteHeard()
    transfer.tally.withLock { tally in
      tally.moved += UInt64(count)
      tally.summary.carriedBytes += count
    }
  }

  /// Counts and reports an entry. It may wait for whoever reads the reports.
  func settle(_ path: BytePath, as outcome: Outcome, size: UInt64) {
    transfer.count([SettledEntry(outcome, size: size, path: path)])
    transfer.deliverReports()
  }
}
