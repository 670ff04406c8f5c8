import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Builds a file from the blocks that it shares with an older one, and wants only the rest.
///
/// Both ends cut and digest their own file at the same time, and a block is copied as soon as both have come to it. It
/// then takes the way of any chunk: into the staged file, and into its manifest if it has one.
///
/// A basis that is an outdated partial file is used up as it is copied, so the disk never needs room for both.
final class Delta {
  /// Blocks that follow each other in both files.
  private typealias Run = (target: Range<UInt64>, source: UInt64)
  private typealias Basis = (file: any Handle, status: FileStatus, isOutdatedPartial: Bool)

  /// A smaller file is sent in less time than the round trip for its blocks takes.
  static let smallestFile: UInt64 = 128 << 10
  /// A run's source is freed only when all of it has been copied.
  private static let longestRun = 1 << 20

  let incoming: IncomingFile
  private let receiver: FileReceiver
  private let scanner: BasisScanner
  private var basis: Basis?
  private let scale: Int
  private var scan: BasisScanner.Scan?
  /// Where the basis has each block, as far as it has been read.
  private var index: [Digest: Range<UInt64>] = [:]
  /// The sender's blocks that the rest of the basis may yet turn out to have.
  private var unmatched: [Digest: [Block]] = [:]
  private var described: (end: UInt64, isComplete: Bool) = (0, false)
  /// What has been neither copied nor wanted.
  private var undecided: RangeSet
  private var probe: DeltaProbe?
  private(set) var hasCopied = false
  /// What to copy from an outdated partial file, once the sender has described all its blocks.
  private var deferredCopies: [Run] = []

  init(_ incoming: IncomingFile, receiver: FileReceiver, destination: Destination, scanner: BasisScanner) {
    (self.incoming, self.receiver, self.scanner) = (incoming, receiver, scanner)
    undecided = incoming.missingAtStart
    let outdated = try? incoming.partial?.outdated?.open()
    let existing =
      incoming.existing?.kind == .file
      ? try? destination.open(existing: incoming.location.name, in: incoming.location.folder.target)
      : try? incoming.request.older?.open()
    let candidates = [outdated, existing].compactMap { file -> Basis? in
      guard let file, let status = try? file.status() else { return nil }
      return (file, status, file === outdated)
    }
    let basis = candidates.max { $0.status.size < $1.status.size }
    self.basis = basis
    if basis?.isOutdatedPartial != true { incoming.partial?.outdated?.remove() }
    scale = BlockCutter.scale(forSize: max(incoming.info.size, basis?.status.size ?? 0))
    guard let basis else { return }
    if undecided.count >= DeltaProbe.smallestFile, !incoming.info.isSparse, !basis.status.isSparse {
      probe = DeltaProbe(incoming, receiver: receiver, basisSize: basis.status.size)
    } else {
      askForBlocks()
    }
  }

  deinit { scan?.results.withLock { $0.isOver = true } }

  private func askForBlocks() {
    guard let first = undecided.ranges.first, let last = undecided.ranges.last else { return }
    receiver.askForBlocks(in: first.lowerBound..<last.upperBound, scale: scale, of: incoming)
  }

  func advance(now: Instant, buffer: Buffer, noteProgress: @escaping () throws -> Void) throws -> IncomingFile.Progress
  {
    guard receiver.update(incoming, { $0.receiveState.isWanted }) else { return .done }
    guard let basis, !undecided.isEmpty || !deferredCopies.isEmpty else { return finish() }
    let scanner = FileScanner(of: basis.file, buffer: buffer, noteProgress: noteProgress)
    if let advice = probe?.advance(scanner, undecided: &undecided, now: now) { return follow(advice) }
    let (found, isScanned) = takeScanned(of: basis)
    let page = receiver.update(incoming) { $0.blockPages.popFirst() }
    if let page {
      try demand(
        page.blocks.allSatisfy { $0.range.upperBound <= incoming.info.size }, else: "a block lies past the end")
      described = (page.blocks.last?.range.upperBound ?? described.end, page.isLast)
    }
    var candidates = found.flatMap { unmatched.removeValue(forKey: $0.digest) ?? [] }
    for block in page?.blocks ?? [] {
      if index[block.digest] != nil {
        candidates.append(block)
      } else if !isScanned {
        unmatched[block.digest, default: []].append(block)
      }
    }
    let (copies, isDone) = (matches(of: candidates), isScanned && described.isComplete)
    if basis.isOutdatedPartial {
      deferredCopies += copies
      if isDone { try useUpBasis(scanner) }
    } else {
      if isScanned { want(upTo: described.end) }
      for (target, source) in copies { try copy(to: target, from: source, scanner) }
    }
    return isDone ? finish() : page == nil && found.isEmpty ? .waiting : .moved
  }

