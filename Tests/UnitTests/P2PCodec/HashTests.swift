import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire
import TestSupport
import Testing

struct HashTests {
  private let stored: [String: [UInt8]]

  init() throws { stored = try vectors("hashes") }

  @Test(arguments: [0, 3, 200, 100_000]) func checksumsAreAsStored(size: Int) {
    #expect(Checksum(of: noise(size)).bytes == stored["checksum-\(size)"])
  }

  @Test(arguments: [0, 3, 300_000]) func digestsAreAsStored(size: Int) throws {
    #expect(try digest(of: [0: noise(size)]) == stored["digest-\(size)"])
  }

  @Test func aHoleHasTheDigestOfWrittenZeros() throws {
    let sparse: [UInt64: [UInt8]] = [0: noise(100), 200_100: noise(100)]
    #expect(try digest(of: sparse) == stored["digest-gap"])
    #expect(try digest(of: [0: noise(100) + Array(repeating: 0, count: 200_000) + noise(100)]) == stored["digest-gap"])
  }

  private func digest(of pieces: [UInt64: [UInt8]]) throws -> [UInt8] {
    let scratch = try Scratch()
    let file = try scratch.open().open("file", .updateOrCreate(mode: 0o600))
    for (offset, bytes) in pieces { try file.write(bytes, at: offset) }
    let contents = FileScanner(of: file, buffer: Buffer(size: 1 << 20)) {}
    return try contents.digest(size: file.status().size).bytes
  }
}
