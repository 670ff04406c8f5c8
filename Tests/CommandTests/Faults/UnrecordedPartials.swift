import P2PSystem
import TestSupport
import Testing

extension Faults {
  /// A partial file has no manifest, and so serves only as the basis for a delta.
  @Suite struct UnrecordedPartials {
    private let site: Site

    init() throws { site = try Site() }

    /// Several rounds, because every block may or may not be matched before the two scans have ended.
    @Test func oneThatHoldsEveryBlockCompletesTheFile() async throws {
      try site.files.write("film", noise(8.mebibytes))
      try await site.leaveUnfinished("film", keeping: 1.mebibytes)
      try await site.shell("ls inbox/.p2pcp/*.part > part; rm -r inbox/.p2pcp")
      let receiver = try await site.receiver()
      for _ in 0..<12 {
        try await site.shell("rm -f inbox/film; mkdir -p inbox/.p2pcp; cp film $(cat part); chmod 600 $(cat part)")
        let relay = try Relay(to: receiver.port)
        try await site.send(["film"], to: relay.address).run().expect(0)
        try site.expectCopy(of: "film")
        #expect(relay.bytes < 1.mebibytes)
      }
    }
  }
}
