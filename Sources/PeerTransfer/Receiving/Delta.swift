import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// Builds a file from the blocks that it shares with an older one, and wants only the rest.
///
/// Both ends cut and digest their own file at the same time. The copied blocks then take the way of any chunk: into
/// the partial file beside the old one, and into its manifest.
final class Delta {
  enum Progress { case waiting, moved, done }

  /// Blocks that follow each other in both files.
  private typealias Run = (target: Range<UInt64>, source: UInt64)

  let arrival: Arrival
  private let receiver: FileReceiver
  private let basis: (file: any Handle, status: FileStatus)?
  private let scale: Int
  /// Where the basis has each block, once it has been read.
  private var index: [Digest: Range<UInt64>]?
  /// What has been neither copied nor wanted.
  private var undecided: RangeSet
  private var scout: Scout?

  init(_ arrival: Arrival, receiver: FileReceiver, destination: Destination) {
    self.arrival = arrival
    self.receiver = receiver
    undecided = arrival.missingAtStart
    let candidates = [
      try? arrival.partial?.outdated?.openToRead(),
      arrival.existing?.kind == .file
        ? try? destination.open(existing: arrival.slot.name, in: arrival.slot.folder.target) : nil,
    ]
    basis = candidates.compactMap { file in try? file.map { ($0, try $0.status()) } }.max { $0.1.size < $1.1.size }
    scale = BlockCutter.scale(forSize: max(arrival.info.size, basis?.status.size ?? 0))
    guard let basis else { return }
    if undecided.count >= Scout.smallestFile, !arrival.info.isSparse, !basis.status.isSparse {
      scout = Scout(arrival, receiver: receiver, basisSize: basis.status.size)
    } else {
      askForBlocks()
    }
  }

  private func askForBlocks() {
    guard let first = undecided.ranges.first, let last = undecided.ranges.last else { return }
    receiver.askForBlocks(in: first.lowerBound..<last.upperBound, scale: scale, of: arrival)
  }

  func advance(now: Seconds, buffer: Buffer, proceed: @escaping () throws -> Void) throws -> Progress {
    guard receiver.state.withLock({ _ in arrival.assembly.isWanted }) else { return .done }
    guard let basis, !undecided.isEmpty else { return finish() }
    let contents = Contents(of: basis.file, buffer: buffer, proceed: proceed)
    if let advice = scout?.advance(contents, undecided: &undecided, now: now) { return follow(advice) }
    guard let index else {
      var index: [Digest: Range<UInt64>] = [:]
      // What cannot be read of the basis is simply not found in it.
      try? contents.blocks(in: 0..<basis.status.size, scale: scale) { index[$0.digest] = $0.range }
      self.index = index
      return .moved
    }
    guard let page = receiver.state.withLock({ _ in arrival.description.pages.popFirst() }) else { return .waiting }
    try demand(page.blocks.allSatisfy { $0.range.upperBound <= arrival.info.size }, else: "a block lies past the end")

    let copies = matches(of: page.blocks, in: index)
    want(upTo: page.blocks.last?.range.upperBound ?? 0)
    for (target, source) in copies { try copy(to: target, from: source, contents) }
    return page.isLast ? finish() : .moved
  }

  private func follow(_ advice: Scout.Advice) -> Progress {
    switch advice {
    case .wait: return .waiting
    case .sendAll: return finish()
    case .goOn: return .moved
    case .patch:
      scout = nil
      askForBlocks()
      return .moved
    }
  }

  /// The blocks that the basis has, and that are still missing.
  private func matches(of blocks: [Block], in index: [Digest: Range<UInt64>]) -> [Run] {
    var runs: [Run] = []
    for block in blocks {
      guard let source = index[block.digest], source.count == block.range.count, undecided.remove(block.range) > 0
      else { continue }
      if let last = runs.last, last.target.upperBound == block.range.lowerBound,
        last.source + UInt64(last.target.count) == source.lowerBound
      {
        runs[runs.count - 1].target = last.target.lowerBound..<block.range.upperBound
      } else {
        runs.append((block.range, source.lowerBound))
      }
    }
    return runs
  }

  private func copy(to target: Range<UInt64>, from source: UInt64, _ contents: Contents) throws {
    for start in stride(from: target.lowerBound, to: target.upperBound, by: 512 << 10) {
      let range = start..<min(start + 512 << 10, target.upperBound)
      let from = source + (start - target.lowerBound)
      // The digests hold only for as long as the basis stays as it was.
      guard let bytes = try? contents.read(from..<from + UInt64(range.count)), let basis,
        (try? basis.file.status().isSameVersion(as: basis.status)) == true
      else { return receiver.want([start..<target.upperBound], of: arrival) }
      let news = try receiver.state.withLock { _ in try arrival.assembly.claim(Extent(arrival.attempt, range)) }
      guard news > 0 else { continue }
      let written = Result { try arrival.file?.write(bytes, at: start, keepingHoles: arrival.info.isSparse) }
      let record = Manifest.Record(range: range, checksum: Checksum(of: bytes))
      receiver.state.withLock { state in
        if case .success = written { receiver.remember(record, of: arrival, &state) }
        receiver.release(arrival, &state)
      }
      try written.get()
      receiver.spare(Int(news))
    }
  }

  /// Wants what lies before an offset and has not been found.
  private func want(upTo end: UInt64) {
    let ranges = undecided.ranges.map { $0.clamped(to: 0..<end) }.filter { !$0.isEmpty }
    undecided.remove(0..<end)
    receiver.want(ranges, of: arrival)
  }

  private func finish() -> Progress {
    want(upTo: arrival.info.size)
    return .done
  }
}
