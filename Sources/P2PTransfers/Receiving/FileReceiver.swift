import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Receives files and folders. It writes the chunks, and holds the queues between its workers:
///
///     entries ─► ReceivePlanner ─► wants … chunks ─► store ─► Publisher ─► settled
///                   └─► ContentChecker (resume checks, comparisons, deltas) ─┘
///                          └─► BasisScanner
final class FileReceiver: Receiving {
  enum Check {
    /// What an earlier run left, against its manifest.
    case kept(IncomingFile)
    /// The whole copy, against the digest of a source that grew.
    case whole(IncomingFile, Digest)
    /// The file that has the same digest, which is to be copied.
    case twin(IncomingFile, Twin)
  }

  struct State {
    var gate = EntryGate()
    var entries = Queue<Entry>()
    var requests = Queue<FileRequest>()
    /// Names that could not be linked to their group, and need contents of their own.
    var unlinked = Queue<LinkGroup.Member>()
    var files: [EntryID: IncomingFile] = [:]
    var checks = Queue<Check>()
    var comparisons = Queue<IncomingFile>()
    var deltas = Queue<IncomingFile>()
    var scans = Queue<BasisScanner.Scan>()
    var actions: [PublishAction] = []
    var queuedWeight: UInt64 = 0
    /// The files that have records for their manifests.
    var unrecorded: [IncomingFile] = []
    /// Streams that are inside `store`.
    var writers = 0
    var window = Limits.initialCredit
    /// The sender's answer to a `CopyProof`.
    var isMarkAbsent: Bool?

    /// Whether a flush would be worth its cost now: the batch is large, or little else will join it.
    var hasBatch: Bool {
      !actions.isEmpty && (files.isEmpty || queuedWeight >= min(window / 4, gate.outstanding / 2 + 1))
    }

    mutating func queue(_ action: PublishAction) {
      actions.append(action)
      queuedWeight += action.weight
    }

    mutating func remember(_ record: Manifest.Record, of incoming: IncomingFile) {
      if self[incoming].records.isEmpty { unrecorded.append(incoming) }
      self[incoming].records.append(record)
    }

    /// The caller holds each file, and releases it once its records are in the manifest.
    mutating func takeCheckpoints(includingFinished: Bool) -> [Checkpoint] {
      let files = unrecorded.filter {
        !self[$0].records.isEmpty && (includingFinished || !self[$0].receiveState.isOver)
      }
      unrecorded = []
      return files.map { incoming in
        defer { self[incoming].records = [] }
        self[incoming].receiveState.hold()
        return (incoming, self[incoming].records)
      }
    }
  }

  let transfer: Transfer
  let state = Locked(State())

  init(_ transfer: Transfer, incoming: IncomingTransfers) {
    self.transfer = transfer
    incoming.install(self)
  }

  func handle(_ message: SenderMessage) throws {
    try state.withLock { state in
      func update(_ entry: EntryID, _ change: (inout IncomingFile.State) throws -> Void) rethrows {
        guard let incoming = state.files[entry] else { return }
        try change(&state[incoming])
        advance(incoming, &state)
      }
      switch message {
      case .entries(let entries):
        try state.gate.admit(entries)
        state.entries.append(contentsOf: entries)
      case .endOfEntries:
        try state.gate.end()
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
        guard let incoming = state.files[attempt.entry], incoming.attempt == attempt else { return }
        state[incoming].allowedBlocks -= max(1, blocks.count)
        try demand(state[incoming].allowedBlocks >= 0, else: "blocks come that were not asked for")
        state[incoming].blockPages.append((blocks, isLast))
      case .lookedFor(let isAbsent):
        state.isMarkAbsent = isAbsent
      case .offer, .total, .bottleneck, .abort, .endOfStream:
        throw Fault.violation("a message about a stream concerns files")
      }
    }
    transfer.changes.notify()
  }

  func store(_ bytes: UnsafeRawBufferPointer, as header: ChunkHeader, _ timer: ActivityTimer) throws {
    var news: UInt64 = 0
    let claims = try state.withLock { state in
      try transfer.throwIfOver()
      let claims = try header.extents.map { extent -> (incoming: IncomingFile, isWhole: Bool)? in
        guard let incoming = state.files[extent.attempt.entry] else { return nil }
        let count = try state[incoming].receiveState.claim(extent)
        news.increase(by: count)
        return count > 0 ? (incoming, count == incoming.info.size && incoming.partial == nil) : nil
      }
      state.writers += 1
      return claims
    }
    var written: [(incoming: IncomingFile, result: Written)] = []
    defer { note(written) }
    var offset = 0
    for (extent, claim) in zip(header.extents, claims) {
      let part = bytes.part(from: offset, count: extent.payloadSize)
      offset += part.count
      guard let (incoming, isWhole) = claim else { continue }
      timer.begin(.disk)
      do {
        let checksum = part.count == bytes.count ? header.checksum : nil
        written.append((incoming, try write(part, extent, of: incoming, isWhole: isWhole, checksum: checksum)))
      } catch {
        written.append((incoming, .failed(try EntryFailure(error, at: incoming.location.path).outcome)))
      }
    }
    transfer.tally.withLock { $0.moved.increase(by: news) }
  }

