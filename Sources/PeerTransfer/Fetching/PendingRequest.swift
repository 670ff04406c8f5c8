import P2PExchange
import P2PSession
import P2PSystem
import P2PWire

/// A request that the peer has been sent. It is withdrawn with the last reference.
final class PendingRequest: Sendable {
  let session: Session
  private let id: RequestID
  private let peerState: PeerState

  /// Waits while the session is at its limit of requests, or is being replaced. `isLogin` is as in `FetchOrder`.
  init(_ request: ReadRequest, to peerState: PeerState, isLogin: Bool = false) async throws {
    let size = (request.paths + request.excludes + [request.name ?? ""]).reduce(0) { $0 + $1.bytes.count + 3 }
    guard size <= Limits.request else {
      throw Fault(.invalidArgument, "the paths and patterns of one request take at most \(Limits.request >> 10) KiB")
    }
    try Task.checkCancellation()
    self.peerState = peerState
    (session, id) = try await peerState.changes.next {
      guard let session = try peerState.liveSession() else { return nil }
      if !session.core.features.contains(.backups) {
        if let fault = request.sync.objectionWithoutBackups { throw fault }
        if request.sync.removesSources { throw Fault.peerIsTooOld(to: "remove what is fetched from it") }
      }
      if !session.core.features.contains(.safeguards), let fault = request.objectionToOlderSharer(isLogin: isLogin) {
        throw fault
      }
      return session.core.requests.ask(request).map { (session, $0) }
    }
  }

  deinit {
    session.core.requests.forget(id)
    peerState.changes.notify()
  }

  func takeRemovals() -> [LateResult] { session.core.requests.takeRemovals(for: id) }

  func nextAnswer() async throws -> ReadRequests.Answer {
    let (requests, changes, id) = (session.core.requests, peerState.changes, id)
    if let answer = try requests.nextAnswer(to: id) { return answer }
    // A little longer than the timeout, so that a lost peer is reported as lost.
    let patience = peerState.settings.timeout + Limits.silence
    let answer = try await within(patience) { try await changes.next { try requests.nextAnswer(to: id) } }
    guard let answer else {
      throw Fault(.lost, "\"\(peerState.peer.name)\" does not answer the request", hint: Hint.resume)
    }
    return answer
  }
}
