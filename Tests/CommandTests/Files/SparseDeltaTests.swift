import P2PSystem
import TestSupport
import Testing

@Suite(.takesTurns) struct SparseDeltaTests {
  private let site: Site

  init() throws { site = try Site() }

  /// Writes two versions of an image with runs of 4 KiB, which differ in the middle run. Returns the newer one's runs.
  private func makeImages(size: UInt64, runs count: Int, spacing: UInt64) throws -> [(UInt64, [UInt8])] {
    var runs = (0..<count).map { (UInt64($0) * spacing, noise(4096, seed: UInt64($0 + 1))) }
    for (age, path) in ["inbox/image", "image"].enumerated() {
      try site.files.write(path, "")
      let file = try site.files.open().open(BytePath(path), .update)
      try file.resize(to: size)
      runs[count / 2].1[9] = UInt8(age)
      for (offset, bytes) in runs { try file.write(bytes, at: offset) }
      try file.setModified(Timestamp(seconds: Int64(1000 + age)))
    }
    return runs
  }

  private func expectCopy(of runs: [(UInt64, [UInt8])]) throws {
    let copy = try site.files.open().open("inbox/image", .read(following: false))
    #expect(try runs.filter { try copy.read(4096, at: $0.0) != $0.1 }.map(\.0) == [])
  }

  @Test func aSmallChangeToAHugeSparseFileReadsLittleButItsData() async throws {
    let runs = try makeImages(size: 64 << 30, runs: 100, spacing: 600 << 20)
    let receiver = try await site.receiver()
    let summary = try await site.send(["image"], to: receiver.address).run().expect(0).summary()
    try expectCopy(of: runs)
    #expect(try summary.count("wire_bytes") < 100.kibibytes)
    #expect(try #require(receiver.process.figure("rchar", in: "io")) < 32.mebibytes)
  }

  @Test func aFileWithSmallHolesIsStillPatched() async throws {
    let runs = try makeImages(size: 8 << 20, runs: 1000, spacing: 8192)
    let summary = try await site.transfer(["image"]).expect(0).summary()
    try await site.shell("cmp image inbox/image")
    #expect(try summary.count("wire_bytes") < runs.count * 4096 / 8)
  }
}
