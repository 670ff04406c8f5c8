import P2PSystem
import PeerTransfer

/// All that is shown of one transfer with one peer: its row, its entries, and at the end exactly one summary.
final class TransferReport: Sendable {
  enum Role {
    case sender, receiver, sharer, fetcher

    var sends: Bool { self == .sender || self == .sharer }
    /// It has asked for the transfer, and has dialled.
    var leads: Bool { self == .sender || self == .fetcher }
  }

  /// So many backups are named without `-v`, and so many arrivals are remembered.
  private static let few = 10

  private struct State {
    var title = ""
    var isDryRun = false
    var verifies = false
    var hasFoundCopy = false
    var canResume = true
    var session: PeerSession?
    /// The parts that have ended, and what is known of the running one, for the case that it fails.
    var (ended, running) = (TransferSummary(), TransferSummary())
    /// Of the running part.
    var progress: TransferProgress?
    var lastProgressEvents = [Instant](repeating: .longAgo, count: 5)
    var isReconnecting = false
    var isFinished = false
    var firstArrivals: [RawPath] = []
    var hasRounds = false
  }

  let peer: String
  private let role: Role
  private let origin: Event.Origin?
  private let console: Console
  /// Comes before each path, where several peers share the output.
  private let label: String
  /// Set if its progress is shown with that of many others, and not in a row of its own.
  private let place: FleetReport.Place?
  private let start = Instant.now
  private let state = Locked(State())

