import Foundation
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire
import TestSupport
import Testing

@testable import PeerTransfer

/// A sharer that answers with something else than it was asked for.
@Suite(.takesTurns) struct RogueSharerTests {
  var peers: Peers

  init() throws {
    peers = try Peers()
    for path in ["pub/a.txt", "evil/a.log", "inbox/mine", "outside/precious"] { try peers.files.write(path, path) }
    try FileManager.default.createSymbolicLink(atPath: peers.files["link"], withDestinationPath: "../outside")
    peers.listener.shares = [RawPath(peers.files["pub"])]
  }

  /// Each source is a path here, and the name to send it under.
  private mutating func fetch(
    _ path: RawPath, getting sources: [(String, BytePath)], options: SendOptions = SendOptions(),
    change: (inout Walk.Plan) -> Void = { _ in }
  ) async throws -> PeerError.Code? {
    var plan = Walk.Plan(
      sources: try sources.map {
        try Source(BytePath(peers.files[$0]), as: $1, followsLinks: false, from: LinuxHandle.workingFolder)
      })
    plan.sync = options.sync
    change(&plan)
    peers.listener.onFetch = { [plan] fetch in
      let operation = try? SendOperation(
        peerState: fetch.session.peerState, sendPlan: SendPlan([], options: SendOptions()), observer: TransferObserver()
      )
      _ = try? await operation?.send(plan, answering: 0)
    }
    var code: PeerError.Code?
    try await peers.connected { [inbox = peers.inbox] alpha, _ in
      code = try await failure { try await alpha.fetch([path], into: inbox, options: options) }
    }
    return code
  }

  private func files(in folder: String) throws -> [String] {
    try FileManager.default.subpathsOfDirectory(atPath: peers.files[folder]).filter { !$0.hasPrefix(".p2pcp") }.sorted()
  }

  @Test(arguments: [("pub/a.txt", "mine"), ("pub/*.txt", "b.sh"), ("pub/*", ".bashrc")] as [(RawPath, BytePath)])
  mutating func anotherNameChangesNothing(path: RawPath, name: BytePath) async throws {
    #expect(try await fetch(path, getting: [("evil/a.log", name)]) == .protocolViolation)
    #expect(try files(in: "inbox") == ["mine"] && peers.files.text("inbox/mine") == "inbox/mine")
  }

  @Test mutating func aFileThroughALinkStaysInside() async throws {
    _ = try await fetch("pub", getting: [("link", "pub"), ("evil", "pub")])
    _ = try await fetch("pub", getting: [("evil", "pub"), ("link", "pub")])
    #expect(try files(in: "outside") == ["precious"])
  }

  @Test mutating func theReadersOwnTermsHold() async throws {
    var options = SendOptions()
    options.excludes = ["*.log"]
    #expect(try await fetch("pub", getting: [("evil", "pub")], options: options) == .protocolViolation)
    #expect(try await fetch("pub", getting: [("evil", "pub")]) { $0.sync.deletes = true } == .protocolViolation)
    #expect(try !files(in: "inbox").contains("pub/a.log"))

    // A mirror of `pub` deletes neither beside it, nor what the reader has excluded.
    try peers.files.write("inbox/pub/kept.log", "kept")
    try peers.files.write("whole/pub/a.txt", "text")
    options.deletes = true
    for source: (String, BytePath) in [("whole", "."), ("pub", "pub")] {
      #expect(try await fetch("pub", getting: [source], options: options) == nil)
    }
    #expect(try files(in: "inbox") == ["mine", "pub", "pub/a.txt", "pub/kept.log"])
  }
}
