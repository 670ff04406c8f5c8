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

  private enum Next {
    case fetch, compare, patch
    case copy(Twin)
  }

  private let receiver: FileReceiver
  private let destination: Destination
  private let mirror: Mirror
  private let reader: EntryReader
  /// Only in a move.
  private let copyProof: CopyProof?
  private let comparesContents: Bool
  private let sizeLimit: SizeLimit?
  /// Ends the transfers whose senders are away, since one of them may hold a name that this one wants.
  private let displaceAbsent: @Sendable () -> Void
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
    _ receiver: FileReceiver, destination: Destination, mirror: Mirror? = nil, comparesContents: Bool,
    sizeLimit: SizeLimit? = nil,
    displaceAbsent: @escaping @Sendable () -> Void
  ) {
    self.receiver = receiver
    self.destination = destination
    self.comparesContents = comparesContents
    self.sizeLimit = sizeLimit
    self.displaceAbsent = displaceAbsent
    self.mirror = mirror ?? Mirror(ReceiveTerms(), in: destination)
    let terms = self.mirror.terms
    (reader, folders) = (EntryReader(self.mirror), [self.mirror.root])
    copyProof =
      terms.mirroring.removesSources && !destination.rules.isDryRun
      ? CopyProof(receiver, destination: destination, senderCanLook: terms.features.contains(.safeguards)) : nil
    for top in terms.tops { self.mirror.twins?.add(top: top) }
  }

  private var mirroring: Mirroring { mirror.terms.mirroring }
  private var changeCheck: ChangeCheck { mirror.changeCheck }

  /// Nothing tells when a lock of another process is released.
  var timerInterval: Duration { postponed.isEmpty && entries.isEmpty ? .forever : .milliseconds(100) }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    self.noteProgress = noteProgress
    let (requests, unlinked, news) = receiver.state.withLock {
      ($0.requests.popFirst(256), $0.unlinked.popFirst(256), $0.entries.popFirst(256 - entries.count))
    }
    entries = (entries.isEmpty ? news : Array(entries) + news)[...]
    let entryCount = entries.count
    if entryCount > 0 { destination.forgetOpenFolders() }
    let retries = exchange(&postponed, with: [])
    for (request, since) in retries + requests.map({ ($0, now) }) {
      try noteProgress()
      try decide(request.location, size: request.info.size) { try plan(request, waitingSince: since, now: now) }
    }
    for (location, entry) in unlinked { try place(entry, at: location, now: now) }
    while let entry = entries.first, !mustWaitForVolumes(entry) {
      try noteProgress()
      let verdict = try copyProof?.verdict(on: entry, as: nextID, in: folders[folders.count - 1]) ?? .separate
      guard verdict != .waiting else { break }
      entries.removeFirst()
      try plan(entry, verdict, now: now)
    }
    if let total = receiver.transfer.tally.withLock(\.total) { try sizeLimit?.reach(total.bytes) }
    return carryOut() || entries.count < entryCount
  }

  /// Any folder may begin another volume. The volumes on the way to it do not count: they cannot be settled before it.
  private func mustWaitForVolumes(_ entry: Entry) -> Bool {
    guard entry.isFolder, case let excess = destination.openVolumeCount - Self.mostUnsettledVolumes,
      excess > 0
    else { return false }
    return excess >= folders.count(where: \.target.isTopOfVolume)
  }

  private func plan(_ entry: Entry, _ verdict: CopyProof.Verdict, now: Instant) throws {
    let parent = folders[folders.count - 1]
    if case .note(let note) = entry {
      try reader.take(note, in: parent)
      return decisions.actions.append(.note(weight: entry.weight))
    }
    guard let name = entry.name else {
      if parent.sourceHoldsFile { parent.location?.folder.sourceHoldsFile = true }
      return decisions.actions.append(.endOfFolder(folders.removeLast(), entries: parent.announcedEntries))
    }
    let (extras, expectation) = try reader.admit(entry, named: name, as: nextID, in: parent)
    let location = EntryLocation(
      id: nextID.takeNext(), weight: entry.weight, folder: parent, name: name, extras: extras)
    parent.announcedEntries += 1
    let plain = entry.plain
    do {
      if try parent.listing?.respell(name, in: parent.target, of: destination) == true { parent.wasTouched = true }
    } catch {
      // What the volume has made of the name is unknown now.
      parent.listing?.isWhole.value = false
      _ = try EntryFailure(error, at: location.path)
    }
    if case .refused(let outcome) = verdict {
      decisions.actions.append(.decided(location, outcome, size: plain.size))
    } else if case .folder(_, let attributes) = plain {
      folders.append(try enter(location, attributes))
      reader.prepare(folders[folders.count - 1], in: parent, expecting: expectation)
    } else if let group = extras?.linkGroup, group.leader != location.id {
      decisions.actions.append(.furtherName((location, plain), of: group))
    } else {
      try place(plain, at: location, now: now)
    }
  }

  private func place(_ entry: Entry, at location: EntryLocation, now: Instant) throws {
    try decide(location, size: entry.size) {
      switch entry {
      case .file(_, let info):
        let request = FileRequest(
          location: location, attempt: Attempt(entry: location.id), info: info, unchargedBytes: info.size,
          record: changeCheck.record(for: info))
        try plan(request, waitingSince: now, now: now)
      case .omitted(_, let outcome):
        let existing =
          location.extras?.mayBeMoved == true
          ? try? destination.inspect(location.name, in: location.folder.target) : nil
        let isMoved = existing != nil && existing?.kind != .folder
        decisions.actions.append(.omitted(location, isMoved ? .skipped("it has been moved already") : outcome))
      default:
        let node = NodePlanner(entry: entry, location: location, destination: destination, mirror: mirror)
        decisions.actions.append(try node.action(claiming: reader.claim, noteProgress: noteProgress))
      }
    }
  }

  /// Runs one entry's planning, and turns its failure into that entry's outcome.
  private func decide(_ location: EntryLocation, size: UInt64, _ plan: () throws -> Void) throws {
    do { try plan() } catch {
      decisions.actions.append(.decided(location, try EntryFailure(error, at: location.path).outcome, size: size))
    }
  }

  private func enter(_ location: EntryLocation, _ attributes: Attributes?) throws -> OpenFolder {
    do {
      try location.folder.throwIfRefused()
      if mirroring.keepsNewer {
        _ = try location.inspect(in: destination, for: .folder(location.name, attributes), mirroring)
      }
      let target = try destination.enter(
        location.name, in: location.folder.target, attributes, location.imprint,
        isMirrored: location.folder.listing != nil, noteProgress: noteProgress)
      return OpenFolder(target, location: location, attributes: attributes)
    } catch {
      let missing = TargetFolder(missing: location.name, in: location.folder.target)
      let failure = try EntryFailure(error, at: location.path)
      // Whoever restores a home folder has not asked for the tool's own folder in it.
      let isHeldBack = failure.isOwnName && attributes != nil && location.folder.attributes != nil
      let folder = OpenFolder(
        missing, location: location, refusal: isHeldBack ? .skipped(ForbiddenNames.reason) : failure.outcome)
      folder.isHeldBack = isHeldBack
      return folder
    }
  }

  private func plan(_ original: FileRequest, waitingSince since: Instant, now: Instant) throws {
    var request = original
    try sizeLimit?.add(request.unchargedBytes)
    request.unchargedBytes = 0
    request.predecessor.take()?.close(keeping: request.info.isLarge)
    let (location, isDryRun) = (request.location, destination.rules.isDryRun)
    let entry = Entry.file(location.name, request.info)
    let existing = try request.compared?.existing ?? location.inspect(in: destination, for: entry, mirroring)
    request.info.attributes = destination.attributes(request.info.attributes, over: existing)
    let info = request.info
    var isSame = request.compared?.isSame == true
    if let existing, existing.kind == .file, existing.size == info.size, request.compared == nil {
      guard info.size == 0 || seemsEqual(existing, to: request) else {
        request.twin = .notBegun
        return decisions.files.append((IncomingFile(request, existing: existing), .compare))
      }
      isSame = true
    }
    if let existing, isSame {
      if try canKeep(existing, for: request) { return }
      request.compared = (existing, true)
      if case .notBegun = request.twin {
        request.twin = .proven(Twin(location.name, in: location.folder.target, existing))
      }
    } else {
      try location.checkReplaceable(existing, in: destination)
    }
    guard !isDryRun else {
      return decisions.actions.append(.staged(location, nil, over: existing, isSame: false, size: info.size))
    }
    if case .notBegun = request.twin {
      let isNew = location.folder.target.isNew
      let twin = try mirror.twins?.twin(of: location.name, info, inNewFolder: isNew, noteProgress: noteProgress)
      request.twin = .failed
      if let twin, twin.status.identity != existing?.identity {
        request.twin = .candidate(twin)
        return decisions.files.append((IncomingFile(request, existing: existing), .compare))
      }
    }
    if try !stage(request, over: existing, waited: now - since) { postponed.append((request, since)) }
  }

  /// For a file of the same size. Where both are to be kept, the two may have nothing to do with each other.
  private func seemsEqual(_ existing: FileStatus, to request: FileRequest) -> Bool {
    existing.modified == request.info.attributes.modified && !comparesContents
      && destination.rules.onConflict != .rename && !changeCheck.mayDiffer(request, from: existing)
  }

  /// For a file with the right contents. To correct anything of one with other names would change those too, so it
  /// gets a new copy, and so does one that the receiver may not open.
  private func canKeep(_ existing: FileStatus, for request: FileRequest) throws -> Bool {
    let (location, attributes) = (request.location, request.info.attributes)
    var isExact = try location.isExact(existing, attributes, in: destination)
    // Only the dry run of a mirror lists a file whose time alone differs.
    if destination.rules.isDryRun, !mirroring.archives, !mirroring.deletes {
      isExact = (existing.mode ^ attributes.mode) & 0o1777 == 0
    }
    let canCorrect = existing.links == 1 && existing.mode & 0o400 != 0 && !destination.rules.isDryRun
    guard isExact ? reader.claim(existing) : canCorrect else { return false }
    decisions.alreadyPresent.increase(by: existing.size)
    let isConfirmed =
      isExact && request.compared != nil && location.hasAllNames(of: existing)
      && changeCheck.mayDiffer(request, from: existing)
    decisions.actions.append(
      isConfirmed ? .confirmed(location, existing) : .keep(existing, at: location, giving: isExact ? nil : attributes))
    return true
  }

  /// Returns false if another transfer holds the name.
  private func stage(_ request: FileRequest, over existing: FileStatus?, waited: Duration) throws -> Bool {
    let (folder, info) = (request.location.folder.target, request.info)
    let twin: Twin? = if case .proven(let twin) = request.twin { twin } else { nil }
    guard info.isLarge, let version = info.version, twin == nil, existing?.kind != .folder else {
      let file = try request.location.stage(over: existing, in: destination, noteProgress: noteProgress).temporaryFile()
      decisions.files.append((IncomingFile(request, existing: existing, file: file), twin.map(Next.copy) ?? .fetch))
      return true
    }
    let partial = try destination.claimPartial(
      of: request.location.name, in: folder, size: info.size, version: version, waited: waited,
      noteProgress: noteProgress)
    guard let partial else {
      displaceAbsent()
      return false
    }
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
        if case .copy(let twin) = next {
          state.checks.append(.twin(incoming, twin))
          continue
        }
        if case .compare = next {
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
        if case .patch = next {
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
