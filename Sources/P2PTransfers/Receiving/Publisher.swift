import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's last worker. Each round commits all that is ready in one `DurableWrite`, and then acknowledges it.
final class Publisher: DiskWorker, @unchecked Sendable {
  private let receiver: FileReceiver
  private let destination: Destination
  private let mirror: Mirror
  private let window = MemoryBudget.shared.entries.lease()
  private var lastRound: Instant?
  private var resumedBytes: UInt64 = 0
  /// The present round's results, held back until its names are flushed.
  private var settled: (forSender: [Settlement], forReports: [SettledEntry], weight: UInt64) = ([], [], 0)
  private var hasSurveyedRoot = false
  private let write: DurableWrite
  /// Between the start of a round and its end. If it is still set later, a flush may have failed.
  private var isInRound = false
  /// The present step's.
  private var noteProgress: () throws -> Void = {}

  var timerInterval: Duration { (lastRound ?? .longAgo) + DurableWrite.checkpointInterval - Instant.now }
  private var transfer: Transfer { receiver.transfer }

  /// Accepts the transfer.
  init(_ receiver: FileReceiver, destination: Destination, mirror: Mirror? = nil) {
    self.mirror = mirror ?? Mirror(ReceiveTerms(), in: destination)
    (self.receiver, self.destination) = (receiver, destination)
    write = DurableWrite(to: destination)
    grantCredit(for: 0)
  }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    self.noteProgress = noteProgress
    let isTime = now - (lastRound ?? now) >= DurableWrite.checkpointInterval
    if isTime || lastRound == nil { lastRound = now }
    let (actions, checkpoints, isComplete) = receiver.state.withLock {
      state -> ([PublishAction], [Checkpoint], Bool) in
      let isComplete = state.actions.isEmpty && state.gate.hasEnded && state.gate.outstanding == 0
      guard !isComplete, isTime || state.hasBatch else { return ([], [], isComplete) }
      defer { (state.actions, state.queuedWeight) = ([], 0) }
      return (state.actions, isTime ? state.takeCheckpoints(includingFinished: false) : [], false)
    }
    if isComplete { return try conclude() }
    guard !actions.isEmpty || !checkpoints.isEmpty else { return false }

