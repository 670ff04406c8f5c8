import P2PSystem
import PeerTransfer
import TestSupport
import Testing

extension Internet {
  struct RelayedLibraryTests {
    @Test func aSessionCarriesMessagesThroughARelayAndItsRestart() async throws {
      let site = try Site()
      let relay = try await site.relay()
      var options = PeerOptions()
      (options.sharedKey, options.home) = (SharedKey(), RawPath(site.home(of: .receiver)))
      var listener = PeerListener(name: "beta", options: options)
      (listener.address, listener.port, listener.advertises) = ("127.0.0.1", 0, false)
      listener.relay = PeerListener.Relay(relay.address, token: try SharedKey(contentsOf: RawPath(site.tokenFile)))
      let active = try await listener.start { session in
        for try await message in session.messages { try await session.send([UInt8](message.bytes.reversed())) }
      }
      let url = try #require(active.endpoint.relayURL)
      try await withPeerSession(to: url, options: options) { session in
        var answers = session.messages.makeAsyncIterator()
        try await session.send([UInt8]([1, 2]))
        #expect(try await answers.next(isolation: #isolation)?.bytes == [2, 1])
        try await relay.stop()
        try await session.send([UInt8]([3, 4]))
        let again = try await site.relay(port: relay.port)
        #expect(try await answers.next(isolation: #isolation)?.bytes == [4, 3])
        #expect(session.link.relayedBytes > 0)
        try await session.close()
        withExtendedLifetime(again) {}
      }
      await active.close()

      weak var held: Locked<Int>?
      do {
        let token = Locked(0)
        held = token
        let next = try await listener.start { _ in token.value = 1 }
        #expect(next.endpoint.relayURL == url)
        await next.close()
      }
      try await waitUntil("the closed listener to be freed") { held == nil }
    }
  }
}
