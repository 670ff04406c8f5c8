import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  /// The default home comes from the environment, so each test runs in a process of its own.
  @Suite struct ServiceTypes {
    /// Beta has the default home, and no shared key.
    private static func peers(of serviceType: String, beside other: Peers? = nil) throws -> Peers {
      var peers = try other ?? Peers()
      setenv("P2PCP_HOME", peers.files["default"], 1)
      (peers.dialler.sharedKey, peers.listener.options.sharedKey, peers.listener.options.home) = (nil, nil, nil)
      (peers.dialler.serviceType, peers.listener.options.serviceType) = (serviceType, serviceType)
      peers.listener.offersPairing = true
      return peers
    }

    private static func visit(_ peers: Peers, withCode: Bool = false) async throws -> PeerError.Code? {
      try await peers.listening { port, code in
        try await failure {
          try await withPeerSession(
            to: "127.0.0.1:\(port)", options: peers.dialler, pairingCode: { _ in withCode ? code : nil }
          ) { _ in }
        }
      }
    }

    @Test func aPeerOfOneIsAStrangerToAnother() async throws {
      try await inOwnProcess {
        for (first, second) in [("chess", "p2pcp"), ("p2pcp", "chess"), ("chess", "go")] {
          let paired = try Self.peers(of: first)
          #expect(try await Self.visit(paired, withCode: true) == nil)
          #expect(try await Self.visit(paired) == nil)
          #expect(try await Self.visit(Self.peers(of: second, beside: paired)) == .notTrusted)
        }
      }
    }

    @Test func anApplicationKeepsWhatItHasPairedInTheCommandsHome() async throws {
      try await inOwnProcess {
        let chess = try Self.peers(of: "chess")
        var earlier = chess
        earlier.listener.options.home = RawPath(chess.files["default"])
        #expect(try await Self.visit(earlier, withCode: true) == nil)
        var newcomer = try Self.peers(of: "p2pcp", beside: chess)
        newcomer.dialler.home = RawPath(chess.files["gamma"])
        #expect(try await Self.visit(newcomer, withCode: true) == nil)

        #expect(try await Self.visit(chess) == nil)
        #expect(try await Self.visit(Self.peers(of: "chess", beside: newcomer)) == .notTrusted)
        #expect(try PairedPeer.all(for: chess.listener.options).map(\.name) == ["alpha"])
        #expect(try PairedPeer.all().map(\.name) == ["alpha", "alpha-2"])

        let go = try Self.peers(of: "go", beside: chess)
        #expect(try PairedPeer.forget("alpha", for: go.listener.options))
        #expect(try await Self.visit(go) == .notTrusted)
        #expect(try await Self.visit(chess) == nil)
        #expect(try PairedPeer.forget("alpha"))
        #expect(try await Self.visit(chess) == .notTrusted)
      }
    }
  }
}
