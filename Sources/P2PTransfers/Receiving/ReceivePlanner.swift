import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's first worker: goes through the entries in order, enters each folder, and plans all else.
final class ReceivePlanner: DiskWorker, @unchecked Sendable {
  let name = "plan"
  let signal: WorkSignal
  private let receiver: FileReceiver
  private let context: ReceiveContext
  private let reader: EntryReader
  /// Only in a move.
  private let copyProof: CopyProof?
  private var folders: [OpenFolder]
  /// Taken from the receiver's queue, and not yet planned.
  private var entries: ArraySlice<Entry> = []
  private var orderedFiles = Queue<OrderedFile>()
  private var nextID: EntryID = 0

  /// Each mount or subvolume that is being written costs several descriptors.
  private static let mostUnsettledVolumes = 4

  init(_ receiver: FileReceiver, _ context: ReceiveContext) {
    (self.receiver, self.context, signal) = (receiver, context, WorkSignal(receiver.transfer.changes))
    (reader, folders) = (EntryReader(context), [context.root])
    let isMove = context.terms.sync.removesSources && !context.destination.rules.isDryRun
    copyProof = isMove ? CopyProof(receiver, context) : nil
    for top in context.terms.tops { context.renames?.withLock { $0.add(top: top) } }
  }

  private var destination: Destination { context.destination }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    receiver.state.withLock { state in
      orderedFiles.append(contentsOf: state.orderedFiles.popFirst(.max))
      if entries.isEmpty { entries = (state.pages.popFirst() ?? [])[...] }
    }
    let (entryCount, planner) = (entries.count, FilePlanner(context: context, now: now, noteProgress: noteProgress))
    if entryCount > 0 { destination.forgetOpenFolders() }
    var (plans, planned): ([Plan], Int) = ([], 0)
    plans.reserveCapacity(min(entryCount, 256))
    for entry in entries.prefix(256) {
      guard !mustWaitForVolumes(entry) else { break }
      try noteProgress()
      let verdict = try copyProof?.verdict(on: entry, as: nextID, in: folders[folders.count - 1]) ?? .separate
      guard verdict != .waiting else { break }
      planned += 1
      if let plan = try plan(entry, verdict, planner) { plans.append(plan) }
    }
    entries.removeFirst(planned)
    if let total = receiver.transfer.tally.withLock(\.total) { try context.terms.sizeLimit?.reach(total.bytes) }
    receiver.carryOut(plans)
    return planned > 0
  }

  /// Any folder may begin another volume. The volumes on the way to it do not count: they cannot be settled before it.
  private func mustWaitForVolumes(_ entry: Entry) -> Bool {
    guard entry.isFolder, case let excess = destination.openVolumeCount - Self.mostUnsettledVolumes,
      excess > 0
    else { return false }
    return excess >= folders.count(where: \.target.isTopOfVolume)
  }

  /// Nil for a folder, which is settled at its end.
  private func plan(_ entry: Entry, _ verdict: CopyProof.Verdict, _ planner: FilePlanner) throws -> Plan? {
    let (parent, plain) = (folders[folders.count - 1], entry.plain)
    if case .note(let note) = entry {
      try reader.take(note, in: parent)
      if case .contents(let attributes) = note {
        try destination.narrow(parent.target, to: attributes.mode)
        if parent.target === destination.root { context.terms.snapshot?.modified.value = attributes.modified }
      } else if case .top = note, parent.attributes == nil, !context.terms.features.contains(.backups) {
        // Such a sender does not say how private the source is.
        try destination.narrow(parent.target, to: 0o700)
      } else if note == .changesOnly, destination.hasMade(parent.target), parent.refusal == nil {
        let path = parent.target.names
        receiver.report([
          LateResult(path.isEmpty ? "." : BytePath(path), .failed("this folder has disappeared at the receiver"))
        ])
      }
      return .settle(.note(weight: entry.weight))
    }
    guard let name = entry.name else {
      if parent.sourceHoldsFile { parent.location?.folder.sourceHoldsFile = true }
      return .settle(.endOfFolder(folders.removeLast(), entries: parent.announcedEntries))
    }
    let (extras, expectation) = try reader.admit(entry, named: name, as: nextID, in: parent)
    let info: FileInfo? = if case .file(_, let info) = plain { info } else { nil }
    let location = EntryLocation(
      id: nextID.takeNext(), weight: entry.weight, folder: parent, name: name, extras: extras,
      history: info.flatMap(context.changeCheck.record), ordered: info == nil ? nil : orderedFiles.popFirst(),
      in: destination)
    if parent.target === destination.root { context.terms.snapshot?.note(top: name) }
    parent.announcedEntries += 1
    do {
      if try parent.listing?.respell(name, in: parent.target, of: destination) == true { parent.wasTouched = true }
    } catch {
      // What the volume has made of the name is unknown now.
      parent.listing?.isWhole.value = false
      _ = try EntryFailure(error, at: location.path)
    }
    if case .refused(let outcome) = verdict { return .settle(.decided(location, outcome, size: plain.size)) }
    if case .folder(_, let attributes) = plain {
      folders.append(try enter(location, attributes, planner.noteProgress))
      reader.prepare(folders[folders.count - 1], in: parent, expecting: expectation)
      return nil
    }
    if let group = extras?.hardLinkGroup, group.leader != location.id, !context.terms.verifies {
      return .settle(.furtherName((location, plain), of: group))
    }
    return try planner.plan(plain, at: location)
  }

  private func enter(_ location: EntryLocation, _ attributes: Attributes?, _ noteProgress: () throws -> Void) throws
    -> OpenFolder
  {
    do {
      try location.folder.throwIfRefused()
      // The way that the sender has named leads to the snapshots, and is no part of one.
      if attributes == nil, folders.count <= context.terms.snapshot?.terms.way.count ?? 0,
        location.folder.target === destination.root
      {
        let top = OpenFolder(destination.root, location: location)
        top.earlier = context.root.earlier
        return top
      }
      if context.terms.sync.keepsNewer {
        _ = try location.inspect(in: context, modified: attributes?.modified, forFolder: true)
      }
      let isOnTheWay = context.terms.verifies && attributes == nil && !location.folder.target.isNew
      let latest =
        isOnTheWay ? try destination.open(location.folder.target).snapshot(linkedAs: location.name.path) : nil
      let target = try destination.enter(
        latest ?? location.name, in: location.folder.target, attributes, location.archiveMetadata,
        isMirrored: location.folder.listing != nil, noteProgress: noteProgress)
      let folder = OpenFolder(target, location: location, attributes: attributes)
      folder.earlier = context.terms.snapshot?.counterparts(of: location.name, in: location.folder.earlier) ?? []
      return folder
    } catch {
      let missing = TargetFolder(missing: location.name, in: location.folder.target)
      let outcome = try EntryFailure(error, at: location.path).outcome
      // Whoever restores a home folder has not asked for the tool's own folder in it.
      let isHeldBack =
        outcome == .failed(ForbiddenNames.reason) && attributes != nil && location.folder.attributes != nil
      let folder = OpenFolder(
        missing, location: location, refusal: isHeldBack ? .skipped(ForbiddenNames.reason) : outcome)
      folder.isHeldBack = isHeldBack
      return folder
    }
  }
}
