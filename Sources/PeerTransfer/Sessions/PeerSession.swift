import FoundationEssentials
import P2PExchange
import P2PSecurity
import P2PSession
import P2PSystem
import P2PTransfers
import P2PWire

/// The other end of a session.
public struct Peer: Sendable {
  /// The name that it is paired under. With a shared key, and in the invitation of a peer that is about to be paired,
  /// this proves nothing: it is what the peer calls itself, or what it was dialled as.
  public var name: String { identity.name }
  /// The SHA-256 of its public key, in hex. A dialler with a shared key has a new one for each session.
  public var fingerprint: String { identity.key.description }
  /// What a dialler has sent with its invitation.
  public var context: [UInt8] { identity.context }
  /// Whether this very session has paired the two.
  public var isNewlyPaired: Bool { identity.isNewlyPaired }
  let identity: PeerIdentity
}

/// A message from the peer.
public struct PeerMessage: Sendable {
  /// As they were sent.
  public let bytes: [UInt8]

  /// The value that the peer has sent.
  public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws -> Value {
    do {
      return try JSONDecoder().decode(type, from: Data(bytes))
    } catch {
      throw PeerError(.invalidArgument, "the message is not a \(type): \(printable("\(error)".utf8))")
    }
  }
}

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

    fileprivate init(_ state: LinkState) {
      self = state == .closed ? .closed : .connected
      if case .reconnecting(let reason) = state { self = .reconnecting(reason: reason) }
    }
  }

  let peerState: PeerState
  let options: PeerOptions
  let receives: ActiveReceives

  init(_ peerState: PeerState, _ options: PeerOptions, receives: ActiveReceives) {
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

  package var lastHeard: Instant? { peerState.session?.core.lastHeard }

  /// Waits until the peer is heard later than `time`, which gives true, or is lost.
  package func isHeard(after time: Instant) async throws -> Bool {
    guard let core = peerState.session?.core else { return false }
    return try await core.contact.next {
      !core.isConnected || core.ending.result != nil ? false : core.lastHeard > time ? true : nil
    }
  }

  /// What is known of the link now.
  public var link: LinkReport { LinkReport(traffic: peerState.traffic.value) }

  /// What the peer wants to send. It ends when the peer closes the session, and throws if the peer is lost or fails.
  public var offers: some AsyncSequence<Offer, any Error> & Sendable {
    Arrivals(peerState: peerState) { [options, receives] session in
      session.core.incoming.nextOffer().map { Offer($0, in: session, options, receives: receives) }
    }
  }

  /// The peer's messages, each once and in order. It ends, or throws, as `offers` does.
  public var messages: some AsyncSequence<PeerMessage, any Error> & Sendable {
    Arrivals(peerState: peerState) { $0.core.messages.next().map(PeerMessage.init) }
  }

  /// Sends up to 64 KiB, reliably and in order. Suspends while the peer has 1 MiB of messages unread.
  public func send(_ message: [UInt8]) async throws {
    guard message.count <= Limits.message else {
      throw PeerError(.limit, "a message of \(message.count) bytes is past the limit of 64 KiB", hint: "Use a stream.")
    }
    try Task.checkCancellation()
    try await exposed {
      try await peerState.changes.next { try peerState.liveSession()?.core.messages.send(message) == true ? () : nil }
    }
  }

  /// Sends the bytes as they are, and not as JSON.
  public func send(_ message: Data) async throws { try await send([UInt8](message)) }

  /// Sends a value as JSON, for `PeerMessage.decode`. A literal such as `[1, 2]` is taken for bytes.
  @_disfavoredOverload
  public func send(_ value: some Encodable) async throws {
    let json: Data
    do {
      json = try JSONEncoder().encode(value)
    } catch {
      throw PeerError(.invalidArgument, "the value cannot be sent as JSON: \(printable("\(error)".utf8))")
    }
    try await send(json)
  }
}

/// A sequence that takes each element only when it is asked for one, so that nothing piles up or is dropped.
private struct Arrivals<Element: Sendable>: AsyncSequence, AsyncIteratorProtocol, Sendable {
  let peerState: PeerState
  let take: @Sendable (Session) -> Element?

  func makeAsyncIterator() -> Self { self }

  func next() async throws -> Element? {
    try Task.checkCancellation()
    return try await exposed {
      try await peerState.changes.next { () -> Element?? in
        let ending = peerState.ending
        if let element = peerState.session.flatMap(take) { return element }
        try ending?.get()
        return ending == nil ? nil : .some(nil)
      }
    }
  }
}
