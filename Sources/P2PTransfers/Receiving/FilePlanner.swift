import P2PStorage
import P2PSystem
import P2PWire

/// Where an entry goes next.
enum Plan {
  case settle(PublishAction)
  case check(Check)
  case gather(IncomingFile, patches: Bool)
}

/// Finds out a file's `Situation`, and prepares what the `Decision` needs. Any worker may use it.
struct FilePlanner {
  let context: ReceiveContext
  let now: Instant
  let noteProgress: () throws -> Void
  private let rules: Destination.Rules

  init(context: ReceiveContext, now: Instant, noteProgress: @escaping () throws -> Void) {
    (self.context, self.now, self.noteProgress, rules) = (context, now, noteProgress, context.destination.rules)
  }

  private var destination: Destination { context.destination }
  private var terms: ReceiveTerms { context.terms }

  /// For any entry but a folder.
  func plan(_ entry: Entry, at location: EntryLocation) throws -> Plan {
    switch entry {
    case .file(_, let info):
      return try plan(FileRequest(location, Attempt(entry: location.id), info))
    case .omitted(_, let outcome):
      let existing =
        location.extras?.mayBeMoved == true ? try? destination.inspect(location.name, in: location.folder.target) : nil
      let isMoved = existing != nil && existing?.kind != .folder
      return .settle(.omitted(location, isMoved ? .skipped("it has been moved already") : outcome))
    default:
      do {
        return .settle(try NodePlanner(entry: entry, location: location, context: context).action(noteProgress))
      } catch {
        return .settle(try .failure(error, at: location, size: 0))
      }
    }
  }

  func plan(_ request: consuming FileRequest) throws -> Plan {
    do { return try decide(&request) } catch {
      return .settle(try .failure(error, at: request.location, size: request.info.size))
    }
  }

  private func decide(_ request: inout FileRequest) throws -> Plan {
    let location = request.location
    try terms.sizeLimit?.add(request.info.size - min(request.info.size, request.chargedBytes))
    request.chargedBytes = request.info.size
    request.predecessor.take()?.close(keeping: request.info.isLarge)
    let existing =
      try request.compared?.existing ?? location.inspect(in: context, modified: request.info.attributes.modified)
    if terms.verifies {
      if let outcome = try verdict(on: request, over: existing) {
        return .settle(.decided(location, outcome, size: request.info.size))
      }
      try? destination.open(existing: location.name, in: location.folder.target).fetchAnew()
      return compare(request, with: existing!)
    }
    if location.ordered == nil {
      request.info.attributes = destination.attributes(request.info.attributes, over: existing)
      if let snapshot = terms.snapshot, existing == nil, let plan = try carryOver(&request, in: snapshot) {
        return plan
      }
    }
    let situation = try situation(of: request, over: existing)
    switch Decision(situation, rules) {
    case .refuse(let outcome):
      return .settle(.decided(location, outcome, size: request.info.size))
    case .keep:
      let isConfirmed = request.compared != nil && context.changeCheck.noteEqual(existing!, to: request)
      return .settle(isConfirmed ? .confirmed(location, existing!) : .present(location, size: request.info.size))
    case .retouch:
      return .settle(.outdated(location, existing!, request.info.attributes))
    case .compare:
      request.renamed = .notSought
      return compare(request, with: existing!)
    case _ where rules.isDryRun:
      return .settle(.publish(ReadyFile(nil, at: location, over: existing, size: request.info.size)))
    case .copy:
      if request.renamed.proven == nil { request.compared = (existing!, true) }
      if case .unusable = request.renamed { return try stage(request, over: existing, patches: true) }
      let file = try location.stage(over: existing, in: destination, noteProgress: noteProgress).temporaryFile()
      let original =
        request.renamed.proven ?? LocalCopy(location.name, in: location.folder.target, existing!, of: destination)
      return .check(.copy(IncomingFile(request, existing: existing, file: file), original))
    case let decision:
      if case let candidates = try seekRenamed(&request), let first = candidates.first,
        first.status.identity != existing?.identity
      {
        request.renamed = .candidates(candidates)
        return .check(.compare(IncomingFile(request, existing: existing)))
      }
      return try stage(request, over: existing, patches: decision == .patch || request.older != nil)
    }
  }

