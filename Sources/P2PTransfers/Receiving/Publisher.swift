import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's last worker. Each round commits all that is ready in one `DurableWrite`, and then acknowledges it.
final class Publisher: DiskWorker, @unchecked Sendable {
  let name = "publish"
  let reportsEntries = true
  let receiver: FileReceiver
  let context: ReceiveContext
  let write: DurableWrite
  var acknowledger: Acknowledger
  /// The further names of hard links, by the leader of their group. They hold the group, so it cannot hold them.
  var waitingNames: [EntryID: [HardLinkGroup.Member]] = [:]
  /// Only in a mirror.
  let deleter: Deleter?
  /// The present step's.
  private(set) var noteProgress: () throws -> Void = {}
  private var lastCheckpoint: Instant?
  /// Between the start of a round and its end. If it is still set later, a flush may have failed.
  private var isInRound = false
  private var isDone = false

  var signal: WorkSignal { receiver.publisherSignal }
  var timerInterval: Duration {
    isDone ? .forever : (lastCheckpoint ?? .longAgo) + DurableWrite.checkpointInterval - Instant.now
  }
  var destination: Destination { context.destination }
  private var transfer: Transfer { receiver.transfer }

  /// Accepts the transfer.
  init(_ receiver: FileReceiver, _ context: ReceiveContext) {
    (self.receiver, self.context, write) = (receiver, context, DurableWrite(to: context.destination))
    (acknowledger, deleter) = (Acknowledger(receiver, context), Deleter(receiver, context))
    acknowledger.send()
  }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    guard !isDone else { return false }
    self.noteProgress = noteProgress
    let isTime = now - (lastCheckpoint ?? now) >= DurableWrite.checkpointInterval
    if isTime || lastCheckpoint == nil { lastCheckpoint = now }
    if isTime, receiver.sender.isAway, destination.hasWaitingWriter || context.terms.snapshot?.hasWaitingWriter == true
    {
      receiver.sender.giveWay()
    }
    var (actions, checkpoints, unsaved): ([PublishAction], [Checkpoint], [(OrderedFile, UInt64)]) = ([], [], [])
    let isComplete = receiver.state.withLock { state in
      if isTime || state.isRoundDue {
        (actions, unsaved) = (state.round.takeActions(), exchange(&state.round.unsaved, with: []))
        if isTime || !unsaved.isEmpty { checkpoints = state.takeCheckpoints(includingFinished: false) }
      }
      return actions.isEmpty && state.round.isEmpty && state.gate.hasEnded && state.gate.outstanding == 0
    }
    if isComplete { return try conclude() }
    guard !actions.isEmpty || !checkpoints.isEmpty || !unsaved.isEmpty else { return false }

