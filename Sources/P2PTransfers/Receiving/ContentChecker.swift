import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

enum Check {
  /// A new attempt at a file that has changed, or one whose name another transfer holds.
  indirect case plan(FileRequest)
  /// A name that could not be linked to its group, and needs contents of its own.
  indirect case unlinked(HardLinkGroup.Member)
  /// With a source that is in this process, byte by byte.
  indirect case match(FileRequest, FileStatus)
  case compare(IncomingFile)
  indirect case copy(IncomingFile, LocalCopy)
  case patch(IncomingFile)
  /// What an earlier run left, against its manifest.
  case kept(IncomingFile)
  /// The whole copy, against the digest of a source that grew.
  indirect case whole(IncomingFile, Digest)

  var incoming: IncomingFile? {
    switch self {
    case .plan, .unlinked, .match: nil
    case .compare(let file), .copy(let file, _), .patch(let file), .kept(let file), .whole(let file, _): file
    }
  }
}

/// The receiver's slow worker: it reads whole files and waits for locks, so that the other entries need not.
final class ContentChecker: DiskWorker, @unchecked Sendable {
  let name = "check"
  private let receiver: FileReceiver
  private let context: ReceiveContext
  private let scanner: BasisScanner
  private lazy var buffer = Buffer(size: Limits.chunkSizes.upperBound)
  private var comparisons = Queue<IncomingFile>()
  /// The digest of the existing file of the first comparison: nil inside if that file cannot be read.
  private var ownDigest: Digest??
  private var candidateDigests = CandidateDigests()
  private var unpatched = Queue<IncomingFile>()
  /// Several are asked for ahead, to hide the round trip. Only the first is worked on.
  private var deltas: [Delta] = []
  /// The files since the last in which something matched.
  private var vainDeltas = 0
  private var locked: (requests: [FileRequest], lastTry: Instant) = ([], .longAgo)

  /// Each holds a descriptor.
  private static let mostSmallDeltas = min(max(ProcessLimits.descriptors / 64, 4), 32)
  /// Nothing tells when a lock of another process is released.
  private static let lockInterval = Duration.milliseconds(100)

  init(_ receiver: FileReceiver, _ context: ReceiveContext, _ scanner: BasisScanner) {
    (self.receiver, self.context, self.scanner) = (receiver, context, scanner)
  }

  var signal: WorkSignal { receiver.checkerSignal }
  private var destination: Destination { context.destination }

