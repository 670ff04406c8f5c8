import P2PCodec
import P2PSystem
import P2PWire
import TestSupport
import Testing

extension Faults {
  /// A partial file has no manifest, and so serves only as the basis for a delta.
  @Suite struct UnrecordedPartials {
    private let site: Site

    init() throws { site = try Site() }

    /// The file's blocks fill one page exactly, so that all are matched before the sender's last, empty page is read.
    @Test func oneThatHoldsEveryBlockCompletesTheFile() async throws {
      let bytes = noise(16.mebibytes)
      var (cutter, ends) = (BlockCutter(scale: 15, offset: 0), [Int]())
      bytes.withUnsafeBytes { cutter.add($0) { ends.append(Int($0.range.upperBound)) } }
      try site.files.write("film", Array(bytes.prefix(ends[255])))
      try await site.leaveUnfinished("film", keeping: 1.mebibytes)
      try await site.shell("cp film inbox/.p2pcp/*.part; rm inbox/.p2pcp/*.manifest")

      let receiver = try await site.receiver()
      let relay = try Relay(to: receiver.port)
      relay.throttle(bytesPerSecond: 20.kibibytes)  // The receiver's own scan ends first.
      try await site.send(["film"], to: relay.address).run().expect(0)
      try site.expectCopy(of: "film")
      #expect(relay.bytes < 1.mebibytes)
    }
  }
}
