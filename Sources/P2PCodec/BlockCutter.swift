import P2PSystem
import P2PWire

/// Cuts a run of bytes into blocks where a rolling hash says so, and digests each.
///
/// Both ends must cut alike, so the rule is part of the protocol. Most of each block is its fixed minimum, which
/// the rolling hash skips: that makes cutting five times as fast as the digests.
package struct BlockCutter {
  private let shortest: Int
  private let mask: UInt64
  private let digest = SHA256()
  private var start: UInt64
  private var length = 0
  private var rolling: UInt64 = 0

  /// SplitMix64 from seed 0.
  private static let gear: [UInt64] = (1...256).map { (index: UInt64) in
    var value = index &* 0x9E37_79B9_7F4A_7C15
    value = (value ^ value >> 30) &* 0xBF58_476D_1CE4_E5B9
    value = (value ^ value >> 27) &* 0x94D0_49BB_1331_11EB
    return value ^ value >> 31
  }

  package init(scale: Int, offset: UInt64) {
    shortest = 1 << scale
    mask = ~(UInt64.max >> (scale - 2))
    start = offset
  }

  /// Up to 32 KiB, the scale at which the digests cost about what an edit does. Past that, the smallest at which a file
  /// of this size stays within the limit on blocks.
  package static func scale(forSize size: UInt64) -> Int {
    let balanced = min(max((UInt64.bitWidth - size.leadingZeroBitCount + 5) / 2, 11), 15)
    return (balanced...).first { size >> $0 < Limits.blocksInFile / 2 }!
  }

  package mutating func add(_ bytes: UnsafeRawBufferPointer, found: (Block) throws -> Void) rethrows {
    var rest = bytes
    while !rest.isEmpty {
      let cut = nextCut(in: rest)
      digest.update(rest.part(from: 0, count: cut ?? rest.count))
      length += cut ?? rest.count
      guard let cut else { return }
      try finish(found: found)
      rest = rest.part(from: cut)
    }
  }

  /// Ends the block in hand, however short.
  package mutating func finish(found: (Block) throws -> Void) rethrows {
    guard length > 0 else { return }
    let range = start..<start + UInt64(length)
    (start, length, rolling) = (range.upperBound, 0, 0)
    try found(Block(range: range, digest: digest.finish()))
  }

  private mutating func nextCut(in bytes: UnsafeRawBufferPointer) -> Int? {
    let (earliest, latest) = (shortest - length, 4 * shortest - length)
    var (hash, index) = (rolling, max(0, earliest - 64))  // A byte leaves the hash after 64 shifts.
    let end = min(latest, bytes.count)
    defer { rolling = hash }
    return Self.gear.withUnsafeBufferPointer { [mask] gear in
      while index < end {
        hash = hash &<< 1 &+ gear[Int(bytes[index])]
        index &+= 1
        if hash & mask == 0, index >= earliest { return index }
      }
      return end == latest ? end : nil
    }
  }
}