    isInRound = true
    let prepared = try actions.map(prepare)
    try commit(checkpoints) {
      for (index, action) in prepared.enumerated() {
        // Most of an unchanged tree needs no disk, and the clock would cost more than the rest.
        if case .present = action {} else { try noteProgress() }
        // A round can be long, so a folder that is moved away during it is noticed too.
        if index % 256 == 0 { destination.forgetOpenFolders() }
        try carryOut(action)
      }
    }
    isInRound = false
    for (file, length) in unsaved { file.state.withLock { $0.savedLength = length } }
    if !unsaved.isEmpty { transfer.changes.notify() }
    acknowledger.send()
    return true
  }

  /// Once every entry is settled and flushed: deletes a page at a time, and then ends the transfer.
  private func conclude() throws -> Bool {
    if let fault = receiver.state.withLock({ $0.lackOfRoom }) { throw fault }
    guard deleter == nil || !receiver.sender.isBackedUp else { return false }
    if try deleter?.advance(noteProgress) == true { return true }
    destination.leave(noteProgress)
    try context.terms.snapshot.map(finish)
    let hasLeftovers = destination.hasStage
    let summary = transfer.tally.withLock { tally in
      tally.summary.notKept = destination.notKept.union(context.archive?.notKept ?? [])
      tally.summary.hasLeftovers = hasLeftovers
      return tally.summary
    }
    if summary.isComplete { context.changeCheck.complete() }
    isDone = true
    receiver.sender.tell(.remarks(reusedBytes: UInt64(summary.reusedBytes), notKept: summary.notKept))
    receiver.sender.finish(
      Receipt(
        isDurable: destination.rules.flushes, resumedBytes: acknowledger.resumedBytes, keptTimes: destination.keepsTimes
      ))
    return true
  }

  private func finish(_ snapshot: NewSnapshot) throws {
    guard transfer.tally.withLock(\.summary.isComplete) else {
      return receiver.report([LateResult(".", .failed("no snapshot is made, because some files did not arrive"))])
    }
    let (name, results) = try snapshot.finish(noteProgress)
    transfer.tally.withLock { $0.summary.snapshot = name }
    if context.terms.features.contains(.backups) { transfer.tellSender(.snapshot(name)) }
    receiver.report(results)
  }

  /// After a transfer has been cut short: saves what has been written, so that a rerun need not send it.
  func windDown() {
    if !isInRound, !isDone {
      try? commit(receiver.state.withLock { $0.takeCheckpoints(includingFinished: true) }, isLast: true) {}
    }
    receiver.state.withLock { state in for incoming in state.files.values { state[incoming].publication = nil } }
    destination.leave()
  }

  private func commit(_ checkpoints: [Checkpoint], isLast: Bool = false, rename: () throws -> Void) throws {
    for (incoming, records) in checkpoints {
      if let partial = incoming.partial { write.add(records, of: partial, for: incoming.location.folder.target) }
    }
    try write.commit(isLast: isLast, noteProgress) {
      for (incoming, _) in checkpoints { receiver.state.withLock { receiver.release(incoming, &$0) } }
      try rename()
    }
  }

  /// Gives a staged file its last touches, and adds it to the flush.
  private func prepare(_ action: PublishAction) throws -> PublishAction {
    guard case .publish(let ready) = action, let file = ready.file else { return action }
    let location = ready.location
    try noteProgress()
    do {
      if let attributes = ready.attributes { try file.finish(size: ready.size, attributes, location.archiveMetadata) }
      if let existing = ready.existing {
        try write.prepare(
          file, toReplace: existing, named: location.name, in: location.folder.target,
          isSame: context.isDispensable(replacedBy: ready),
          hasOwnAccess: ready.hasOwnAccess || destination.rules.setsModes && location.ordered == nil, noteProgress)
      }
    } catch {
      let outcome = try EntryFailure(error, at: location.path).outcome
      return ready.incoming.map { .abandoned($0, outcome) } ?? .decided(location, outcome, size: ready.size)
    }
    write.add(file, for: location.folder.target)
    return action
  }

  func carryOut(_ action: PublishAction) throws {
    switch action {
    case .publish(let ready):
      try publish(ready)
    case .furtherName(let member, let group):
      try link(member, to: group)
    case .omitted(let location, let outcome):
      try settle(location, size: 0, isOmitted: true) { outcome }
    case .note(let weight):
      acknowledger.weight += weight
    case .present(let location, let size):
      try settle(location, size: size) { keep(location) }
    case .linked(let location, let size):
      transfer.tally.withLock { $0.summary.reusedBytes += Int(size) }
      write.add(existing: location.name, in: location.folder.target)
      try settle(location, size: size) { .transferred }
    case .confirmed(let location, let existing):
      destination.noteCompared(location.name, in: location.folder.target, existing)
      try settle(location, size: existing.contentSize) { keep(location) }
    case .outdated(let location, let existing, let attributes):
      try settle(location, size: existing.contentSize) {
        try destination.retouch(
          location.name, in: location.folder.target, existing, to: attributes, location.archiveMetadata)
        _ = keep(location)
        let (old, new) = (existing.mode & 0o1777, attributes.mode & 0o1777)
        return .corrected(
          old != new
            ? "its mode was \(String(old, radix: 8)), and is now \(String(new, radix: 8))"
            : location.archiveMetadata == nil ? "its time is corrected" : "its time, owner or attributes are corrected")
      }
    case .decided(let location, let outcome, let size):
      try settle(location, size: size) { outcome }
    case .abandoned(let incoming, let outcome):
      let location = incoming.location
      let isWorthless = outcome == OrderedFile.conditionFailed || outcome == .conflict || !outcome.isFailure
      incoming.partial?.close(keeping: location.ordered?.withdrawal?.keepsPart ?? !isWorthless)
      if incoming.partial == nil { incoming.file?.remove() }
      try settle(location, size: incoming.info.size) { outcome == .unchanged ? keep(location) : outcome }
    case .endOfFolder(let folder, let entries):
      folder.finalEntries = entries
      try closeIfSettled(folder)
    }
  }

  private func keep(_ location: EntryLocation) -> Outcome {
    write.add(existing: location.name, in: location.folder.target)
    return .unchanged
  }

  /// A file whose name a folder has waits for the deletion.
  private func publish(_ ready: ReadyFile) throws {
    let (name, folder, partial) = (ready.location.name, ready.location.folder, ready.incoming?.partial)
    let isBlocked = ready.existing?.kind == .folder
    try settle(ready.location, size: ready.size, staged: ready.file == nil || isBlocked ? .staged(ready.file) : nil) {
      if isBlocked, let deleter { return try deleter.makeWay(for: ready, noteProgress) }
      guard let file = ready.file else { return .transferred }
      // The backup has moved the change time of what was there.
      if ready.location.ordered?.plan.condition != nil, case let now = try destination.inspect(name, in: folder.target),
        !(ready.existing.map { now?.isSameFile(as: $0) == true } ?? (now == nil))
      {
        partial?.close(keeping: false)
        return OrderedFile.conditionFailed
      }
      folder.wasWritten = true
      let isDispensable = context.isDispensable(replacedBy: ready)
      if let own = context.ownVersions, let status = try? file.place.folder.status(of: file.place.path) {
        own.add(status, at: ready.location.path)
      }
      let outcome = try context.changeCheck.notePublishing(ready) {
        try write.publish(
          file, of: partial, as: name, in: folder.target, over: ready.existing, isSame: isDispensable,
          noteProgress: noteProgress)
      }
      return ready.incoming?.request.isUnchanged == true ? .unchanged : outcome
    }
    acknowledger.resumedBytes.increase(by: ready.resumedBytes)
    if let incoming = ready.incoming, partial != nil { receiver.update(incoming) { $0.records = [] } }
  }

  /// `staged` is where the entry's further names find it, if not under its own.
  private func settle(
    _ location: EntryLocation, size: UInt64, isFolder: Bool = false, isOmitted: Bool = false,
    staged: HardLinkGroup.Original? = nil, _ action: () throws -> Outcome
  ) throws {
    let (name, folder) = (location.name, location.folder)
    var outcome: Outcome
    do {
      outcome = try action()
      if case .renamed(let other, isNew: false) = outcome {
        try location.checkIsNotSource(destination.inspect(other, in: folder.target))
      }
      if !outcome.isFailure, location.ordered?.withdrawal == nil {
        try destination.dropPartial(of: name, in: folder.target)
      }
    } catch {
      outcome = try EntryFailure(error, at: location.path).outcome
    }
    if context.terms.sync.removesSources, !isFolder,
      outcome == .notKept || outcome.hasArrived && location.archiveMetadata?.hasLost == true
    {
      outcome = .failed("the receiver cannot keep all of it, or of its attributes, so the sender keeps it")
    }
    // What has failed may be the new name of something that would now be deleted.
    if case .failed = outcome, !isOmitted || (try? destination.inspect(name, in: folder.target)) == nil {
      deleter?.spare(around: folder)
    }
    if case .differs = outcome { folder.holdsDifference = true }
    write.add(namesIn: folder.target)
    acknowledger.add(location, outcome, size: size, isFolder: isFolder)
    try releaseFurtherNames(of: location, outcome, staged: staged)
    folder.settledEntries += 1
    try closeIfSettled(folder)
  }

  private func closeIfSettled(_ folder: OpenFolder) throws {
    guard folder.settledEntries == folder.finalEntries, let location = folder.location else { return }
    try deleter?.survey(folder, noteProgress)
    let backup = deleter?.takesDisplacedFile(of: folder) == true ? nil : folder.target.displaced?.backup
    if folder.target !== destination.root { context.terms.snapshot?.close(folder.earlier) }
    if folder.target.isTopOfVolume, folder.target !== destination.root {
      destination.leaveVolume(at: folder.target, noteProgress: noteProgress)
      transfer.changes.notify()
    }
    try settle(location, size: 0, isFolder: true) {
      let isEmpty = folder.settledEntries == 0
      if let refusal = folder.refusal { return isEmpty || folder.isHeldBack ? refusal : .passed }
      if context.terms.verifies { return folder.verdict(isArchive: context.terms.sync.archives) }
      if folder.target.isNew { (location.folder.wasWritten, folder.wasWritten) = (true, true) }
      if folder.target.wouldChange { return .transferred }
      if let attributes = folder.attributes {
        try destination.close(folder.target, attributes, wasWritten: folder.wasWritten || folder.wasTouched)
        write.add(namesIn: folder.target)
      }
      return backup.map(Outcome.replaced) ?? (folder.target.isNew && isEmpty ? .transferred : .passed)
    }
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
