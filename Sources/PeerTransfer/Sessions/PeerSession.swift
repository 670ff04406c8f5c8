import P2PExchange
import P2PSecurity
import P2PSession
import P2PSystem
import P2PTransfers
import P2PWire

/// An encrypted link to one peer, which reconnects by itself.
///
/// Either end may send resources, streams and messages, all at once. A 65th resource or stream in one direction waits
/// for an earlier one to end. Get a session from `withPeerSession` or from a `PeerListener`.
public final class PeerSession: Sendable {
  /// Whether the peer can be reached.
  @nonexhaustive public enum State: Equatable, Sendable {
    /// It can.
    case connected
    /// It has been lost, and is looked for until the timeout. Transfers wait meanwhile.
    case reconnecting(reason: String)
    /// The session is over.
    case closed

    fileprivate init(_ state: ConnectionStatus) {
      self = state == .closed ? .closed : .connected
      if case .reconnecting(let reason) = state { self = .reconnecting(reason: reason) }
    }
  }

  /// Why a session is over.
  @nonexhaustive public enum Ending: Equatable, Sendable {
    /// This end has closed it.
    case closed
    /// The peer has said goodbye.
    case quit
    /// The peer has vanished or restarted without a goodbye, or the session has failed.
    case lost(PeerError)
  }

  let peerState: PeerState
  let messageReader = SoleReader()
  let options: PeerOptions
  let receives: ActiveReceives

  /// Set if the other end is a folder on this machine.
  let localFolder: BytePath?

  init(_ peerState: PeerState, _ options: PeerOptions, receives: ActiveReceives, localFolder: BytePath? = nil) {
    self.localFolder = localFolder
    (self.peerState, self.options, self.receives) = (peerState, options, receives)
  }

  /// Who is at the other end.
  public var peer: Peer { Peer(identity: peerState.peer) }

  /// The present state.
  public var state: State { State(peerState.state(numbered: peerState.stateCount - 1)?.state ?? .closed) }

  /// The present state, then each change. It ends after `closed`.
  public var states: some AsyncSequence<State, Never> & Sendable {
    let next = Locked<Int?>(peerState.stateCount - 1)
    return AsyncStream { [peerState] in
      guard let number = next.value,
        let found = try? await peerState.changes.next({ peerState.state(numbered: number) })
      else { return nil }
      next.value = found.state == .closed ? nil : found.number + 1
      return State(found.state)
    }
  }

  var features: Features { peerState.session?.core.features ?? .supported }
  package var hasAskedToRead: Bool { peerState.session?.core.requests.hasBeenAsked == true }
  package var lastHeard: Instant? { peerState.session?.core.lastHeard }

  /// Waits until the peer is heard later than `time`, which gives true, or is lost.
  package func isHeard(after time: Instant) async throws -> Bool {
    guard let core = peerState.session?.core else { return false }
    return try await core.contact.next {
      !core.isConnected || core.ending.result != nil ? false : core.lastHeard > time ? true : nil
    }
  }

  /// What is known of the link now.
  public var link: LinkReport { LinkReport(traffic: peerState.presentTraffic) }

  /// Why the session is over, or nil while it is not.
  public var ending: Ending? {
    guard let ending = peerState.ending else { return nil }
    if peerState.wasEndedByPeer { return .quit }
    if case .failure(let fault) = ending { return .lost(PeerError(fault)) }
    return .closed
  }

  /// Ends the session now, as the end of its closure would: it waits for the messages, and fails unfinished transfers.
  public func close() async throws {
    peerState.end(nil)
    try await exposed { try await peerState.session?.close(nil) }
  }

  /// What the peer wants to send. It ends when the peer closes the session, and throws if the peer is lost or fails.
  public var offers: some AsyncSequence<Offer, any Error> & Sendable { Offers(session: self) }

  func nextOffer(of session: Session) -> Offer? {
    session.core.incoming.nextOffer().map { Offer($0, in: session, options, receives: receives) }
  }
}

/// Takes each offer only when it is asked for one, so that nothing piles up or is dropped.
private struct Offers: AsyncSequence, AsyncIteratorProtocol, Sendable {
  let session: PeerSession

  func makeAsyncIterator() -> Self { self }
  func next() async throws -> Offer? { try await session.peerState.nextArrival(session.nextOffer) }
}
