import P2PSecurity
import P2PSystem
import P2PWire

/// The way to a listener through its room at a relay.
struct RelayRoute: Hashable, Sendable {
  let url: RelayURL
  private let door: RelayFrame.Door
  private let interfaces: [String]

  /// A relay has no use for a client's identity.
  private static let context = Result { try TLSContext.forRelay(identity: Identity()) }

  init(_ url: RelayURL, _ settings: SessionSettings) {
    (self.url, door, interfaces) = (url, settings.purpose == .reading ? .sharer : .receiver, settings.interfaces)
  }

  /// Throws a `Fault` if whoever answers does not own the room. They have then seen nothing but a TLS handshake.
  func connect(context: TLSContext, among sockets: SocketGroup, largestSegment: Int?, by deadline: Instant) throws
    -> Connection
  {
    let access = RelayAccess(address: url.address, interfaces: interfaces, context: try Self.context.get())
    let (socket, salt, seen) = try access.open(among: sockets, largestSegment: largestSegment, by: deadline) {
      channel, isProxied in
      try channel.send(.visit(room: url.room.description, door))
      let answer = try channel.receive(by: deadline)
      guard case .joined(let salt, let seen) = answer else {
        throw RelayFailure(answer: answer ?? .refused(.unanswered))
      }
      return (channel.socket, salt, isProxied ? nil : seen)
    }
    let connection = try sockets.holding(socket) {
      try Connection(socket, way: .relayed(seen: seen), context: context, role: .client, by: deadline)
    }
    guard Room(of: connection.tls.peerFingerprint, salt: salt) == url.room else {
      throw Fault(
        .notTrusted, "the relay \(url.address) has connected you to the wrong machine. Nothing was sent",
        hint: "Do not use that relay until you know why.")
    }
    return connection
  }
}
