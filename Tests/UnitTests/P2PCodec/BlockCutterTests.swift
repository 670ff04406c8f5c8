import P2PCodec
import P2PSystem
import P2PWire
import TestSupport
import Testing

struct BlockCutterTests {
  @Test func cutsAreAsStored() throws {
    func ends(_ blocks: [Block]) -> [UInt8] {
      blocks.map { UInt32($0.range.upperBound).bigEndian }.withUnsafeBytes(Array.init)
    }
    let stored = try vectors("hashes")
    for scale in [10, 15] { #expect(ends(cut(noise(10 << scale), scale: scale)) == stored["cuts-\(scale)"]) }
    #expect(ends(cut(Array(repeating: 0, count: 10_000))) == stored["cuts-zeros"])
  }

  @Test(arguments: [1, 63, 1500]) func blocksTileTheBytesHoweverTheyAreFed(largestPiece: Int) {
    var random = SeededGenerator(seed: UInt64(largestPiece))
    let bytes = random.bytes(20_000)
    let blocks = cut(bytes) { random.number(in: 0...largestPiece) }
    #expect(blocks == cut(bytes))
    #expect([0] + blocks.map(\.range.upperBound) == blocks.map(\.range.lowerBound) + [20_000])
    #expect(blocks.dropLast().allSatisfy { (1024...4096).contains($0.range.count) })
    let hash = SHA256()
    for block in blocks {
      bytes[Int(block.range.lowerBound)..<Int(block.range.upperBound)].withUnsafeBytes(hash.update)
      #expect(hash.finish() == block.digest)
    }
  }

  /// Cuts fall back into step by chance, so a single insertion has no bound. The average has.
  @Test func anInsertionMovesOnlyNearbyCuts() {
    var (random, changed) = (SeededGenerator(seed: 1), 0)
    for _ in 0..<20 {
      var bytes = random.bytes(100_000)
      let (old, place) = (Set(cut(bytes).map(\.digest)), random.number(in: 0...20_000))
      bytes.insert(contentsOf: random.bytes(random.number(in: 1...500)), at: place)
      let new = cut(bytes).filter { !old.contains($0.digest) }
      #expect(!new.isEmpty && new.allSatisfy { $0.range.upperBound > place })
      changed += new.count
    }
    #expect(changed < 20 * 8)
  }

  @Test(arguments: [0, 1 << 30, 5 << 40, Limits.number]) func theScaleKeepsAFileWithinItsLimitOfBlocks(size: UInt64) {
    let scale = BlockCutter.scale(forSize: size)
    #expect((11...48).contains(scale) && size >> scale < Limits.blocksInFile / 2)
  }

  private func cut(_ bytes: [UInt8], scale: Int = 10, pieces: () -> Int = { .max }) -> [Block] {
    var (cutter, blocks, rest) = (BlockCutter(scale: scale, offset: 0), [Block](), bytes[...])
    while !rest.isEmpty {
      let piece = rest.prefix(min(pieces(), rest.count))
      piece.withUnsafeBytes { cutter.add($0) { blocks.append($0) } }
      rest = rest.dropFirst(piece.count)
    }
    cutter.finish { blocks.append($0) }
    return blocks
  }
}
