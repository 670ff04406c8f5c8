import P2PStorage
import P2PSystem
import TestSupport
import Testing

@Suite struct SparseBlocksTests {
  @Test func manyRunsGiveNoMoreBlocksThanTheProtocolAllows() throws {
    let scratch = try Scratch()
    let file = try scratch.open().open("image", .create(mode: 0o600))
    try file.resize(to: 8 << 20)
    for run: UInt64 in 0..<128 { try file.write([1], at: run << 16) }
    var count = 0
    try FileScanner(of: file, buffer: Buffer(size: 1 << 20), noteProgress: {}).blocks(in: 0..<8 << 20, scale: 20) { _ in
      count += 1
    }
    #expect((1...2 * 8 + 2).contains(count))
  }
}
