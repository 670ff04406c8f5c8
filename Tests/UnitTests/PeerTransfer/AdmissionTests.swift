import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Admission {
    var peers: Peers

    init() throws { peers = try Peers() }

    private func dial(_ port: UInt16, context: [UInt8] = [], codes: [String] = []) async throws -> Peer {
      try await withPeerSession(
        to: "127.0.0.1:\(port)", options: peers.dialler, context: context,
        pairingCode: { codes.dropFirst($0.attempt - 1).first }
      ) { $0.peer }
    }

    private mutating func pairInsteadOfSharingAKey() {
      (peers.dialler.sharedKey, peers.listener.options.sharedKey, peers.listener.offersPairing) = (nil, nil, true)
    }

    @Test mutating func anInvitationCarriesItsContextAndCanBeDeclined() async throws {
      let (invited, served, longest) = (Log<Peer>(), Log<Peer>(), noise(2048))
      peers.listener.invitation = { peer in
        invited.add(peer)
        return peer.context == longest
      }
      try await peers.listening(serve: { served.add($0.peer) }) { port, _ in
        #expect(try await failure { try await dial(port, context: [1]) } == .declined)
        #expect(try await failure { try await dial(port, context: longest + [0]) } == .limit)
        #expect(served.count == 0)
        _ = try await dial(port, context: longest)
        #expect(try await served.first().context == longest)
      }
      #expect(invited.all.map(\.name) == ["alpha", "alpha"] && invited.all[0].context == [1])
    }

    @Test mutating func pairingPinsEachEndWithOneRight() async throws {
      pairInsteadOfSharingAKey()
      let beta = try await peers.listening { port, code in
        #expect(try await failure { try await dial(port) } == .notTrusted)
        let first = try await dial(port, codes: [code == "000000" ? "000001" : "000000", " \(code)\n"])
        #expect(first.name == "beta" && first.isNewlyPaired)
        #expect(try await dial(port).isNewlyPaired == false)
        return first
      }
      let (atAlpha, atBeta) = try (
        PairedPeer.all(home: peers.dialler.home), PairedPeer.all(home: peers.listener.options.home)
      )
      #expect(atAlpha.map(\.name) == ["beta"] && atAlpha.map(\.fingerprint) == [beta.fingerprint])
      #expect(atAlpha.allSatisfy { $0.isDestination && !$0.maySend })
      #expect(atBeta.map(\.name) == ["alpha"] && atBeta.allSatisfy { $0.maySend && !$0.isDestination })
      #expect(peers.events.all.count { if case .paired = $0 { true } else { false } } == 1)
    }

    @Test mutating func nothingIsPinnedAfterWrongCodesOrADeclinedInvitation() async throws {
      pairInsteadOfSharingAKey()
      peers.listener.invitation = { _ in false }
      try await peers.listening { port, code throws in
        let wrong = code == "000000" ? "000001" : "000000"
        #expect(try await failure { try await dial(port, codes: [code]) } == .declined)
        #expect(try await failure { try await dial(port, codes: [wrong, wrong]) } == .wrongSecret)
        #expect(try await failure { try await dial(port, codes: [code]) } == .notTrusted)
      }
      for home in [peers.dialler.home, peers.listener.options.home] { #expect(try PairedPeer.all(home: home) == []) }
    }

    @Test mutating func aSharedKeyAdmitsOnlyItsHoldersAndPinsNothing() async throws {
      let path = RawPath(peers.files["key"])
      try peers.dialler.sharedKey?.write(toNew: path)
      for (key, expected) in [(SharedKey(), PeerError.Code.wrongSecret), (try SharedKey(contentsOf: path), nil)] {
        peers.dialler.sharedKey = key
        #expect(try await peers.listening { port, _ in try await failure { try await dial(port) } } == expected)
      }
      #expect(try !peers.files.exists("alpha") && PairedPeer.all(home: peers.listener.options.home) == [])
    }
  }
}