    isInRound = true
    let prepared = try actions.map(prepare)
    try commit(checkpoints) {
      for (index, action) in prepared.enumerated() {
        try noteProgress()
        // A round can be long, so a folder that is moved away during it is noticed too.
        if index % 256 == 0 { destination.forgetOpenFolders() }
        try carryOut(action)
      }
    }
    isInRound = false
    acknowledge()
    return true
  }

  /// Once every entry is settled and flushed: deletes a page at a time, and then ends the transfer.
  private func conclude() throws -> Bool {
    if let deletion = mirror.deletion {
      if hasSurveyedRoot.turnOn() { try survey(mirror.root) }
      guard transfer.controlBacklog < 1 << 20 else { return false }
      if let results = try deletion.advance(noteProgress: noteProgress) {
        report(results)
        return true
      }
    }
    destination.leave(noteProgress)
    if transfer.tally.withLock(\.summary.isComplete) { mirror.changeCheck.complete() }
    let (reusedBytes, notKept) = transfer.tally.withLock { tally in
      tally.summary.notKept = destination.notKept.union(mirror.archive?.notKept ?? [])
      return (UInt64(tally.summary.reusedBytes), tally.summary.notKept)
    }
    if mirror.terms.features.contains(.mirroring) {
      transfer.tellSender(.remarks(reusedBytes: reusedBytes, notKept: notKept))
    }
    transfer.finish(isDurable: destination.rules.flushes, resumedBytes: resumedBytes, keptTimes: destination.keepsTimes)
    return true
  }

  private func survey(_ folder: OpenFolder) throws {
    guard let deletion = mirror.deletion, let listing = folder.listing else { return }
    folder.extraEntries.add(
      listed: try deletion.list.survey(folder.target, against: listing, noteProgress: noteProgress))
    if !folder.sourceHoldsFile, !mirror.terms.safeguards.allowsEmpty {
      deletion.emptySources.judge(folder.target.names, &folder.extraEntries, isSource: listing.isTop)
    }
    folder.location?.folder.extraEntries.add(inner: folder.extraEntries)
    report(exchange(&deletion.list.remarks, with: []))
  }

  private func report(_ results: [LateResult]) {
    let longest = results.reduce(1) { max($0, $1.path.bytes.count) }
    for page in results.pages(of: max(1, Limits.frame / 2 / (longest + 256))) { transfer.tellSender(.late(page)) }
    transfer.count(results.map(SettledEntry.init))
  }

  /// After a transfer has been cut short: saves what has been written, so that a rerun need not send it.
  func windDown() {
    if !isInRound, case .failure = transfer.outcome.result {
      try? commit(receiver.state.withLock { $0.takeCheckpoints(includingFinished: true) }, isLast: true) {}
    }
    destination.leave()
  }

  private func commit(_ checkpoints: [Checkpoint], isLast: Bool = false, rename: () throws -> Void) throws {
    for (incoming, records) in checkpoints {
      if let partial = incoming.partial { write.add(records, of: partial, for: incoming.location.folder.target) }
    }
    try write.commit(isLast: isLast, noteProgress) {
      for (incoming, _) in checkpoints { receiver.state.withLock { receiver.release(incoming, &$0) } }
      if !checkpoints.isEmpty { transfer.changes.notify() }
      try rename()
    }
  }

  /// Gives a staged file its last touches, and adds it to the flush.
  private func prepare(_ action: PublishAction) throws -> PublishAction {
    switch action {
    case .file(let incoming, let isFinished, let isSame, _):
      guard let file = incoming.file else { break }
      try noteProgress()
      do {
        if !isFinished {
          try file.finish(size: incoming.info.size, incoming.info.attributes, incoming.location.imprint)
        }
        if let existing = incoming.existing {
          try write.prepare(
            file, toReplace: existing, named: incoming.location.name, in: incoming.location.folder.target,
            isSame: isSame,
            hasOwnAccess: destination.rules.setsModes, noteProgress)
        }
      } catch {
        let outcome = try EntryFailure(error, at: incoming.location.path).outcome
        return .decided(incoming.location, outcome, size: incoming.info.size, partial: incoming.partial)
      }
      write.add(file, for: incoming.location.folder.target)
    case .staged(let location, let file?, _, _, _):
      write.add(file, for: location.folder.target)
    default:
      break
    }
    return action
  }

  private func carryOut(_ action: PublishAction) throws {
    switch action {
    case .file(let incoming, _, let isSame, let resumed):
      guard let file = incoming.file else { break }
      try publish(
        file, of: incoming.partial, at: incoming.location, over: incoming.existing, isSame: isSame,
        size: incoming.info.size)
      resumedBytes.increase(by: resumed)
      if incoming.partial != nil { receiver.update(incoming) { $0.records = [] } }
    case .staged(let location, let file, let existing, let isSame, let size):
      try publish(file, at: location, over: existing, isSame: isSame, size: size)
    case .furtherName(let member, let group):
      try link(member, to: group)
    case .omitted(let location, let outcome):
      try settle(location, size: 0, isOmitted: true) { outcome }
    case .note(let weight):
      settled.weight += weight
    case .present(let location, let size):
      try settle(location, size: size) { keep(location) }
    case .confirmed(let location, let existing):
      destination.noteCompared(location.name, in: location.folder.target, existing)
      try settle(location, size: existing.contentSize) { keep(location) }
    case .outdated(let location, let existing, let attributes):
      try settle(location, size: existing.contentSize) {
        try destination.retouch(location.name, in: location.folder.target, existing, to: attributes, location.imprint)
        _ = keep(location)
        let (old, new) = (existing.mode & 0o1777, attributes.mode & 0o1777)
        return .corrected(
          old != new
            ? "its mode was \(String(old, radix: 8)), and is now \(String(new, radix: 8))"
            : location.imprint == nil ? "its time is corrected" : "its time, owner or attributes are corrected")
      }
    case .decided(let location, let outcome, let size, let partial):
      partial?.close(keeping: outcome.isFailure)
      try settle(location, size: size) { outcome }
    case .endOfFolder(let folder, let entries):
      folder.finalEntries = entries
      try closeIfSettled(folder)
    }
  }

  private func keep(_ location: EntryLocation) -> Outcome {
    write.add(existing: location.name, in: location.folder.target)
    return .unchanged
  }

  /// Without a file it is a dry run. A file whose name a folder has waits for the deletion.
  private func publish(
    _ file: StagedFile?, of partial: PartialFile? = nil, at location: EntryLocation, over existing: FileStatus?,
    isSame: Bool, size: UInt64
  ) throws {
    let (name, folder) = (location.name, location.folder)
    try settle(location, size: size, staged: file == nil || existing?.kind == .folder ? .staged(file) : nil) {
      if existing?.kind == .folder, let deletion = mirror.deletion, let filter = folder.listing?.filter {
        guard try deletion.list.add(name, in: folder.target, filter: filter, noteProgress: noteProgress) else {
          return Deletion.folderStays
        }
        deletion.successors.append(Deletion.Successor(file, as: name, in: folder.target, size: size))
        return .passed
      }
      guard let file else { return .transferred }
      folder.wasWritten = true
      return try write.publish(
        file, of: partial, as: name, in: folder.target, over: existing, isSame: isSame, noteProgress: noteProgress)
    }
  }

  private func link(_ member: LinkGroup.Member, to group: LinkGroup) throws {
    switch group.original {
    case .awaited:
      return group.waiting.append(member)
    case .missing:
      group.original = .awaited(member.location.id)
    case .named, .staged:
      let action: PublishAction?
      do {
        action = try group.action(for: member, in: destination, mirror.terms.mirroring, noteProgress: noteProgress)
      } catch {
        action = .decided(
          member.location, try EntryFailure(error, at: member.location.path).outcome, size: member.entry.size)
      }
      if let action {
        receiver.noteAlreadyPresent(Int(member.entry.size))
        return try carryOut(action)
      }
      mirror.archive?.note(.hardLinks)
    }
    receiver.state.withLock { $0.unlinked.append(member) }
    transfer.changes.notify()
  }

  /// If this is the name that a group waits for, the others can now follow it.
  private func release(_ location: EntryLocation, _ outcome: Outcome, staged: LinkGroup.Original?) throws {
    guard let group = location.extras?.linkGroup, case .awaited(location.id) = group.original else { return }
    var (name, folder) = (location.name, location.folder.target)
    if case .renamed(let other, _) = outcome { name = other }
    group.original = .missing
    if outcome.hasArrived || outcome == .passed, !group.strangers.value.contains(location.id) {
      group.original =
        staged ?? (try? destination.lookUp(name, in: folder)).map { .named(name, folder, $0) } ?? .missing
    }
    for member in exchange(&group.waiting, with: []) { try link(member, to: group) }
  }

  /// `staged` is where the entry's further names find it, if not under its own.
  private func settle(
    _ location: EntryLocation, size: UInt64, isFolder: Bool = false, isOmitted: Bool = false,
    staged: LinkGroup.Original? = nil,
    _ action: () throws -> Outcome
  ) throws {
    var outcome: Outcome
    do {
      outcome = try action()
      if case .renamed(let other, isNew: false) = outcome {
        try location.checkIsNotSource(destination.inspect(other, in: location.folder.target))
      }
      if !outcome.isFailure { try destination.dropPartial(of: location.name, in: location.folder.target) }
    } catch {
      outcome = try EntryFailure(error, at: location.path).outcome
    }
    if mirror.terms.mirroring.removesSources, !isFolder,
      outcome == .notKept || outcome.hasArrived && location.imprint?.hasLost == true
    {
      outcome = .failed("the receiver cannot keep all of it, or of its attributes, so the sender keeps it")
    }
    // What has failed may be the new name of something that would now be deleted.
    if case .failed = outcome,
      !isOmitted || (try? destination.inspect(location.name, in: location.folder.target)) == nil
    {
      sequence(first: location.folder, next: \.location?.folder).lazy.compactMap(\.listing).first { _ in true }?.isWhole
        .value = false
    }
    write.add(namesIn: location.folder.target)
    settled.forSender.append(Settlement(location.id, outcome.told(to: mirror.terms.features)))
    settled.forReports.append(SettledEntry(outcome, size: size, isFolder: isFolder) { location.path })
    settled.weight += location.weight
    try release(location, outcome, staged: staged)
    location.folder.settledEntries += 1
    try closeIfSettled(location.folder)
  }

  private func closeIfSettled(_ folder: OpenFolder) throws {
    guard folder.settledEntries == folder.finalEntries, let location = folder.location else { return }
    try survey(folder)
    var backup = folder.target.displaced?.backup
    if folder.target.displaced != nil, !destination.rules.keepsBackups, let listing = location.folder.listing {
      mirror.deletion?.displacers.append((folder.target, listing))
      backup = nil
    }
    if folder.target.isTopOfVolume {
      destination.leaveVolume(at: folder.target, noteProgress: noteProgress)
      transfer.changes.notify()
    }
    try settle(location, size: 0, isFolder: true) {
      let isEmpty = folder.settledEntries == 0
      if let refusal = folder.refusal { return isEmpty || folder.isHeldBack ? refusal : .passed }
      if folder.target.isNew { location.folder.wasWritten = true }
      guard let attributes = folder.attributes else { return .passed }
      if folder.target.wouldChange { return .transferred }
      try destination.close(folder.target, attributes, wasWritten: folder.wasWritten || folder.wasTouched)
      write.add(namesIn: folder.target)
      return backup.map(Outcome.replaced) ?? (folder.target.isNew && isEmpty ? .transferred : .passed)
    }
  }

  private func acknowledge() {
    let (settlements, reports, weight) = exchange(&settled, with: ([], [], 0))
    for page in settlements.pages(of: 100) { transfer.tellSender(.settled(page)) }
    grantCredit(for: weight)
    transfer.count(reports)
  }

  private func grantCredit(for weight: UInt64) {
    let window = UInt64(window.amount)
    let credit = receiver.state.withLock { state in
      state.window = window
      state.gate.settle(weight, window: window)
      return state.gate.credit
    }
    transfer.tellSender(.credit(credit))
  }
}

extension Outcome {
  fileprivate var isFailure: Bool {
    switch self {
    case .failed, .conflict: true
    default: false
    }
  }
}
