import P2PStorage
import P2PSystem
import P2PWire

/// Finds out in milliseconds whether a very large file is better sent whole than as a delta.
///
/// It is, if a few samples have nothing in common with the same parts of the older file, and a first slice then
/// arrives so fast that reading the older file would take a good share of the whole transfer's time.
struct DeltaProbe {
  enum Advice { case wait, goOn, patch, sendAll }

  /// A smaller file is digested in less time than a wrong guess could cost.
  static let smallestFile: UInt64 = 64 << 20

  private static let (sampleCount, sampleSize, margin): (UInt64, UInt64, UInt64) = (6, 512 << 10, 1 << 20)
  private static let scale = 15
  /// 8 MiB in 25 ms is 2.7 Gbit/s, a fifth of the speed of SHA-256.
  private static let (sliceSize, sliceTime): (UInt64, Duration) = (8 << 20, .milliseconds(25))

  private let incoming: IncomingFile
  private let receiver: FileReceiver
  private let basisSize: UInt64
  private var samples: ArraySlice<Range<UInt64>>
  private var hasMatch = false
  private var slice: (range: Range<UInt64>, deadline: Instant)?

  init(_ incoming: IncomingFile, receiver: FileReceiver, basisSize: UInt64) {
    (self.incoming, self.receiver, self.basisSize) = (incoming, receiver, basisSize)
    let stride = (incoming.info.size - Self.sampleSize) / (Self.sampleCount - 1)
    samples = (0..<Self.sampleCount).map { $0 * stride..<$0 * stride + Self.sampleSize }[...]
    for sample in samples { receiver.askForBlocks(in: sample, scale: Self.scale, of: incoming) }
  }

  /// The slice is taken from `undecided`, and is not wasted: it is a part of the file.
  mutating func advance(_ basis: FileScanner, undecided: inout RangeSet, now: Instant) -> Advice {
    if let sample = samples.first {
      guard let page = receiver.update(incoming, { $0.blockPages.popFirst() }) else { return .wait }
      hasMatch = hasMatch || shares(page.blocks, near: sample, with: basis)
      if page.isLast { samples.removeFirst() }
      return .goOn
    }
    guard !hasMatch else { return .patch }
    if let slice {
      return receiver.update(incoming) { file in
        let advice: Advice = now >= slice.deadline ? .patch : file.receiveState.has(slice.range) ? .sendAll : .wait
        file.isWatched = advice == .wait
        return advice
      }
    }
    guard let range = undecided.ranges.first?.prefix(Int(Self.sliceSize)), range.count == Self.sliceSize else {
      return .patch
    }
    slice = (range, now + Self.sliceTime)
    undecided.remove(range)
    receiver.want([range], of: incoming)
    return .goOn
  }

  /// Looks at the same distance from the start and from the end, since an edit shifts only what lies behind it.
  private func shares(_ blocks: [Block], near sample: Range<UInt64>, with basis: FileScanner) -> Bool {
    let digests = Set(blocks.map(\.digest))
    var isShared = false
    for shift in [0, Int(basisSize) - Int(incoming.info.size)] where !isShared {
      let start = UInt64(clamping: Int(sample.lowerBound) + shift - Int(Self.margin))
      let window = (start..<start + Self.sampleSize + 2 * Self.margin).clamped(to: 0..<basisSize)
      try? basis.blocks(in: window, scale: Self.scale) { isShared = isShared || digests.contains($0.digest) }
    }
    return isShared
  }
}
