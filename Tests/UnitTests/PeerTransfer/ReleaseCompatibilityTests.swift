import Foundation
import PeerTransfer
import TestSupport
import Testing

private let released = ProcessInfo.processInfo.environment["P2PCP_RELEASED"]

extension Library {
  @Suite(.enabled(if: released != nil, "P2PCP_RELEASED does not name the released binary"))
  struct ReleaseCompatibilityTests {
    struct Listening: Decodable { let port: UInt16 }

    @Test func theReleasesReceiverTakesWhatAnApplicationSends() async throws {
      let peers = try Peers()
      try peers.dialler.sharedKey?.write(toNew: RawPath(peers.files["key"]))
      let words = "recv --json --no-advertise --bind 127.0.0.1 --port 0 --key-file key --dir inbox".split(
        separator: " ")
      let receiver = try await Command(
        [try #require(released)] + words.map(String.init), environment: ["P2PCP_HOME": peers.files["beta"]],
        folder: peers.files.path
      ).start()
      let line = try await receiver.waitForLine(containing: "listening")
      let port = try JSONDecoder().decode(Listening.self, from: Data(line.utf8)).port
      let beta = NearbyPeer(name: "beta", addresses: ["127.0.0.1"], port: port)

      try await withPeerSession(to: beta, options: peers.dialler) { session throws in
        try await session.send([1], with: .unreliable)
        try await session.startStream(withName: "audio/opus", context: [1]) { try await $0.write([1]) }
        try await session.sendResource(at: peers.file("film", size: 2 << 20))
        #expect(try peers.files.read("inbox/audio/opus") == [1] && peers.hasArrived("film"))
      }
      let error = await #expect(throws: PeerError.self) {
        try await withPeerSession(inviting: beta, options: peers.dialler, comparing: { _ in true }, body: { _ in })
      }
      #expect(error?.code == .notTrusted)
    }
  }
}