  /// A `DeltaProbe` has a deadline.
  var timerInterval: Duration {
    !deltas.isEmpty ? .milliseconds(25) : locked.requests.isEmpty ? .forever : Self.lockInterval
  }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    let planner = FilePlanner(context: context, now: now, noteProgress: noteProgress)
    if now - locked.lastTry >= Self.lockInterval {
      for request in exchange(&locked, with: ([], now)).requests { try plan(request, planner) }
    }
    return try check(planner) || compare(planner) || patch(now: now, noteProgress)
  }

  private func plan(_ request: FileRequest, _ planner: FilePlanner) throws {
    try planner.noteProgress()
    let next = request.location.ordered?.withdrawal.map { Plan.settle(.decided(request.location, $0.outcome, size: 0)) }
    switch try next ?? planner.plan(request) {
    case .check(.plan(let request)): locked.requests.append(request)
    case let plan: receiver.carryOut([plan])
    }
  }

  private func check(_ planner: FilePlanner) throws -> Bool {
    switch receiver.state.withLock({ $0.checks.popFirst() }) {
    case nil: return false
    case .plan(let request): try plan(request, planner)
    case .unlinked(let (location, entry)): receiver.carryOut([try planner.plan(entry, at: location)])
    case .match(let request, let existing): try matchInTurn(request, existing, planner)
    case .compare(let incoming): comparisons.append(incoming)
    case .copy(let incoming, let original): try copy(original, to: incoming, planner)
    case .patch(let incoming) where context.terms.borrowSource != nil:
      try receiver.finishWork(on: incoming) { try cloneSource(of: incoming) }
    case .patch(let incoming): unpatched.append(incoming)
    case .kept(let incoming):
      try receiver.finishWork(on: incoming) { try checkKept(of: incoming, planner.noteProgress) }
    case .whole(let incoming, let digest):
      try receiver.finishWork(on: incoming) { try verify(incoming, against: digest, planner.noteProgress) }
    }
    return true
  }

  private func verify(_ incoming: IncomingFile, against digest: Digest, _ noteProgress: @escaping () throws -> Void)
    throws
  {
    guard let file = incoming.file else { return }
    let (isFinished, wasSame) = receiver.update(incoming) { ($0.isFinished, $0.isSameAsExisting) }
    if !isFinished { try file.open().resize(to: incoming.info.size) }
    let scanner = FileScanner(of: try file.openToRead(), buffer: buffer, noteProgress: noteProgress)
    guard try scanner.digest(size: incoming.info.size) == digest else {
      return receiver.sender.tell(.ask(incoming.attempt, .retry))
    }
    // A source that has grown may also have been rewritten since it was compared.
    let (name, folder) = (incoming.location.name, incoming.location.folder.target)
    let isSame = wasSame && destination.hasSameContents(file, as: name, in: folder, noteProgress: noteProgress)
    receiver.update(incoming) {
      $0.isSameAsExisting = isSame
      $0.receiveState.approve()
    }
  }

  /// Plans a file anew with what has been learnt, unless it has been given up meanwhile.
  private func conclude(_ incoming: IncomingFile, _ planner: FilePlanner, learning learn: (inout FileRequest) -> Void)
    throws
  {
    var request = incoming.request
    learn(&request)
    let isWanted = receiver.change { state in
      let isWanted = state[incoming].receiveState.isWanted
      if isWanted { state.files[incoming.location.id] = nil } else { receiver.release(incoming, &state) }
      return isWanted
    }
    if isWanted { try plan(request, planner) }
  }

  /// An original that has changed since it was compared, or cannot be read, leaves the file to be sent after all.
  private func copy(_ original: LocalCopy, to incoming: IncomingFile, _ planner: FilePlanner) throws {
    var isCopied = false
    do {
      let source = try original.open()
      try incoming.file?.copy(source, size: incoming.info.size, buffer: buffer, noteProgress: planner.noteProgress)
      isCopied = try source.status().isSameVersion(as: original.status)
    } catch let error
      where error is SystemError || error is FileScanner.Truncated || error is EntryFailure || error is NoRoom
    {}
    guard isCopied else {
      incoming.file?.remove()
      return try conclude(incoming, planner) { $0.renamed = .unusable }
    }
    if !incoming.request.isUnchanged {
      receiver.transfer.tally.withLock { $0.summary.reusedBytes += Int(incoming.info.size) }
    }
    receiver.noteAlreadyPresent(Int(incoming.info.size))
    try receiver.finishWork(on: incoming) { receiver.update(incoming) { $0.receiveState.approve() } }
  }

  /// Where the source is on the same volume, and that can share blocks, nothing is read. The sender still commits it.
  private func cloneSource(of incoming: IncomingFile) throws {
    incoming.partial?.outdated?.remove()
    let (missing, whole) = (incoming.missingAtStart, Extent(incoming.attempt, 0..<incoming.info.size))
    guard missing.count == incoming.info.size, let file = incoming.file,
      context.terms.borrowSource?(incoming.attempt, file.clone) == true
    else { return receiver.want(missing.ranges, of: incoming) }
    try receiver.update(incoming) { if try $0.receiveState.claim(whole) > 0 { $0.receiveState.release() } }
    receiver.noteAlreadyPresent(Int(incoming.info.size))
  }

  /// Whatever the manifest claims and the file does not hold is wanted again.
  private func checkKept(of incoming: IncomingFile, _ noteProgress: @escaping () throws -> Void) throws {
    guard let partial = incoming.partial else { return }
    var unproven = partial.kept
    try partial.keptPart()?.forEachProvenRange(
      noteProgress, wanted: { _ in receiver.update(incoming) { $0.receiveState.isWanted } }, { unproven.remove($0) })
    receiver.update(incoming) { file in
      for range in unproven.ranges { file.receiveState.need(range) }
      file.resumedBytes -= unproven.count
    }
    receiver.want(unproven.ranges, of: incoming)
    receiver.noteAlreadyPresent(-Int(unproven.count))
  }

  /// Small files that follow are passed on together, since that costs as much as to compare one.
  private func matchInTurn(_ request: FileRequest, _ existing: FileStatus, _ planner: FilePlanner) throws {
    var plans = [try match(request, existing, planner)]
    while plans.count < 64,
      case .match(let request, let existing) = receiver.state.withLock({ state -> Check? in
        guard case .match(let next, _) = state.checks.first, !next.info.isLarge else { return nil }
        return state.checks.popFirst()
      })
    { plans.append(try match(request, existing, planner)) }
    receiver.carryOut(plans)
  }

  /// Whatever is not plainly the same is left to the digests, by which the sender notices a change or an error.
  private func match(_ request: FileRequest, _ existing: FileStatus, _ planner: FilePlanner) throws -> Plan {
    let isSame = context.terms.borrowSource?(request.attempt) { source in
      let copy = try destination.open(existing: request.location.name, in: request.location.folder.target)
      return try FileScanner(of: copy, buffer: buffer, noteProgress: planner.noteProgress)
        .equals(source, size: request.info.size)
    }
    guard isSame == true else { return .check(.compare(IncomingFile(request, existing: existing))) }
    var request = request
    request.compared = (existing, true)
    return try planner.plan(request)
  }

  /// Lets contents decide where size and time cannot. Both ends read at once.
  private func compare(_ planner: FilePlanner) throws -> Bool {
    guard let incoming = comparisons.first else { return false }
    let candidates: [LocalCopy]? = if case .candidates(let files) = incoming.request.renamed { files } else { nil }
    func digest(of file: LocalCopy) throws -> Digest? {
      do {
        return try FileScanner(of: file.open(), buffer: buffer, noteProgress: planner.noteProgress)
          .digest(size: incoming.info.size)
      } catch let error as SystemError where context.terms.verifies {
        receiver.update(incoming) { $0.receiveState.giveUp(Outcome(copyIsUnreadable: error)) }
      } catch {}
      try planner.noteProgress()
      return nil
    }
    if ownDigest == nil, receiver.update(incoming, { $0.receiveState.isWanted }) {
      let existing = incoming.existing.map {
        LocalCopy(incoming.location.name, in: incoming.location.folder.target, $0, of: destination)
      }
      ownDigest = .some(
        try candidates.map { try candidateDigests.digest(of: $0[0], reading: digest) } ?? existing.flatMap(digest))
    }
    let (isWanted, wanted) = receiver.update(incoming) { ($0.receiveState.isWanted, $0.digest) }
    guard !isWanted || wanted != nil else { return false }
    let isSame = ownDigest.take() == wanted
    _ = comparisons.popFirst()
    var original: LocalCopy?
    if isWanted, let wanted, let candidates {
      original = try candidateDigests.find(wanted, among: candidates, reading: digest)
    }
    try conclude(incoming, planner) { request in
      guard candidates != nil else { return request.compared = incoming.existing.map { ($0, isSame) } }
      request.renamed = original.map { .proven($0) } ?? .absent
    }
    return true
  }

  private func patch(now: Instant, _ noteProgress: @escaping () throws -> Void) throws -> Bool {
    if let incoming = unpatched.first, deltas.count < (incoming.info.isLarge ? 4 : Self.mostSmallDeltas) {
      _ = unpatched.popFirst()
      // Where small files are rewritten whole, only one in sixteen is still tried.
      if !incoming.info.isLarge, vainDeltas >= 8, vainDeltas.takeNext() % 16 != 0 {
        try receiver.finishWork(on: incoming) { receiver.want([0..<incoming.info.size], of: incoming) }
      } else {
        deltas.append(Delta(incoming, receiver: receiver, destination: destination, scanner: scanner))
      }
      return true
    }
    guard let delta = deltas.first else { return false }
    let progress = Result { try delta.advance(now: now, buffer: buffer, noteProgress: noteProgress) }
    if case .success(let progress) = progress, progress != .done { return progress == .moved }
    vainDeltas = delta.hasCopied ? 0 : min(vainDeltas + 1, max(vainDeltas, 8))
    try receiver.finishWork(on: deltas.removeFirst().incoming) { _ = try progress.get() }
    return true
  }
}
