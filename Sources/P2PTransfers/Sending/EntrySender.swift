import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The sender's worker: walks the sources as far as its credit goes, and answers for each file until it is settled.
package final class EntrySender: DiskWorker, @unchecked Sendable {
  private let sender: FileSender
  private let walk: Walk
  private let clock: () -> Instant
  /// Then what the cache holds proves nothing.
  private let verifies: Bool
  private let window = MemoryBudget.shared.entries.lease()
  private lazy var buffer = Buffer(size: 1 << 20)
  /// Taken from the walk, and waiting for credit.
  private var upcoming: Walk.Step?
  private var nextID: EntryID = 0
  private var announcedWeight: UInt64 = 0
  private var total = WalkTotal()

  package let name = "walk"
  package let reportsEntries = true
  package let signal: WorkSignal
  private var transfer: Transfer { sender.transfer }

  package init(_ sender: FileSender, plan: Walk.Plan, clock: @escaping () -> Instant = { Instant.now }) {
    (self.sender, self.clock, signal) = (sender, clock, WorkSignal(sender.transfer.changes))
    (walk, verifies) = (Walk(plan, folders: sender.folders), plan.sync.aim == .verification)
  }

  package func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    switch sender.state.withLock({ $0.requests.popFirst() }) {
    case .commit(let attempt):
      try sender.reading(attempt) { file in
        guard try file.read(through: sender.folders, { _ in }) else {
          return try sender.queueDigest(.commit, about: attempt)
        }
        transfer.tellReceiver(.commit(attempt, nil))
      }
    case .report(let attempt, let failure): try report(failure, with: attempt, noteProgress: noteProgress)
    case .lookFor(let name, let entry):
      let source = sender.state.withLock { $0.items[entry]?.source }
      transfer.tellReceiver(.lookedFor(isAbsent: source?.isSureToLack(sibling: name, through: sender.folders) == true))
    case nil:
      return try sender.whileReading {
        try mapHoles(noteProgress: noteProgress) || announce(noteProgress: noteProgress)
      }
    }
    return true
  }

  /// Sends the next page of entries.
  private func announce(noteProgress: () throws -> Void) throws -> Bool {
    let (credit, settled, hasEnded) = sender.state.withLock { ($0.credit, $0.settledWeight, $0.hasAnnouncedAll) }
    guard !hasEnded else { return false }
    let limit = min(credit, settled + UInt64(window.amount), announcedWeight + 256)
    let deadline = clock() + .milliseconds(50)  // On a slow disk, data must not wait for a full page.
    var (entries, items, notesWeight): ([Entry], [FileSender.Item], UInt64) = ([], [], 0)
    entries.reserveCapacity(256)
    items.reserveCapacity(256)
    while let step = try upcoming.take() ?? walk.next(noteProgress: noteProgress) {
      let weight = step.entry.weight
      guard announcedWeight + weight <= limit, entries.count % 4 != 1 || clock() < deadline else {
        upcoming = step
        break
      }
      announcedWeight += weight
      if verifies { step.file?.fetchAnew(through: sender.folders) }
      total.add(step.entry)
      entries.append(step.entry)
      if let name = step.entry.name {
        items.append(FileSender.Item(name: name, weight: weight, step, through: sender.folders))
      } else {
        notesWeight += weight
      }
    }
    sender.state.withLock { state in
      for item in items { state.items[nextID.takeNext()] = item }
      state.settledWeight += notesWeight
      state.hasAnnouncedAll = upcoming == nil
    }
    if total.bytes > Limits.inlineChunk { transfer.tally.withLock { $0.needsStreams = true } }
    if !entries.isEmpty { transfer.tellReceiver(.entries(entries)) }
    if upcoming == nil {
      total.publish(to: transfer)
      transfer.tellReceiver(.endOfEntries)
    }
    return !entries.isEmpty || upcoming == nil
  }

  /// Starts the next attempt at a file that has changed, or gives it up.
  private func report(
    _ failure: SourceFile.ReadFailure, with attempt: Attempt, noteProgress: @escaping () throws -> Void
  )
    throws
  {
    guard case let (item, file?)? = sender.state.withLock({ $0.items[attempt.entry].map { ($0, $0.file) } }) else {
      return
    }
    let next = Attempt(entry: attempt.entry, number: attempt.number + 1)
    do {
      guard case .changed = failure, next.number < Limits.attempts else { throw failure }
      var current = try file.current(through: sender.folders)
      guard walk.admits(current, as: item.name, in: item.folder) else {
        return transfer.tellReceiver(.withdraw(attempt.entry, .postponed))
      }
      if current.status.size > file.status.size {
        current = try current.proven(through: sender.folders, buffer: buffer, noteProgress: noteProgress)
      }
      var info = walk.info(of: current)
      // A name that has left the file has never had what was written to it since.
      info.isAnotherFile = current.status.identity != file.status.identity || current.status.links < file.status.links
      if let objection = objection(to: current, info, of: item) {
        return transfer.tellReceiver(.withdraw(attempt.entry, .failed(objection)))
      }
      let isOpen = sender.state.withLock { state in
        guard state.items[attempt.entry] != nil else { return false }
        (item.file, item.attempt, item.hasFailed, item.isKnownToReceiver) = (current, next.number, false, false)
        return true
      }
      guard isOpen else { return }
      transfer.tellReceiver(.revise(next, info))
    } catch let failure as SourceFile.ReadFailure {
      let outcome = try sender.folders.outcome(of: failure, in: item.folder, isNamed: item.isNamed)
      transfer.tellReceiver(.withdraw(attempt.entry, outcome))
    }
  }

  /// Why a new version cannot go under the extras that were announced with the old one.
  private func objection(to current: SourceFile, _ info: FileInfo, of item: FileSender.Item) -> String? {
    guard let block = item.extras else { return nil }
    guard walk.hasOwnership(current, as: block) else { return "its owner or attributes changed while it was read" }
    // Such a receiver would give the new file's bytes to the other names of the old one.
    let wouldMislead = info.isAnotherFile && !sender.features.contains(.safeguards)
    return wouldMislead && (try? Extras(block: block).hardLinkGroup) != nil ? "it was replaced while it was read" : nil
  }

  /// Splits the next stretch of a sparse file into data and holes, keeping only a little ahead of the streams.
  private func mapHoles(noteProgress: () throws -> Void) throws -> Bool {
    guard let wanted = sender.state.withLock({ $0.work.count < 1024 ? $0.unmapped.popFirst() : nil }) else {
      return false
    }
    var (extents, rest): ([Extent], Range<UInt64>) = ([], wanted.range)
    try sender.reading(wanted.attempt) { file in
      try file.read(through: sender.folders) { handle in
        while !rest.isEmpty, extents.count < 1024 {
          try noteProgress()
          let data = try handle.nextData(from: rest.lowerBound)?.clamped(to: rest) ?? rest.upperBound..<rest.upperBound
          extents += [Extent(wanted.attempt, rest.lowerBound..<data.lowerBound, .hole), Extent(wanted.attempt, data)]
          rest = data.upperBound..<rest.upperBound
        }
      }
      sender.state.withLock { state in
        for extent in extents where !extent.range.isEmpty { state.work.append(extent) }
        if !rest.isEmpty { state.unmapped.prepend(Extent(wanted.attempt, rest)) }
      }
      sender.work.notify()
    }
    return true
  }
}
