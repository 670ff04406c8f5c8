import P2PExchange
import P2PSession
import P2PSystem
import P2PTransfers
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
///   - peer: An advertised or paired name, `host`, `host:port`, `[address]:port` or `relay://host:port/room`.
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
  let target = try exposed { try PeerAddress(peer) }
  return try await withSession(to: target, options: options, context: context, body) {
    try await $0.connect(patience: patience, pairingCode: asking(pairingCode, about: target))
  }
}

/// Connects to a peer that a browser has found, whatever its name looks like. All else is as for a peer given by name.
@discardableResult
public func withPeerSession<Result>(
  to peer: NearbyPeer, options: PeerOptions = PeerOptions(), context: [UInt8] = [], patience: Duration? = nil,
  pairingCode: (@Sendable (PairingRequest) async -> String?)? = nil, isolation: isolated (any Actor)? = #isolation,
  _ body: (PeerSession) async throws -> Result
) async throws -> Result {
  try await withSession(to: peer.target, options: options, context: context, body) {
    try await $0.connect(patience: patience, pairingCode: asking(pairingCode, about: peer.target))
  }
}

private func asking(_ pairingCode: (@Sendable (PairingRequest) async -> String?)?, about target: PeerAddress)
  -> @Sendable (Int, String?) async -> String?
{
  { await pairingCode?(PairingRequest(peerName: target.shown, attempt: $0, formerPeer: $1)) }
}

/// Runs `body` with the session that `connect` opens, and closes it.
func withSession<Result>(
  to target: PeerAddress, options: PeerOptions, context: [UInt8], isolation: isolated (any Actor)? = #isolation,
  _ body: (PeerSession) async throws -> Result, connect: @Sendable (Dialler) async throws -> PeerState
) async throws -> Result {
  try await exposed {
    let settings = try options.settings()
    guard context.count <= Limits.context else { throw Fault(.limit, "an invitation's context has at most 2 KiB") }
    let dialler = try await offload("dial") { try Dialler(target, settings: settings, context: context) }
    defer { dialler.sockets.close() }
    let peerState = try await connect(dialler)
    defer { peerState.release() }
    func close(_ fault: Fault?) async throws {
      dialler.sockets.close()
      peerState.end(nil)
      try await peerState.session?.close(fault)
    }
    let result: Result
    do {
      result = try await body(PeerSession(peerState, options, receives: ActiveReceives()))
    } catch {
      try? await close(Fault(ending: error))
      throw error
    }
    try await close(nil)
    return result
  }
}