  init(
    _ role: Role, peer: String, isOneOfMany: Bool = false, place: FleetReport.Place? = nil, origin: Event.Origin? = nil,
    console: Console
  ) {
    (self.role, self.peer, self.place, self.origin, self.console) = (role, peer, place, origin, console)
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
  func part(
    _ title: String, isDryRun: Bool, verifies: Bool = false, canResume: Bool = true,
    _ body: () async throws -> TransferSummary
  )
    async rethrows
  {
    state.withLock {
      ($0.title, $0.isDryRun, $0.canResume, $0.running) = (title, isDryRun, canResume, TransferSummary())
      $0.verifies = verifies
    }
    defer { removeRow() }
    let summary = try await body()
    state.withLock { ($0.ended, $0.running, $0.progress) = ($0.ended + summary, TransferSummary(), nil) }
  }

  /// For a transfer that this end has asked for.
  func part(_ title: String, _ options: SendOptions, _ body: () async throws -> TransferSummary) async rethrows {
    try await part(title, isDryRun: options.isDryRun || options.verifies, verifies: options.verifies, body)
  }

  /// Tells of one round of a run that follows changes, if it is the first or has done something.
  func add(round: TransferSummary) {
    var round = round.asRound
    let (isFirst, arrivals) = state.withLock { ($0.hasRounds.turnOn(), exchange(&$0.firstArrivals, with: [])) }
    if !isFirst { round.forgetRoutine(after: state.withLock(\.ended)) }
    state.withLock { ($0.ended, $0.running, $0.progress) = ($0.ended + round, TransferSummary(), nil) }
    if !role.leads { removeRow() }
    guard isFirst || round.files + round.deleted + round.removed > 0 else { return }
    // Rounds run side by side, and the names may be another's.
    let count = round.files + round.deleted
    let isNamed = !arrivals.isEmpty && arrivals.count == min(count, Self.few) && console.style.level != .verbose
    let sentence = round.sentence(role, peer: printable(peer.utf8), isDryRun: false)
    console.say(
      Timestamp.now.formatted("%T ", isLocal: true) + sentence
        + (isNamed ? " " + Format.title(arrivals, of: count) : ""))
  }

  var glance: TransferGlance {
    let state = state.value
    let idle: TransferGlance.Phase = state.hasRounds ? .watching : .waiting
    return TransferGlance(
      peer: peer, origin: origin, sends: role.sends, title: state.title,
      phase: state.isReconnecting ? .reconnecting : state.progress?.isAccepted == true ? .running : idle,
      isDryRun: state.isDryRun, bar: ProgressBar(state.progress, after: state.ended),
      summary: state.ended + state.running,
      link: state.session?.link, firstPaths: state.firstArrivals)
  }

  /// Whether a rerun would go on from what has arrived of the last part.
  var canResume: Bool { state.withLock(\.canResume) }

  var onEntry: @Sendable (EntryReport) -> Void { onEntry(noting: nil) }

  func onEntry(noting note: (@Sendable (EntryReport) -> Void)?) -> @Sendable (EntryReport) -> Void {
    {
      note?($0)
      self.show($0)
    }
  }

  /// Nil when nobody looks, which spares the sender a walk to find the total. `p2pcp status` may look at a listener.
  var onProgress: (@Sendable (TransferProgress) -> Void)? {
    guard console.showsProgress || console.style.writesJSON || !role.leads else { return nil }
    return { self.show($0) }
  }

  /// Replaces the bar, until there is progress again.
  func showStatus(_ text: String) { state.withLock { if !$0.isFinished { draw(status: text) } } }

  /// Another receiver has found that this peer passed on wrong bytes.
  @Sendable func showAlteration() {
    let message = "\(Format.quoted(peer)) has passed on altered data, which was noticed and fetched elsewhere"
    let hint = "It is no longer used for forwarding. Check that machine's memory, and its p2pcp."
    console.report(Failure(exitCode: .success, code: "altered", message: message, hint: hint), peer: peer)
  }

  /// Tells how the transfer ended. Whatever the library still reports after this is not shown.
  ///
  /// `noting` runs before the summary, so that whoever has read that finds the transfer ended.
  func finish(_ failure: Failure?, noting: (Failure?) -> Void = { _ in }) -> ExitCode {
    removeRow()
    let state = state.withLock { state in
      state.isFinished = true
      return state
    }
    var summary = state.ended + state.running
    var failure = failure
    if let arrivals = glance.arrivals, !role.sends, !state.hasRounds, console.style.level != .verbose {
      console.say("\(role.leads ? label : printable(peer.utf8) + ": ")received \(arrivals)")
    }
    if role == .sharer, !state.isDryRun, !state.hasRounds, summary.files + summary.carriedBytes > 0 {
      console.say("\(printable(peer.utf8)): \(failure == nil ? "downloaded" : "was downloading") \(state.title)")
    }
    if failure != nil {
      summary.noteFailure(after: .now - start)
    } else if state.verifies || summary.differences > 0 {
      console.say(summary.verdict(peer: printable(peer.utf8)))
      if !summary.isComplete {
        failure = .incomplete(summary.differences > 0 ? "the copy differs" : "some entries could not be compared")
        if summary.differences > 0, role.leads {
          failure?.hint =
            state.hasFoundCopy
            ? "If the source is the right one, copy it again with -c, and for attributes with -a."
            : "Give the operands of the copy, and --snapshot for the latest of its snapshots."
        }
      }
    } else {
      let sentence = summary.sentence(role, peer: printable(peer.utf8), isDryRun: state.isDryRun)
      console.say(sentence + (state.session?.link.remark ?? ""))
      if console.style.level == .quiet, let losses = summary.graveLosses { console.say(label + losses, at: .quiet) }
      if !summary.isComplete { failure = Failure.incomplete("some entries failed or were skipped") }
    }
    let code = failure.map { console.report($0, peer: peer, origin: origin) } ?? .success
    noting(failure)
    place?.show(code == .success ? .done : .failed)
    emit(Event(summary, code: code, error: failure?.message, link: state.session?.link, peer: peer))
    return code
  }

  /// For a peer that was not even tried, because of a failure that has been reported for all of them.
  func abandon(with failure: Failure) {
    var summary = TransferSummary()
    summary.noteFailure(after: .zero)
    emit(Event(summary, code: failure.exitCode, error: failure.message, link: nil, peer: peer))
  }

  private func emit(_ event: @autoclosure () -> Event) {
    guard console.style.writesJSON else { return }
    var event = event()
    event.add(origin)
    console.emit(event)
  }

  private func show(_ entry: EntryReport) {
    let isVerbose = console.style.level == .verbose
    let found: (Bool, Int)? = state.withLock { state in
      state.running.note(entry)
      let isNamed =
        entry.status == .transferred ? !role.sends || state.hasRounds : entry.status == .deleted && state.hasRounds
      if isNamed, !state.isDryRun, state.firstArrivals.count < Self.few {
        state.firstArrivals.append(entry.path)
      }
      return state.isFinished ? nil : (state.isDryRun, state.running.backedUp)
    }
    // Nothing happens at a listener in a dry run, and its log must not say otherwise.
    guard let (isDryRun, backups) = found, role.leads || !isDryRun else { return }
    if entry.status == .unchanged || entry.status == .differs && entry.difference != .missing {
      state.withLock { $0.hasFoundCopy = true }
    }
    if let difference = entry.difference { return show(difference, of: entry) }
    let isNews = isDryRun || entry.grew || entry.reason != nil
    let isRoutine =
      entry.status == .unchanged || (entry.status == .transferred && role == .sender && !isNews)
      || (entry.status == .removed && !isDryRun)
    guard !isRoutine || isVerbose else { return }
    console.waitForRoom()
    emit(Event(entry, peer: peer, isSender: role.sends))
    let isNotable =
      entry.status == .skipped && !entry.isNotKept || entry.status == .backedUp && backups < Self.few
      || entry.status == .transferred && entry.reason != nil && role.sends
    let level: Console.Level = entry.status == .failed ? .quiet : isNotable ? .normal : .verbose
    guard isDryRun || level <= console.style.level else { return }
    let path = entry.status == .removed ? entry.source ?? entry.path : entry.path
    if isDryRun, let verb = [.transferred: "", .deleted: "deleting ", .removed: "removing "][entry.status] {
      if !console.style.writesJSON { console.list(label + verb + path.description) }
    } else if level <= console.style.level {
      let status = entry.status == .backedUp ? "backed up" : entry.isCorrected ? "corrected" : entry.status.rawValue
      console.say("\(label)\(status) \(path)" + (entry.reason.map { ": " + printable($0.utf8) } ?? ""), at: level)
    }
  }

  private func show(_ difference: EntryReport.Difference, of entry: EntryReport) {
    console.waitForRoom()
    guard !console.style.writesJSON else { return emit(Event(difference, of: entry, peer: peer)) }
    let isPlain = difference == .missing || difference == .extra && entry.path != "."
    let reason = isPlain ? "" : ": " + printable((entry.reason ?? "").utf8)
    console.list("\(label)\(difference.rawValue) \(entry.path)\(reason)")
  }

  private func show(_ progress: TransferProgress) {
    state.withLock { state in
      guard !state.isFinished else { return }
      state.running.note(progress)
      state.progress = progress
      // The library keeps the pace within a part, but a transfer may have many short ones.
      if Instant.now - state.lastProgressEvents[0] > .seconds(1) {
        state.lastProgressEvents = state.lastProgressEvents.dropFirst() + [Instant.now]
        emit(Event(progress: ProgressBar(progress, after: state.ended), peer: peer))
      }
      guard console.showsProgress, !state.isReconnecting else { return }
      guard progress.isAccepted else { return draw(status: "waiting for it to accept…") }
      let bar = ProgressBar(progress, after: TransferSummary(), title: label + state.title)
      if let place { return place.show(.running(bar)) }
      console.screen.show({ bar.row(width: $0, usesColour: Terminal.usesColour) }, for: self)
    }
  }

  private func show(_ change: PeerSession.State) {
    guard case .reconnecting(let reason) = change else { return state.withLock { $0.isReconnecting = false } }
    state.withLock { $0.isReconnecting = true }
    guard !state.withLock(\.isFinished) else { return }
    let text = "\(printable(reason.utf8)); " + (role.leads ? "reconnecting…" : "waiting for it to return…")
    emit(Event("reconnecting", peer: peer, ["reason": reason]))
    console.say("\(printable(peer.utf8)): \(text)", at: .verbose)
    showStatus(text)
  }

  private func draw(status text: String) {
    guard console.showsProgress else { return }
    if let place { return place.show(.waiting(text)) }
    let line = "\(printable(peer.utf8)): \(text)"
    console.screen.show({ line.fitted(to: $0) }, for: self)
  }

  private func removeRow() {
    guard console.showsProgress, place == nil else { return }
    state.withLock { if !$0.isFinished { console.screen.show(nil, for: self) } }
  }
}
