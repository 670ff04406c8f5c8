import P2PSecurity
import P2PSystem
import P2PWire

/// A call for the six digits that a peer is showing.
public struct PairingRequest: Sendable {
  /// The peer, as it was named.
  public let peerName: String
  /// 1 at first, then 2 and 3 after wrong codes.
  public let attempt: Int
  /// Set if a peer that is paired under this name had the same address and another key.
  public let formerPeer: String?
}

/// Connects to a peer, runs `body` with the session, and closes it.
///
/// - Parameters:
///   - peer: An advertised or paired name, `host`, `host:port` or `[address]:port`.
///   - options: How this end appears and sends.
///   - context: Up to 2 KiB for the listener to see with the invitation.
///   - patience: How long to keep trying for first contact. Without it a refused connection fails at once, and a name
///     that nobody answers to after five seconds.
///   - pairingCode: Asked at first contact. Nil gives up.
///   - isolation: The actor that `body` runs on.
///   - body: The session lasts as long as this does.
/// - Returns: What `body` returns, once its messages have arrived or the peer has closed the session.
/// - Throws: `PeerError`, or what `body` throws.
@discardableResult
public func withPeerSession<Result>(
  to peer: String, options: PeerOptions = PeerOptions(), context: [UInt8] = [], patience: Duration? = nil,
  pairingCode: (@Sendable (PairingRequest) async -> String?)? = nil, isolation: isolated (any Actor)? = #isolation,
  _ body: (PeerSession) async throws -> Result
) async throws -> Result {
  try await exposed {
    try options.check()
    guard context.count <= Limits.context else { throw Fault(.limit, "an invitation's context has at most 2 KiB") }
    let target = try Target(peer)
    let dialler = try await offload("dial") { try Dialler(target, options: options, context: context) }
    defer { dialler.sockets.close() }
    let presence = try await dialler.connect(patience: patience?.seconds, pairingCode: pairingCode)
    defer { presence.release() }
    func close(_ fault: Fault?) async throws {
      dialler.sockets.close()
      presence.end(nil)
      try await presence.session?.close(fault)
    }
    let result: Result
    do {
      result = try await body(PeerSession(presence, writers: Writers()))
    } catch {
      try? await close(Fault(ending: error, at: .sender))
      throw error
    }
    try await close(nil)
    return result
  }
}

extension Dialler {
  fileprivate func connect(patience: Seconds?, pairingCode: (@Sendable (PairingRequest) async -> String?)?) async throws
    -> Presence
  {
    let deadline = Machine.now + (patience ?? min(options.timeout.seconds, 60))
    do {
      return try await start { try self.open(by: deadline, persists: patience != nil) }
    } catch let stranger as NeedsCode {
      var failure = stranger.formerPeer.map { Fault.keyChanged(of: $0, at: stranger.address) }
      guard stranger.isPairingOpen else { throw failure ?? .notPaired(with: target.shown) }
      for attempt in 1...PairingCode.tries {
        let request = PairingRequest(peerName: target.shown, attempt: attempt, formerPeer: stranger.formerPeer)
        guard let typed = await pairingCode?(request) else { break }
        do {
          guard let code = PairingCode(typed) else { throw Fault(.wrongSecret, "a pairing code has six digits") }
          return try await start { try self.pair(stranger, code: code) }
        } catch let fault as Fault where fault.code == .wrongSecret {
          let closed = Fault(fault.code, fault.text, hint: "Run `p2pcp pair` there for a new code.")
          failure = attempt < PairingCode.tries ? fault : closed
        }
      }
      try Task.checkCancellation()
      throw failure
        ?? Fault(
          .notTrusted, "this machine is not paired with \"\(target.shown)\" yet",
          hint: "Run this on a terminal, or put the code that the receiver shows in P2PCP_CODE.")
    }
  }

  private func start(_ open: @escaping @Sendable () throws -> (Connection, Peer)) async throws -> Presence {
    // Only the connection is made on another thread. A cancelled task leaves that behind, and it closes by itself.
    let (connection, peer) = try await offload("dial", open)
    let presence = Presence(peer: peer, options: options)
    do {
      try Dialled.start(connection, dialler: self, presence: presence)
    } catch {
      presence.release()
      throw error
    }
    return presence
  }
}
