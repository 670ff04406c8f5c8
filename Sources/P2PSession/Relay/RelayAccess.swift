import P2PSecurity
import P2PSystem
import P2PWire

/// A failure on the way to a relay or at it, which another try may not meet.
struct RelayFailure: Error, CustomStringConvertible {
  let description: String

  init(_ description: String) { self.description = description }

  /// For a frame that is not the one expected, or for none.
  init(answer: RelayFrame?) {
    description =
      switch answer {
      case nil: "the relay does not answer"
      case .refused(.wrongToken): "the relay has a different token"
      case .refused(.nobodyWaits): "the other machine is not connected to the relay"
      case .refused(.unanswered): "the peer does not answer the relay"
      case .refused(.full): "the relay is full"
      case .refused(.replaced):
        "another machine with a copy of this identity and the same name has connected to the relay"
      default: "the relay has broken the protocol"
      }
  }
}

/// How this end gets to a relay: by itself, or through the environment's proxy.
struct RelayAccess: Sendable {
  let address: RelayAddress
  /// None is any.
  let interfaces: [String]
  let context: TLSContext

  /// Runs `talk` on a new connection. Closing `sockets` ends its waits.
  func open<Result>(
    among sockets: SocketGroup, largestSegment: Int? = nil, by deadline: Instant,
    _ talk: (RelayChannel, _ isProxied: Bool) throws -> Result
  ) throws -> Result {
    let (socket, isProxied) = try connect(largestSegment: largestSegment, by: deadline)
    return try sockets.holding(socket) {
      let name = IPAddress(address.host) == nil ? address.host : nil
      let handshake = try TLSHandshake(context: context, socket: socket, role: .client, serverName: name)
      do {
        try handshake.finish(by: deadline)
        return try talk(RelayChannel(after: handshake), isProxied)
      } catch let error where error is TLSError || (error as? Fault)?.code == .protocolViolation {
        throw RelayFailure("the server at that address is not a p2pcp relay")
      }
    }
  }

  private func connect(largestSegment: Int?, by deadline: Instant) throws -> (Socket, isProxied: Bool) {
    if let proxy = Proxy(for: address.host) {
      return (try proxy.connect(to: address.host, port: address.port, through: interfaces.first, by: deadline), true)
    }
    // Only the relay can tell what a router makes of an IPv4 address. An end knows its IPv6 addresses itself.
    let found = try SocketAddress.lookUp(address.host, port: address.port)
    let (first, second) = (found.filter { !$0.isIPv6 }, found.filter(\.isIPv6))
    let routes = (first.prefix(4) + second.prefix(4)).flatMap { Route.all(to: $0, through: interfaces) }
    let places = routes.map { ($0.address, $0.interface) }
    return (try Socket(connectingToAnyOf: places, largestSegment: largestSegment, by: deadline), false)
  }
}
