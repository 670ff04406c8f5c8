import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Receives files and folders. It writes the chunks, and holds the queues between its three chores:
///
///     entries ─► Planner ─► wants … chunks ─► store ─► Publisher ─► settled
///                   └─► Examiner (resume checks, comparisons, deltas) ─┘
final class FileReceiver: Receiving {
  enum Check {
    /// What an earlier run left, against its manifest.
    case kept(Arrival)
    /// The whole copy, against the digest of a source that grew.
    case whole(Arrival, Digest)
  }

  struct State {
    var gate = EntryGate()
    var entries = Queue<Entry>()
    var requests = Queue<FileRequest>()
    var arrivals: [EntryID: Arrival] = [:]
    var checks = Queue<Check>()
    var comparisons = Queue<Arrival>()
    var deltas = Queue<Arrival>()
    var conclusions: [Conclusion] = []
    var concludedWeight: UInt64 = 0
    /// The arrivals that have records for their manifests.
    var unrecorded: [Arrival] = []
    /// Streams that are inside `store`.
    var writers = 0
    var window = Limits.initialCredit

    /// Whether a flush would be worth its cost now: the batch is large, or little else will join it.
    var hasBatch: Bool {
      !conclusions.isEmpty && (arrivals.isEmpty || concludedWeight >= min(window / 4, gate.outstanding / 2 + 1))
    }

    mutating func conclude(_ conclusion: Conclusion) {
      conclusions.append(conclusion)
      concludedWeight += conclusion.weight
    }
  }

  let transfer: Transfer
  let state = Locked(State())

  init(_ transfer: Transfer, incoming: Incoming) {
    self.transfer = transfer
    incoming.install(self)
  }

  func handle(_ message: SenderMessage) throws {
    try state.withLock { state in
      func update(_ entry: EntryID, _ change: (Arrival) throws -> Void) rethrows {
        guard let arrival = state.arrivals[entry] else { return }
        try change(arrival)
        advance(arrival, &state)
      }
      switch message {
      case .entries(let entries):
        try state.gate.admit(entries)
        state.entries.append(contentsOf: entries)
      case .endOfEntries:
        try state.gate.end()
      case .commit(let attempt, let digest):
        try update(attempt.entry) { if $0.attempt == attempt { try $0.assembly.commit(digest: digest) } }
      case .revise(let attempt, let info):
        try update(attempt.entry) { try $0.assembly.revise(attempt, info) }
      case .withdraw(let entry, let outcome):
        update(entry) { $0.assembly.giveUp(outcome) }
      case .digest(let attempt, let digest):
        update(attempt.entry) { if $0.attempt == attempt { $0.digest = digest } }
      case .blocks(let attempt, let blocks, let isLast):
        guard let arrival = state.arrivals[attempt.entry], arrival.attempt == attempt else { return }
        arrival.description.allowance -= max(1, blocks.count)
        try demand(arrival.description.allowance >= 0, else: "blocks come that were not asked for")
        arrival.description.pages.append((blocks, isLast))
      case .offer, .total, .bottleneck, .abort, .endOfStream:
        throw Fault.violation("a message about a stream concerns files")
      }
    }
    transfer.bell.ring()
  }

  func store(_ bytes: UnsafeRawBufferPointer, as header: ChunkHeader, _ watch: Stopwatch) throws {
    var news: UInt64 = 0
    let claims = try state.withLock { state in
      try transfer.proceed()
      let claims = try header.extents.map { extent -> (arrival: Arrival, isWhole: Bool)? in
        guard let arrival = state.arrivals[extent.attempt.entry] else { return nil }
        let count = try arrival.assembly.claim(extent)
        news.increase(by: count)
        return count > 0 ? (arrival, count == arrival.info.size && arrival.partial == nil) : nil
      }
      state.writers += 1
      return claims
    }
    var written: [(arrival: Arrival, result: Written)] = []
    defer { note(written) }
    var offset = 0
    for (extent, claim) in zip(header.extents, claims) {
      let part = bytes.part(from: offset, count: extent.payloadSize)
      offset += part.count
      guard let (arrival, isWhole) = claim else { continue }
      watch.lap(.disk)
      do {
        let checksum = part.count == bytes.count ? header.checksum : nil
        written.append((arrival, try write(part, extent, of: arrival, isWhole: isWhole, checksum: checksum)))
      } catch {
        written.append((arrival, .failed(try Refusal(error, at: arrival.slot.path).outcome)))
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
    _ bytes: UnsafeRawBufferPointer, _ extent: Extent, of arrival: Arrival, isWhole: Bool, checksum: Checksum?
  ) throws
    -> Written
  {
    if extent.kind == .hole {
      try arrival.file?.writeHole(extent.range)
      return .part(nil)
    }
    if isWhole {
      try arrival.file?.create(bytes, arrival.info.attributes)
      return .whole
    }
    try arrival.file?.write(bytes, at: extent.range.lowerBound)
    return .part(
      arrival.partial.map { _ in Manifest.Record(range: extent.range, checksum: checksum ?? Checksum(of: bytes)) })
  }

  private func note(_ written: [(arrival: Arrival, result: Written)]) {
    let needsAttention = state.withLock { state in
      for (arrival, result) in written {
        switch result {
        case .whole: arrival.isFinished = true
        case .part(let record): if let record { remember(record, of: arrival, &state) }
        case .failed(let outcome): arrival.assembly.giveUp(outcome)
        }
        release(arrival, &state)
      }
      state.writers -= 1
      return state.hasBatch || !state.requests.isEmpty || !state.checks.isEmpty
        || written.contains(where: \.arrival.isWatched)
    }
    if needsAttention || transfer.isOver { transfer.bell.ring() }
  }

  func remember(_ record: Manifest.Record, of arrival: Arrival, _ state: inout State) {
    if arrival.records.isEmpty { state.unrecorded.append(arrival) }
    arrival.records.append(record)
  }

  func release(_ arrival: Arrival, _ state: inout State) {
    arrival.assembly.release()
    advance(arrival, &state)
  }

  /// Passes a file on to whoever must act next.
  func advance(_ arrival: Arrival, _ state: inout State) {
    switch arrival.assembly.nextStep() {
    case nil:
      return
    case .askForCommit:
      return transfer.tellSender(.ask(arrival.attempt, .commit))
    case .verify(let digest):
      arrival.assembly.hold()
      return state.checks.append(.whole(arrival, digest))
    case .publish:
      state.conclude(.file(arrival))
    case .giveUp(let outcome):
      arrival.records = []
      state.conclude(.decided(arrival.slot, outcome, size: arrival.info.size, partial: arrival.partial))
    case .startOver(let attempt, let info):
      arrival.records = []
      let growth = info.size - min(info.size, arrival.info.size)
      state.requests.append(
        FileRequest(
          slot: arrival.slot, attempt: attempt, info: info, unchargedBytes: growth, predecessor: arrival.partial))
    }
    state.arrivals[arrival.slot.id] = nil
  }

  /// Tells the sender of bytes that it need not send.
  func spare(_ count: Int) {
    guard count != 0 else { return }
    transfer.tally.withLock { tally in
      tally.spared = UInt64(clamping: min(Int(tally.spared) + count, Int(Limits.number)))
      transfer.tellSender(.spared(tally.spared))
    }
  }
}
