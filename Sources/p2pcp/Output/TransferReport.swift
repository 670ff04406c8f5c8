import P2PSystem
import PeerTransfer

/// All that is shown of one transfer with one peer: its row, its entries, and at the end exactly one summary.
final class TransferReport: Sendable {
  enum Role { case sender, receiver }

  private struct State {
    var title = ""
    var isDryRun = false
    var session: PeerSession?
    /// The parts that have ended, and what is known of the running one, for the case that it fails.
    var (ended, running) = (TransferSummary(), TransferSummary())
    var lastProgressEvents = [Instant](repeating: .longAgo, count: 5)
    var isReconnecting = false
    var isFinished = false
  }

  let peer: String
  private let role: Role
  private let console: Console
  /// Comes before each path, where several peers share the output.
  private let label: String
  private let start = Instant.now
  private let state = Locked(State())

  init(_ role: Role, peer: String, isOneOfMany: Bool = false, console: Console) {
    (self.role, self.peer, self.console) = (role, peer, console)
    label = isOneOfMany ? printable(peer.utf8) + ": " : ""
  }

  /// Runs `body`, and meanwhile shows when the session is reconnecting.
  func following(_ session: PeerSession, _ body: () async throws -> Void) async rethrows {
    state.withLock { $0.session = session }
    let watcher = Task { for await change in session.states { show(change) } }
    defer { watcher.cancel() }
    try await body()
  }

  /// Adds one part to the transfer. `body` passes `onEntry` and `onProgress` to the library.
  func part(_ title: String, isDryRun: Bool, _ body: () async throws -> TransferSummary) async rethrows {
    state.withLock { ($0.title, $0.isDryRun, $0.running) = (label + title, isDryRun, TransferSummary()) }
    defer { showRow(nil) }
    let summary = try await body()
    state.withLock { ($0.ended, $0.running) = ($0.ended + summary, TransferSummary()) }
  }

  var onEntry: @Sendable (EntryReport) -> Void { { self.show($0) } }

  /// Nil when nobody looks, which spares the sender a walk to find the total.
  var onProgress: (@Sendable (TransferProgress) -> Void)? {
    guard console.showsProgress || console.style.writesJSON else { return nil }
    return { self.show($0) }
  }

  /// Replaces the bar, until there is progress again.
  func showStatus(_ text: String) { showRow(statusRow(text)) }

  /// Tells how the transfer ended. Whatever the library still reports after this is not shown.
  func finish(_ failure: Failure?) -> ExitCode {
    showRow(nil)
    let state = state.withLock { state in
      state.isFinished = true
      return state
    }
    var summary = state.ended + state.running
    var code = ExitCode.success
    if let failure {
      code = console.report(failure, peer: peer)
      summary.noteFailure(after: .now - start)
    } else {
      console.say(summary.sentence(role, peer: printable(peer.utf8), isDryRun: state.isDryRun))
      if !summary.isComplete {
        let failure = Failure(exitCode: .partial, code: "incomplete", message: "some entries failed or were skipped")
        code = console.report(failure, peer: peer)
      }
    }
    console.emit(Event(summary, code: code, link: state.session?.link, peer: peer))
    return code
  }

  /// For a peer that was not even tried, because of a failure that has been reported for all of them.
  func abandon(with code: ExitCode) {
    var summary = TransferSummary()
    summary.noteFailure(after: .zero)
    console.emit(Event(summary, code: code, link: nil, peer: peer))
  }

  private func show(_ entry: EntryReport) {
    let isDryRun: Bool? = state.withLock { state in
      state.running.note(entry)
      return state.isFinished ? nil : state.isDryRun
    }
    // Nothing happens at the receiver in a dry run, and its log must not say otherwise.
    guard let isDryRun, role == .sender || !isDryRun else { return }
    let isRoutine = entry.status == .unchanged || (entry.status == .transferred && role == .sender && !isDryRun)
    guard !isRoutine || console.style.level == .verbose else { return }
    console.waitForRoom()
    console.emit(Event(entry, peer: peer))
    let level: Console.Level = entry.status == .failed ? .quiet : entry.status == .skipped ? .normal : .verbose
    if isDryRun, entry.status == .transferred {
      if !console.style.writesJSON { console.list(label + entry.path.description) }
    } else if level <= console.style.level {
      let status = entry.status == .backedUp ? "backed up" : entry.status.rawValue
      console.say("\(label)\(status) \(entry.path)" + (entry.reason.map { ": " + printable($0.utf8) } ?? ""), at: level)
    }
  }

  private func show(_ progress: TransferProgress) {
    state.withLock { state in
      guard !state.isFinished else { return }
      state.running.note(progress)
      // The library keeps the pace within a part, but a transfer may have many short ones.
      if Instant.now - state.lastProgressEvents[0] > .seconds(1) {
        state.lastProgressEvents = state.lastProgressEvents.dropFirst() + [Instant.now]
        console.emit(Event(progress, after: state.ended, peer: peer))
      }
      guard console.showsProgress, !state.isReconnecting else { return }
      guard progress.isAccepted else { return console.screen.show(statusRow("waiting for it to accept…"), for: self) }
      let bar = ProgressBar(
        title: state.title, bytes: progress.bytes, totalBytes: progress.totalBytes, files: progress.files,
        totalFiles: progress.totalFiles, bytesPerSecond: progress.bytesPerSecond)
      console.screen.show({ bar.row(width: $0, usesColour: Terminal.usesColour) }, for: self)
    }
  }

  private func show(_ change: PeerSession.State) {
    guard case .reconnecting(let reason) = change else { return state.withLock { $0.isReconnecting = false } }
    state.withLock { $0.isReconnecting = true }
    guard !state.withLock(\.isFinished) else { return }
    let text = "\(printable(reason.utf8)); " + (role == .sender ? "reconnecting…" : "waiting for it to return…")
    console.emit(Event("reconnecting", peer: peer, ["reason": reason]))
    console.say("\(printable(peer.utf8)): \(text)", at: .verbose)
    showStatus(text)
  }

  private func statusRow(_ text: String) -> Screen.Row {
    let line = "\(printable(peer.utf8)): \(text)"
    return { line.fitted(to: $0) }
  }

  private func showRow(_ row: Screen.Row?) {
    guard console.showsProgress else { return }
    state.withLock { if !$0.isFinished { console.screen.show(row, for: self) } }
  }
}
