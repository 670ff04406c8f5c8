import FoundationEssentials
import P2PExchange
import P2PSession
import P2PSystem
import P2PWire

extension PeerSession {
  /// The peer's messages: the reliable ones each once and in order. It ends, or throws, as `offers` does.
  ///
  /// One loop at a time may read them. Of two that run side by side, one throws `invalidArgument`, and it may be the first.
  public var messages: some AsyncSequence<PeerMessage, any Error> & Sendable {
    messageReader.sequence(of: "the session's messages") { [peerState] in
      try await peerState.nextArrival { $0.core.nextMessage() }
    }
  }

  /// Those of `messages` that are values of this type. Others are skipped, such as a case that a later release has added.
  public func messages<Value: Decodable & Sendable>(of type: Value.Type) -> some AsyncSequence<Value, any Error>
    & Sendable
  {
    messages.compactMap { try? $0.decode(type) }
  }

  /// Sends up to 64 KiB, reliably and in order. Suspends while the peer has 1 MiB of messages unread.
  public func send(_ message: [UInt8]) async throws { try await send(message, with: .reliable) }

  /// Sends the bytes as they are, and not as JSON.
  public func send(_ message: Data) async throws { try await send([UInt8](message)) }

  /// Sends a value as JSON, for `PeerMessage.decode`. A literal such as `[1, 2]` is taken for bytes.
  @_disfavoredOverload
  public func send(_ value: some Encodable) async throws { try await send(value, with: .reliable) }

  /// Sends up to 64 KiB. Only a reliable message waits for a slow peer.
  public func send(_ bytes: [UInt8], with mode: MessageMode) async throws {
    let message = PeerMessage(bytes: bytes, mode: mode)
    try message.checkLimits()
    try Task.checkCancellation()
    try await exposed {
      try await peerState.changes.next { () -> Void? in
        guard let session = try peerState.liveSession() else { return mode == .unreliable ? () : nil }
        return try session.core.send(message) ? () : nil
      }
    }
  }

  /// Sends `Data` as it is, and any other value as JSON.
  @_disfavoredOverload
  public func send(_ value: some Encodable, with mode: MessageMode) async throws {
    try await send(PeerMessage.bytes(of: value), with: mode)
  }

  /// How many of the reliable messages that were sent last are not known to have reached the peer. All before them have.
  public var unconfirmedMessageCount: Int {
    let (sent, confirmed) = peerState.messageCounts
    return sent - confirmed
  }

  /// Returns once the reliable messages sent so far are buffered in the peer's program, which may not have read them.
  ///
  /// It says nothing of other messages, and throws if the session ends first.
  public func waitForDelivery() async throws { try await peerState.waitForDelivery(of: peerState.messageCounts.sent) }
}

extension PeerState {
  /// Nil once the session has been closed, and all that came before has been taken.
  func nextArrival<Element>(_ take: (Session) -> Element?) async throws -> Element? {
    try Task.checkCancellation()
    return try await exposed {
      try await changes.next { () -> Element?? in
        let ending = ending
        if let element = session.flatMap(take) { return element }
        try ending?.get()
        return ending == nil ? nil : .some(nil)
      }
    }
  }

  /// Waits for the first `count` reliable messages.
  func waitForDelivery(of count: Int) async throws {
    try await exposed {
      try await changes.next { () -> Void? in
        let ending = ending
        if messageCounts.confirmed >= count { return () }
        try ending?.get()
        if ending == nil { return nil }
        throw Fault(
          .lost, "the session with \"\(peer.name)\" was closed before the messages were known to have arrived")
      }
    }
  }
}

extension SessionCore {
  /// Returns false if a reliable message must wait for room.
  func send(_ message: PeerMessage) throws -> Bool {
    guard message.mode != .reliable else { return messages.send(message.bytes) }
    if case .latest(let key) = message.mode {
      guard bestEffort.send(message.bytes, key: Array(key.utf8)) else {
        throw Fault(.limit, "the peer has yet to take the values of \(Limits.waitingValues) keys, or 1 MiB of them")
      }
    } else if isConnected {
      bestEffort.send(message.bytes, at: clock())
    }
    return true
  }

  func nextMessage() -> PeerMessage? {
    func reliable() -> PeerMessage? { messages.next().map { PeerMessage(bytes: $0) } }
    func other() -> PeerMessage? {
      bestEffort.next().map { message in
        let mode = message.key.map { MessageMode.latest(key: String(decoding: $0, as: UTF8.self)) }
        return PeerMessage(bytes: message.bytes, mode: mode ?? .unreliable)
      }
    }
    // By lot, so that a flood of one kind does not keep a slow reader from the other.
    return Bool.random() ? reliable() ?? other() : other() ?? reliable()
  }
}
