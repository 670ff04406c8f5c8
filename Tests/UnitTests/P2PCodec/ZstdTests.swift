import P2PCodec
import P2PWire
import TestSupport
import Testing

struct ZstdTests {
  private let plain = Array(repeating: noise(100), count: 100).flatMap { $0 }

  @Test(arguments: [-7, 1, 19]) func aChunkShrinksAndComesBack(level: Int) {
    let payload = compressed(plain, level: level)
    #expect(payload.count < plain.count && unpack(payload, promising: plain) == plain)
  }

  @Test(arguments: [0, 10, 10_000]) func whatDoesNotShrinkStaysAsItIs(size: Int) {
    let bytes = noise(size)
    #expect(compressed(bytes) == bytes && unpack(bytes, promising: bytes) == bytes)
  }

  @Test func aFrameThatInflatesPastOrShortOfItsDeclaredSizeIsRefused() {
    #expect(unpack(compressed(plain), promising: plain.dropLast()) == nil)
    #expect(unpack(compressed(plain), promising: plain + [0]) == nil)
  }

  @Test func aDamagedPayloadNeverGivesWrongBytes() {
    let payload = compressed(plain)
    #expect(unpack(payload.dropLast(), promising: plain) == nil)
    #expect(unpack(plain.reversed(), promising: plain) == nil)
    for index in payload.indices {
      var damaged = payload
      damaged[index] ^= 1
      #expect(unpack(damaged, promising: plain)?.isSame(as: plain) != false)
    }
  }

  @Test func aSampleShowsTextAmongNoise() {
    var random = SeededGenerator(seed: 1)
    let noise = random.bytes(1 << 20)
    let half = noise.prefix(1 << 19) + noise.suffix(1 << 18).hex.utf8
    let verdicts = [noise, Array(half)].map { $0.withUnsafeBytes(Compressor().shrinksSample) }
    #expect(verdicts == [false, true])
  }

  private func compressed(_ bytes: [UInt8], level: Int = 1) -> [UInt8] {
    var chunk = bytes
    let size = chunk.withUnsafeMutableBytes { Compressor().compress($0, level: level) }
    return Array(chunk.prefix(size))
  }

  private func unpack(_ payload: [UInt8], promising plain: [UInt8]) -> [UInt8]? {
    let header = ChunkHeader(
      serial: 0, transfer: 0, extents: [Extent(Attempt(entry: 0), 0..<UInt64(plain.count))],
      checksum: Checksum(of: plain), wireSize: payload.count)
    return withExtendedLifetime(Decompressor()) { decompressor in
      payload.withUnsafeBytes { decompressor.unpack($0, as: header).map(Array.init) }
    }
  }
}