  private enum Written {
    case whole
    case part(Manifest.Record?)
    case failed(Outcome)
  }

  private func write(
    _ bytes: UnsafeRawBufferPointer, _ extent: Extent, of incoming: IncomingFile, isWhole: Bool, checksum: Checksum?
  ) throws -> Written {
    if extent.kind == .hole {
      try incoming.file?.writeHole(extent.range)
      return .part(nil)
    }
    if isWhole {
      try incoming.file?.create(bytes, incoming.info.attributes, incoming.location.imprint)
      return .whole
    }
    try incoming.file?.write(bytes, at: extent.range.lowerBound)
    return .part(
      incoming.partial.map { _ in Manifest.Record(range: extent.range, checksum: checksum ?? Checksum(of: bytes)) })
  }

  private func note(_ written: [(incoming: IncomingFile, result: Written)]) {
    let needsAttention = state.withLock { state in
      for (incoming, result) in written {
        switch result {
        case .whole: state[incoming].isFinished = true
        case .part(let record): if let record { state.remember(record, of: incoming) }
        case .failed(let outcome): state[incoming].receiveState.giveUp(outcome)
        }
        release(incoming, &state)
      }
      state.writers -= 1
      return state.hasBatch || !state.requests.isEmpty || !state.checks.isEmpty
        || written.contains { state[$0.incoming].isWatched }
    }
    if needsAttention || transfer.isOver { transfer.changes.notify() }
  }

  func update<Result>(_ incoming: IncomingFile, _ body: (inout IncomingFile.State) throws -> Result) rethrows -> Result
  {
    try state.withLock { try body(&$0[incoming]) }
  }

  func release(_ incoming: IncomingFile, _ state: inout State) {
    state[incoming].receiveState.release()
    advance(incoming, &state)
  }

  /// Passes a file on to whoever must act next.
  private func advance(_ incoming: IncomingFile, _ state: inout State) {
    switch state[incoming].receiveState.nextStep() {
    case nil:
      return
    case .askForCommit:
      return transfer.tellSender(.ask(incoming.attempt, .commit))
    case .verify(let digest):
      state[incoming].receiveState.hold()
      return state.checks.append(.whole(incoming, digest))
    case .publish:
      let file = state[incoming]
      state.queue(
        .file(incoming, isFinished: file.isFinished, isSame: file.isSameAsExisting, resumedBytes: file.resumedBytes))
    case .giveUp(let outcome):
      state[incoming].records = []
      state.queue(.decided(incoming.location, outcome, size: incoming.info.size, partial: incoming.partial))
    case .startOver(let attempt, let info):
      state[incoming].records = []
      if info.isAnotherFile { incoming.location.extras?.linkGroup?.strangers.withLock { $0.insert(attempt.entry) } }
      let growth = info.size - min(info.size, incoming.info.size)
      state.requests.append(
        FileRequest(
          location: incoming.location, attempt: attempt, info: info, unchargedBytes: growth,
          predecessor: incoming.partial))
    }
    state.files[incoming.location.id] = nil
  }

  func askForBlocks(in range: Range<UInt64>, scale: Int, of incoming: IncomingFile) {
    update(incoming) { $0.allowedBlocks += 2 * (range.count >> scale) + 4 }
    transfer.tellSender(.ask(incoming.attempt, .blocks(range, scale: scale)))
  }

  func want(_ extents: [Extent]) { for page in extents.pages(of: 4096) { transfer.tellSender(.want(page)) } }
  func want(_ ranges: [Range<UInt64>], of incoming: IncomingFile) { want(ranges.map { Extent(incoming.attempt, $0) }) }

  /// Tells the sender of bytes that it need not send.
  func noteAlreadyPresent(_ count: Int) {
    guard count != 0 else { return }
    transfer.tally.withLock { tally in
      tally.alreadyPresent = UInt64(clamping: min(Int(tally.alreadyPresent) + count, Int(Limits.number)))
      transfer.tellSender(.alreadyPresent(tally.alreadyPresent))
    }
  }
}
