import FoundationEssentials
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The rounds of one `Follower` over one session: an ordinary one at a time, and beside it one that overtakes.
struct Rounds: Sendable {
  let follower: Follower
  let session: PeerSession
  let sendPlan: SendPlan
  let plan: Walk.Plan
  let onEntry: (@Sendable (EntryReport) -> Void)?
  let progress: (@Sendable (TransferProgress) -> Void)?
  let onEvent: @Sendable (WatchEvent) -> Void
  private let isOvertaking = Locked(false)
  private let absence = Locked<String?>(nil)
  private let told = Locked<(count: Int?, trouble: Fault?, shortage: String?)>((nil, nil, nil))

  private var watch: SourceWatch { follower.watch }

  /// Ends only by throwing.
  func run() async throws {
    pending { $0.walkAgain(.now) }
    try await race {
      try await race {
        try await run(overtaking: false)
      } against: {
        try await run(overtaking: true)
      }
    } against: {
      try await followConnection()
    }
  }

  private func pending<Result>(_ body: (inout PendingChanges) -> Result) -> Result {
    watch.withPending(of: follower.peer, body)
  }

  private func followConnection() async throws {
    for await state in session.states {
      if state == .connected, absence.value != nil { pending { $0.walkAgain(.now) } }
      absence.value = if case .reconnecting(let reason) = state { reason } else { nil }
      watch.changes.notify()
    }
    try Task.checkCancellation()
    if case .lost(let error) = session.ending { throw error }
    throw Fault(.lost, "the peer has ended the session")
  }

  private func run(overtaking: Bool) async throws {
    while true {
      try Task.checkCancellation()
      let seen = watch.changes.count
      // The next ordinary round must come after all that an overtaking one has written.
      let (round, due): (WatchedRound?, Instant) = isOvertaking.withLock { isOvertaking in
        guard !isOvertaking, absence.value == nil else { return (nil, .never) }
        let round = watch.beginRound(for: follower.peer, overtaking: overtaking)
        isOvertaking = overtaking && round != nil
        return (round, round == nil ? pending { $0.nextRound(overtaking: overtaking) } : .never)
      }
      tellState()
      guard let round else {
        // A sleep that is cancelled keeps its memory until its time has come.
        _ = try await watch.changes.next(until: min(due, .now + .seconds(2))) {
          watch.changes.count == seen ? nil : ()
        }
        continue
      }
      watch.changes.notify()
      try await overtaking ? overtake(round) : send(round)
      watch.changes.notify()
    }
  }

  /// Whatever fails here is left to the next ordinary round.
  private func overtake(_ round: WatchedRound) async throws {
    defer { isOvertaking.value = false }
    let observer = TransferObserver { if [.transferred, .backedUp, .removed].contains($0.status) { onEntry?($0) } }
    if let counts = try? await transfer(round, observer) { onEvent(.round(TransferSummary(counts))) }
  }

  private func send(_ round: WatchedRound) async throws {
    let (isFirst, hasEntries) = (!follower.hasHadRound.value, Locked(false))
    let observer = TransferObserver(
      reporting: {
        hasEntries.value = true
        if isNews($0, in: round, isFirst: isFirst) { onEntry?($0) }
      }, progress: progress)
    do {
      let counts = try await transfer(round, observer)
      follower.hasHadRound.value = true
      let time = watch.end(round)
      onEvent(.round(TransferSummary(counts)))
      if let time { onEvent(.synced(until: Date.now.addingTimeInterval((time - .now) / .seconds(1)))) }
    } catch {
      let fault = Fault(ending: error, at: .sender)
      let isOver =
        [.declined, .invalidArgument].contains(fault.code) || !session.features.contains(.rounds) || Task.isCancelled
        || session.ending != nil || isFirst && fault.code == .destination && !hasEntries.value
      pending { $0.abandonRound(because: isOver ? nil : fault, .now) }
      if isOver { throw error }
    }
  }

  private func transfer(_ round: WatchedRound, _ observer: TransferObserver) async throws -> TransferCounts {
    var plan = plan
    plan.round = round
    if plan.localFolder != nil, round.scope.isWhole { try await offload("check") { [plan] in try plan.checkIsApart() } }
    return try await SendOperation(peerState: session.peerState, sendPlan: sendPlan, observer: observer)
      .send(plan, removal: follower.removal)
  }

  /// Notes what must be tried again. A failure is told once, when it has come twice.
  private func isNews(_ entry: EntryReport, in round: WatchedRound, isFirst: Bool) -> Bool {
    var path: [Name] { Array((entry.entry.path.names ?? []).dropFirst(plan.prefix.count)) }
    switch entry.entry.outcome {
    case .failed, .conflict:
      let cause = Fault(.other, entry.path == "." ? "the transfer has failed" : "\"\(entry.path)\" has failed")
      return pending { $0.fail(path, because: cause, .now) } == 2
    case SourceRemoval.changed, SourceRemoval.stillOpen:
      watch.revisit(path)
      return false
    case .skipped: return isFirst || !round.scope.isWhole && !entry.entry.outcome.isLeftToLaterRound
    case .unchanged: return isFirst
    default: return true
    }
  }

  private func tellState() {
    told.withLock { told in
      let (count, failure) = pending { ($0.count, $0.failure) }
      let trouble = absence.value.map { Fault(.lost, $0) } ?? failure
      let shortage = watch.shortage
      if let shortage, told.shortage == nil { onEvent(.polling(reason: shortage)) }
      if trouble != told.trouble || trouble == nil && count != told.count {
        onEvent(trouble.map { .stuck(PeerError($0)) } ?? (count == 0 ? .inStep : .waiting(changes: count)))
      }
      told = (count, trouble, shortage)
    }
  }
}