  /// Adds to the index what has been read of the basis since the last call. The first call starts that reading.
  private func takeScanned(of basis: Basis) -> (blocks: [Block], isOver: Bool) {
    let scan = scan ?? BasisScanner.Scan(file: basis.file, size: basis.status.size, scale: scale)
    if self.scan == nil {
      self.scan = scan
      scanner.add(scan)
    }
    let results = scan.results.withLock { results in
      defer { results.blocks = [] }
      return results
    }
    for block in results.blocks { index[block.digest] = block.range }
    return results
  }

  /// Copies from the end of the basis towards its start, and cuts off what is no longer needed. Any volume can do that,
  /// while only some can punch holes.
  private func useUpBasis(_ scanner: FileScanner) throws {
    guard let file = basis?.file else { return }
    func end(of run: Run) -> UInt64 { run.source + UInt64(run.target.count) }
    for run in deferredCopies.sorted(by: { end(of: $0) > end(of: $1) }) {
      // If somebody else has changed the basis, `copy` must still see that.
      if let known = basis?.status, (try? file.status().isSameVersion(as: known)) == true {
        try? file.resize(to: end(of: run))
        basis?.status = (try? file.status()) ?? known
      }
      try copy(to: run.target, from: run.source, scanner)
    }
  }

  private func follow(_ advice: DeltaProbe.Advice) -> IncomingFile.Progress {
    switch advice {
    case .wait: return .waiting
    case .sendAll: return finish()
    case .goOn: return .moved
    case .patch:
      probe = nil
      askForBlocks()
      return .moved
    }
  }

  /// The blocks that the basis has, and that are still missing.
  private func matches(of blocks: [Block]) -> [Run] {
    var runs: [Run] = []
    for block in blocks {
      guard let source = index[block.digest], source.count == block.range.count, undecided.remove(block.range) > 0
      else { continue }
      if let last = runs.last, last.target.upperBound == block.range.lowerBound,
        last.source + UInt64(last.target.count) == source.lowerBound, last.target.count < Self.longestRun
      {
        runs[runs.count - 1].target = last.target.lowerBound..<block.range.upperBound
      } else {
        runs.append((block.range, source.lowerBound))
      }
    }
    return runs
  }

  private func copy(to target: Range<UInt64>, from source: UInt64, _ scanner: FileScanner) throws {
    for start in stride(from: target.lowerBound, to: target.upperBound, by: 512 << 10) {
      let range = start..<min(start + 512 << 10, target.upperBound)
      let from = source + (start - target.lowerBound)
      // The digests hold only for as long as the basis stays as it was.
      guard let bytes = try? scanner.read(from..<from + UInt64(range.count)), let basis,
        (try? basis.file.status().isSameVersion(as: basis.status)) == true
      else { return receiver.want([start..<target.upperBound], of: incoming) }
      let news = try receiver.update(incoming) { try $0.receiveState.claim(Extent(incoming.attempt, range)) }
      guard news > 0 else { continue }
      let written = Result { try incoming.file?.write(bytes, at: start, keepingHoles: incoming.info.isSparse) }
      let record = Manifest.Record(range: range, checksum: Checksum(of: bytes))
      receiver.state.withLock { state in
        if case .success = written, incoming.partial != nil { state.remember(record, of: incoming) }
        receiver.release(incoming, &state)
      }
      try written.get()
      hasCopied = true
      receiver.noteAlreadyPresent(Int(news))
    }
  }

  /// Wants what lies before an offset and has not been found.
  private func want(upTo end: UInt64) {
    let ranges = undecided.ranges.map { $0.clamped(to: 0..<end) }.filter { !$0.isEmpty }
    undecided.remove(0..<end)
    receiver.want(ranges, of: incoming)
  }

  private func finish() -> IncomingFile.Progress {
    basis = nil
    incoming.partial?.outdated?.remove()
    want(upTo: incoming.info.size)
    return .done
  }
}
