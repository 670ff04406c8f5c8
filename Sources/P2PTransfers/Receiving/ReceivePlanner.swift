import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's first worker: decides for each entry whether it is new, partly there, unchanged or in conflict.
final class ReceivePlanner: DiskWorker, @unchecked Sendable {
  /// What one step has decided. It takes effect at once, for one lock and one frame.
  private struct Decisions {
    var files: [(incoming: IncomingFile, next: Next)] = []
    var actions: [PublishAction] = []
    var alreadyPresent: UInt64 = 0
  }

  private enum Next { case fetch, compare, patch }

  private let receiver: FileReceiver
  private let destination: Destination
  private let comparesContents: Bool
  private let sizeLimit: SizeLimit?
  /// Asks whether a name that is locked may soon be free, because its writer has gone.
  private let mayBecomeFree: @Sendable () -> Bool
  private var folders: [OpenFolder]
  /// Taken from the receiver's queue, and not yet planned.
  private var entries: ArraySlice<Entry> = []
  private var nextID: EntryID = 0
  private var postponed: [(request: FileRequest, since: Instant)] = []
  private var decisions = Decisions()
  /// The present step's.
  private var noteProgress: () throws -> Void = {}

  /// Each mount or subvolume that is being written costs several descriptors.
  private static let mostUnsettledVolumes = 4

  init(
    _ receiver: FileReceiver, destination: Destination, comparesContents: Bool, sizeLimit: SizeLimit? = nil,
    mayBecomeFree: @escaping @Sendable () -> Bool
  ) {
    self.receiver = receiver
    self.destination = destination
    self.comparesContents = comparesContents
    self.sizeLimit = sizeLimit
    self.mayBecomeFree = mayBecomeFree
    folders = [OpenFolder(destination.root)]
  }

