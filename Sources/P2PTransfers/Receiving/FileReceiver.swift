import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Receives files and folders, from whatever `SendingEnd`. It writes the chunks, and passes each file on, only forward:
///
///     entries ─► ReceivePlanner ─► ContentChecker ─► chunks, or the OrderedWriter ─► Publisher ─► settled
///                   planned         checking          gathering                       ready
package final class FileReceiver: Receiving {
  struct State {
    var gate = EntryGate()
    /// For the `ReceivePlanner`. Each file among the entries of a pipe or a browser has its `OrderedFile`.
    var pages = Queue<[Entry]>()
    var orderedFiles = Queue<OrderedFile>()
    /// The sender's answer to a `CopyProof`.
    var isMarkAbsent: Bool?
    /// For the `ContentChecker`, the `OrderedWriter` and the `Publisher`.
    var checks = Queue<Check>()
    var unwritten = Queue<IncomingFile>()
    var round = PublishQueue()
    /// Those that are being checked or gathered.
    var files: [EntryID: IncomingFile] = [:]
    /// Streams that are inside `store`.
    var writers = 0
    /// Ends the transfer, once the files that do fit have arrived.
    var lackOfRoom: Fault?

    var isRoundDue: Bool { round.isDue(outstanding: gate.outstanding, isGathering: !files.isEmpty) }

    mutating func remember(_ record: Manifest.Record, of incoming: IncomingFile) {
      if self[incoming].records.isEmpty { round.unrecorded.append(incoming) }
      self[incoming].records.append(record)
    }

    /// The caller holds each file, and releases it once its records are in the manifest.
    mutating func takeCheckpoints(includingFinished: Bool) -> [Checkpoint] {
      let files = exchange(&round.unrecorded, with: []).filter {
        !self[$0].records.isEmpty && (includingFinished || !self[$0].receiveState.isOver)
      }
      return files.map { incoming in
        self[incoming].receiveState.hold()
        return (incoming, exchange(&self[incoming].records, with: []))
      }
    }
  }

  package let transfer: Transfer
  let sender: any SendingEnd
  let state = Locked(State())
  /// The planner waits on the transfer's own signal.
  let (checkerSignal, writerSignal, publisherSignal) = (WorkSignal(), WorkSignal(), WorkSignal())

  package init(_ transfer: Transfer, from sender: any SendingEnd) { (self.transfer, self.sender) = (transfer, sender) }

  /// The way to every change that may make a file ready.
  func change<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    let (result, isRoundDue) = try state.withLock { (try body(&$0), $0.isRoundDue) }
    if isRoundDue { publisherSignal.wake() }
    return result
  }

  func update<Result>(_ incoming: IncomingFile, _ body: (inout IncomingFile.State) throws -> Result) rethrows -> Result
  {
    try state.withLock { try body(&$0[incoming]) }
  }

  /// For a sender whose files come in order, and that may therefore announce them at any time.
  package func announce(_ entries: [Entry], _ file: OrderedFile?) throws {
    state.withLock { state in
      state.round.isPatient = true
      if let file { state.orderedFiles.append(file) }
    }
    try handle(.entries(entries))
  }

  package func handle(_ message: SenderMessage) throws {
    try change { state in
      func update(_ entry: EntryID, _ change: (inout IncomingFile.State) throws -> Void) rethrows {
        guard let incoming = state.files[entry] else { return }
        try change(&state[incoming])
        advance(incoming, &state)
        checkerSignal.changes.notify()
      }
      switch message {
      case .entries(let entries):
        try state.gate.admit(entries)
        if !entries.isEmpty { state.pages.append(entries) }
        transfer.changes.notify()
      case .endOfEntries:
        try state.gate.end()
        state.round.isPatient = false
        publisherSignal.wake()
      case .commit(let attempt, let digest):
        try update(attempt.entry) {
          if $0.receiveState.attempt == attempt { try $0.receiveState.commit(digest: digest) }
        }
      case .revise(let attempt, let info):
        try update(attempt.entry) { try $0.receiveState.revise(attempt, info) }
      case .withdraw(let entry, let outcome):
        update(entry) { $0.receiveState.giveUp(outcome) }
      case .digest(let attempt, let digest):
        update(attempt.entry) { if $0.receiveState.attempt == attempt { $0.digest = digest } }
      case .blocks(let attempt, let blocks, let isLast):
        try update(attempt.entry) { file in
          guard file.receiveState.attempt == attempt else { return }
          file.allowedBlocks -= max(1, blocks.count)
          try demand(file.allowedBlocks >= 0, else: "blocks come that were not asked for")
          file.blockPages.append((blocks, isLast))
        }
      case .lookedFor(let isAbsent):
        state.isMarkAbsent = isAbsent
        transfer.changes.notify()
      case .offer, .total, .bottleneck, .abort, .endOfStream:
        throw Fault.violation("a message about a stream concerns files")
      }
    }
  }

  /// Passes on what has been planned, for one lock and one frame.
  func carryOut(_ plans: [Plan]) {
    var (wants, alreadyPresent): ([Extent], UInt64) = ([], 0)
    change { state in
      for plan in plans {
        switch plan {
        case .settle(let action):
          alreadyPresent.increase(by: action.keptBytes)
          state.round.append(action)
        case .check(let check):
          if let incoming = check.incoming { state.files[incoming.location.id] = incoming }
          queue(check, &state)
          if case .compare(let incoming) = check { sender.tell(.ask(incoming.attempt, .digest)) }
        case .gather(let incoming, _) where incoming.location.ordered != nil:
          state.files[incoming.location.id] = incoming
          state.unwritten.append(incoming)
          writerSignal.wake()
        case .gather(let incoming, let patches):
          state.files[incoming.location.id] = incoming
          let missing = incoming.missingAtStart
          for range in missing.ranges { state[incoming].receiveState.need(range) }
          if case let resumedBytes = incoming.info.size - missing.count, resumedBytes > 0 {
            alreadyPresent.increase(by: resumedBytes)
            state[incoming].resumedBytes = resumedBytes
            state[incoming].receiveState.hold()
            queue(.kept(incoming), &state)
          }
          guard !patches else {
            queue(.patch(incoming), &state)
            continue
          }
          wants += missing.ranges.map { Extent(incoming.attempt, $0) }
          if incoming.info.size == 0 { state[incoming].receiveState.approve() }
          release(incoming, &state)
        }
      }
    }
    want(wants)
    noteAlreadyPresent(Int(alreadyPresent))
  }

  func queue(_ check: Check, _ state: inout State) {
    state.checks.append(check)
    checkerSignal.wake()
  }

  func release(_ incoming: IncomingFile, _ state: inout State) {
    state[incoming].receiveState.release()
    advance(incoming, &state)
  }

  /// Runs a worker's last step on a file, and releases the file.
  func finishWork(on incoming: IncomingFile, _ body: () throws -> Void) throws {
    var failure: Outcome?
    do { try body() } catch { failure = try outcome(of: error, for: incoming) }
    change { state in
      if let failure { state[incoming].receiveState.giveUp(failure) }
      release(incoming, &state)
    }
  }

  /// Throws an error that ends the transfer now.
  func outcome(of error: any Error, for incoming: IncomingFile) throws -> Outcome {
    guard error is NoRoom, incoming.location.ordered == nil else {
      return try EntryFailure(error, at: incoming.location.path).outcome
    }
    let fault = Fault(writing: "\"\(incoming.location.path)\"", error)
    state.withLock { $0.lackOfRoom = $0.lackOfRoom ?? fault }
    return .failed("the receiver has no space for it")
  }

  /// Passes a file on to whoever must act next.
  private func advance(_ incoming: IncomingFile, _ state: inout State) {
    switch state[incoming].receiveState.nextStep() {
    case nil:
      return
    case .askForCommit:
      return sender.tell(.ask(incoming.attempt, .commit))
    case .verify(let digest):
      state[incoming].receiveState.hold()
      return queue(.whole(incoming, digest), &state)
    case .publish:
      state.round.append(state[incoming].publication.take() ?? .publish(ReadyFile(incoming, state[incoming])))
    case .giveUp(let outcome):
      (state[incoming].records, state[incoming].publication) = ([], nil)
      state.round.append(.abandoned(incoming, outcome))
    case .startOver(let attempt, let info):
      state[incoming].records = []
      if info.isAnotherFile { incoming.location.extras?.hardLinkGroup?.strangers.withLock { $0.insert(attempt.entry) } }
      var request = FileRequest(incoming.location, attempt, info)
      (request.chargedBytes, request.predecessor) = (incoming.info.size, incoming.partial)
      queue(.plan(request), &state)
    }
    state.files[incoming.location.id] = nil
  }

  func askForBlocks(in range: Range<UInt64>, scale: Int, of incoming: IncomingFile) {
    update(incoming) { $0.allowedBlocks += 2 * (range.count >> scale) + 4 }
    sender.tell(.ask(incoming.attempt, .blocks(range, scale: scale)))
  }

  func want(_ extents: [Extent]) { for page in extents.pages(of: 4096) { sender.tell(.want(page)) } }
  func want(_ ranges: [Range<UInt64>], of incoming: IncomingFile) { want(ranges.map { Extent(incoming.attempt, $0) }) }

  /// Tells both ends what has become of paths that are no entries.
  func report(_ results: [LateResult]) {
    let longest = results.reduce(1) { max($0, $1.path.bytes.count) }
    for page in results.pages(of: max(1, Limits.frame / 2 / (longest + 256))) { sender.tell(.late(page)) }
    transfer.count(results.map(SettledEntry.init))
  }

  /// Tells the sender of bytes that it need not send.
  func noteAlreadyPresent(_ count: Int) {
    guard count != 0 else { return }
    transfer.tally.withLock { tally in
      tally.alreadyPresent = UInt64(clamping: min(Int(tally.alreadyPresent) + count, Int(Limits.number)))
      sender.tell(.alreadyPresent(tally.alreadyPresent))
    }
  }
}
