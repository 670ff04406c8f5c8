import P2PSession
import P2PWire

/// Invites a peer that may be a stranger, runs `body` with the session, and closes it.
///
/// Both ends show six digits, and both people say whether they are the same. Peers that are paired skip that. The
/// listener needs an `invitationFromStranger`.
///
/// - Parameters:
///   - peer: Whom to invite. Only its addresses are tried, also if a paired peer has its name.
///   - options: How this end appears and sends. With `pairsByInvitation` it remembers the peer. A shared key
///     plays no part.
///   - context: Up to 2 KiB for the listener to see with the invitation, and so before it has proved anything.
///   - timeout: How long the two people have to answer.
///   - comparing: Shows the digits, and returns whether the peer shows the same. It is cancelled if the peer declines.
///   - isolation: The actor that `body` runs on.
///   - body: The session lasts as long as this does.
/// - Returns: What `body` returns, once its messages have arrived or the peer has closed the session.
/// - Throws: `PeerError`, which is `declined` if either person says no and `unanswered` after `timeout`, or what `body`
///   throws.
@discardableResult
public func withPeerSession<Result>(
  inviting peer: NearbyPeer, options: PeerOptions = PeerOptions(), context: [UInt8] = [],
  timeout: Duration = .seconds(120), comparing: @escaping @Sendable (_ digits: String) async -> Bool,
  isolation: isolated (any Actor)? = #isolation, body: (PeerSession) async throws -> Result
) async throws -> Result {
  var (options, target) = (options, peer.target)
  (options.sharedKey, target.isInvited) = (nil, true)
  return try await withSession(to: target, options: options, context: context, body) { dialler in
    do {
      return try await dialler.invite(timeout: timeout, comparing: comparing)
    } catch let error as UnansweredInvitation {
      throw PeerError(.unanswered, error.fault.text)
    }
  }
}