  /// Nothing tells when a lock of another process is released.
  var timerInterval: Duration { postponed.isEmpty && entries.isEmpty ? .forever : .milliseconds(100) }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    self.noteProgress = noteProgress
    let (requests, news) = receiver.state.withLock {
      ($0.requests.popFirst(256), $0.entries.popFirst(256 - entries.count))
    }
    entries = (Array(entries) + news)[...]
    let entryCount = entries.count
    if entryCount > 0 { destination.forgetOpenFolders() }
    let retries = exchange(&postponed, with: [])
    for (request, since) in retries + requests.map({ ($0, now) }) {
      try noteProgress()
      try decide(request.location, size: request.info.size) { try plan(request, waitingSince: since, now: now) }
    }
    while let entry = entries.first, !mustWaitForVolumes(entry) {
      try noteProgress()
      entries.removeFirst()
      try plan(entry, now: now)
    }
    if let total = receiver.transfer.tally.withLock(\.total) { try sizeLimit?.reach(total.bytes) }
    return carryOut() || entries.count < entryCount
  }

  /// Any folder may begin another volume. The volumes on the way to it do not count: they cannot be settled before it.
  private func mustWaitForVolumes(_ entry: Entry) -> Bool {
    guard case .folder = entry.plain, case let excess = destination.openVolumeCount - Self.mostUnsettledVolumes,
      excess > 0
    else { return false }
    return excess >= folders.count(where: \.target.isTopOfVolume)
  }

  private func plan(_ entry: Entry, now: Instant) throws {
    guard let name = entry.name else {
      let folder = folders.removeLast()
      return decisions.actions.append(.endOfFolder(folder, entries: folder.announcedEntries))
    }
    let location = EntryLocation(id: nextID, weight: entry.weight, folder: folders[folders.count - 1], name: name)
    nextID += 1
    location.folder.announcedEntries += 1
    switch entry.plain {
    case .folder(_, let attributes):
      folders.append(try enter(location, attributes))
    case .file(_, let info):
      let request = FileRequest(
        location: location, attempt: Attempt(entry: location.id), info: info, unchargedBytes: info.size)
      try decide(location, size: info.size) { try plan(request, waitingSince: now, now: now) }
    case .link(_, let target, let modified):
      try decide(location, size: 0) { try planLink(location, to: target, modified: modified) }
    case .omitted(_, let outcome):
      decisions.actions.append(.decided(location, outcome, size: 0))
    case .endOfFolder, .extended:
      break
    }
  }

  /// Runs one entry's planning, and turns its failure into that entry's outcome.
  private func decide(_ location: EntryLocation, size: UInt64, _ plan: () throws -> Void) throws {
    do {
      if let refusal = location.folder.refusal { throw EntryFailure(outcome: refusal) }
      try plan()
    } catch {
      decisions.actions.append(.decided(location, try EntryFailure(error, at: location.path).outcome, size: size))
    }
  }

  private func enter(_ location: EntryLocation, _ attributes: Attributes?) throws -> OpenFolder {
    do {
      if let refusal = location.folder.refusal { throw EntryFailure(outcome: refusal) }
      let target = try destination.enter(location.name, in: location.folder.target, attributes)
      return OpenFolder(target, location: location, attributes: attributes)
    } catch {
      let missing = TargetFolder(missing: location.name, in: location.folder.target)
      return OpenFolder(missing, location: location, refusal: try EntryFailure(error, at: location.path).outcome)
    }
  }

  private func planLink(_ location: EntryLocation, to target: BytePath, modified: Timestamp) throws {
    let folder = location.folder.target
    let existing = try destination.inspect(location.name, in: folder)
    if let existing, existing.kind == .link, try destination.target(ofLink: location.name, in: folder) == target {
      return decisions.actions.append(.present(location, existing, Attributes(mode: existing.mode, modified: modified)))
    }
    try destination.checkReplaceable(existing)
    guard !destination.rules.isDryRun else {
      return decisions.actions.append(.decided(location, .transferred, size: 0))
    }
    let link = try destination.stage(for: folder, noteProgress: noteProgress).temporaryFile()
    try link.createLink(to: target, modified: modified)
    decisions.actions.append(.link(location, link, over: existing))
  }

  private func plan(_ original: FileRequest, waitingSince since: Instant, now: Instant) throws {
    var request = original
    try sizeLimit?.add(request.unchargedBytes)
    request.unchargedBytes = 0
    request.predecessor.take()?.close(keeping: request.info.isLarge)
    let (location, info) = (request.location, request.info)
    let existing = try request.compared?.existing ?? destination.inspect(location.name, in: location.folder.target)

    if let existing, existing.kind == .file, existing.size == info.size, request.compared == nil {
      guard info.size == 0 || existing.modified == info.attributes.modified && !comparesContents else {
        return decisions.files.append((IncomingFile(request, existing: existing), .compare))
      }
      request.compared = (existing, true)
    }
    if let (existing, isSame) = request.compared, isSame {
      if destination.rules.isDryRun, Attributes(existing).mode != info.attributes.mode {
        return decisions.actions.append(.decided(location, .transferred, size: info.size))
      }
      // To correct the mode or time of a file with other names would change those too, so it gets a new copy.
      if existing.links == 1 || Attributes(existing) == info.attributes || destination.rules.isDryRun {
        decisions.alreadyPresent.increase(by: info.size)
        return decisions.actions.append(.present(location, existing, info.attributes))
      }
    } else {
      try destination.checkReplaceable(existing)
    }
    guard !destination.rules.isDryRun else {
      return decisions.actions.append(.decided(location, .transferred, size: info.size))
    }
    if try !stage(request, over: existing, waited: now - since) { postponed.append((request, since)) }
  }

  /// Returns false if another transfer holds the name.
  private func stage(_ request: FileRequest, over existing: FileStatus?, waited: Duration) throws -> Bool {
    let (folder, info) = (request.location.folder.target, request.info)
    guard info.isLarge, let version = info.version else {
      let file = try destination.stage(for: folder, noteProgress: noteProgress).temporaryFile()
      decisions.files.append((IncomingFile(request, existing: existing, file: file), .fetch))
      return true
    }
    let partial = try destination.claimPartial(
      of: request.location.name, in: folder, size: info.size, version: version, waited: waited,
      mayBecomeFree: mayBecomeFree, noteProgress: noteProgress)
    guard let partial else { return false }
    let hasBasis = existing.map { $0.kind == .file && $0.size > info.size / 16 } == true || partial.outdated != nil
    let next: Next = hasBasis ? .patch : .fetch
    decisions.files.append((IncomingFile(request, existing: existing, file: partial.file, partial: partial), next))
    return true
  }

  /// Returns false if nothing was decided.
  private func carryOut() -> Bool {
    guard !decisions.files.isEmpty || !decisions.actions.isEmpty else { return false }
    var (wants, comparisons): ([Extent], [Attempt]) = ([], [])
    receiver.state.withLock { state in
      for (incoming, next) in decisions.files {
        state.files[incoming.location.id] = incoming
        if next == .compare {
          state.comparisons.append(incoming)
          comparisons.append(incoming.attempt)
          continue
        }
        let missing = incoming.missingAtStart
        for range in missing.ranges { state[incoming].receiveState.need(range) }
        let resumedBytes = incoming.info.size - missing.count
        decisions.alreadyPresent.increase(by: resumedBytes)
        if resumedBytes > 0 {
          state[incoming].resumedBytes = resumedBytes
          state[incoming].receiveState.hold()
          state.checks.append(.kept(incoming))
        }
        if next == .patch {
          state.deltas.append(incoming)
          continue
        }
        wants += missing.ranges.map { Extent(incoming.attempt, $0) }
        if incoming.info.size == 0 { state[incoming].receiveState.approve() }
        receiver.release(incoming, &state)
      }
      for action in decisions.actions { state.queue(action) }
    }
    receiver.want(wants)
    for attempt in comparisons { receiver.transfer.tellSender(.ask(attempt, .digest)) }
    receiver.noteAlreadyPresent(Int(decisions.alreadyPresent))
    decisions = Decisions()
    receiver.transfer.changes.notify()
    return true
  }
}