  /// A digest skips the holes.
  private func compare(_ request: FileRequest, with existing: FileStatus) -> Plan {
    let isAtHand = terms.borrowSource != nil && !request.info.isSparse
    return .check(isAtHand ? .match(request, existing) : .compare(IncomingFile(request, existing: existing)))
  }

  private func situation(of request: FileRequest, over existing: FileStatus?) throws -> Decision.Situation {
    let (location, info) = (request.location, request.info)
    if let plan = location.ordered?.plan { return plan.situation(over: existing) }
    var file = Decision.Situation(size: info.size, modified: info.attributes.modified, occupant: existing)
    file.isMirrored = location.folder.listing != nil
    if let renamed = request.renamed.proven {
      (file.reference, file.likeness) = (renamed.status, .same)
      return file
    }
    guard let existing, existing.contentSize == info.size else { return file }
    // Where both are to be kept, two files of one size and time may have nothing to do with each other.
    var isInDoubt: Bool {
      terms.comparesContents || rules.onConflict == .rename || context.changeCheck.mayDiffer(request, from: existing)
    }
    file.reference = existing
    file.likeness =
      if let isSame = request.compared?.isSame { isSame ? .same : .different } else if info.size == 0 { .same } else {
        isInDoubt ? .inDoubt : .bySizeAndTime
      }
    guard file.equalsReference else { return file }
    // Only the dry run of a mirror lists a file whose time alone differs.
    let ignoresTime = rules.isDryRun && !terms.sync.archives && !terms.sync.deletes
    let wanted = ignoresTime ? Attributes(mode: info.attributes.mode, modified: existing.modified) : info.attributes
    file.isExact = try location.isExact(existing, wanted, in: destination)
    file.isClaimed = file.isExact && !context.claim(existing)
    return file
  }

  /// Once for each request: the same file may be there under another name.
  private func seekRenamed(_ request: inout FileRequest) throws -> [LocalCopy] {
    guard case .notSought = request.renamed, request.location.ordered == nil else { return [] }
    request.renamed = .absent
    let (location, info) = (request.location, request.info)
    // In a snapshot, even a small file that has only been renamed should take no space.
    let mayBeThere = location.extras?.hardLinkGroup != nil || terms.snapshot != nil && request.older == nil
    return try context.renames?.withLock {
      try $0.candidates(
        for: location.name, in: location.folder.earlier.first ?? location.folder.target, info,
        isLikelyThere: mayBeThere,
        noteProgress: noteProgress)
    } ?? []
  }

  private func stage(_ request: FileRequest, over existing: FileStatus?, patches: Bool) throws -> Plan {
    let (location, info) = (request.location, request.info)
    let replaced = rules.keepsBackups || existing?.links != 1 ? 0 : existing?.allocated ?? 0
    guard info.isLarge || location.ordered != nil, let version = info.version, existing?.kind != .folder else {
      let file = try location.stage(over: existing, in: destination, noteProgress: noteProgress).temporaryFile()
      if !info.isSparse { file.expect(size: info.size, replacing: replaced) }
      let isWorthPatching = patches && info.size >= Delta.smallestFile && terms.borrowSource == nil
      return .gather(IncomingFile(request, existing: existing, file: file), patches: isWorthPatching)
    }
    var request = request
    let since = request.waitingSince ?? now
    guard
      let partial = try destination.claimPartial(
        of: location.name, in: location.folder.target, size: info.size, version: version, waited: now - since,
        noteProgress: noteProgress)
    else {
      request.waitingSince = since
      return .check(.plan(request))
    }
    let incoming = IncomingFile(request, existing: existing, file: partial.file, partial: partial)
    if !info.isSparse { partial.file.expect(size: info.size, held: partial.heldBytes, replacing: replaced) }
    return .gather(incoming, patches: patches || partial.outdated != nil || terms.borrowSource != nil)
  }
}
