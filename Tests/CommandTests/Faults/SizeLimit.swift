import TestSupport
import Testing

extension Faults {
  @Suite struct SizeLimit {
    @Test func aFileAtTheLimitArrivesAndOneByteMoreIsRefusedUnsent() async throws {
      let site = try Site()
      try site.files.write("fits", noise(2.mebibytes))
      try site.files.write("over", noise(2.mebibytes + 1))
      let receiver = try await site.receiver(["--max-size", "2M"])
      let refused = try await site.send(["over"], to: receiver.address).run().expect(1, saying: "limit", "--max-size")
      #expect(try refused.summary().count("wire_bytes") < 64.kibibytes)
      try await site.send(["fits"], to: receiver.address).run().expect(0)
      #expect(try site.inbox() == ["fits"])
    }

    @Test func theFilesOfAFolderAddUp() async throws {
      let site = try Site()
      for number in 1...30 { try site.files.write("set/\(number)", noise(100.kibibytes)) }
      let receiver = try await site.receiver(["--max-size", "1M", "--once"])
      try await site.send(["set"], to: receiver.address).run().expect(1, saying: "limit")
      try await receiver.process.finish().expect(1, saying: "limit")
      #expect(try site.inbox().count <= 11)
    }

    @Test func anEndlessPipeIsCutOffAndLeavesNothing() async throws {
      let site = try Site()
      let receiver = try await site.receiver(["--max-size", "1M", "--once"])
      try await site.send(["-"], to: receiver.address).with { $0.input = .file("/dev/zero") }.run()
        .expect(1, saying: "limit")
      try await receiver.process.finish().expect(1, saying: "limit")
      #expect(try site.inbox() == [])
    }
  }
}
