import P2PSystem
import P2PWire

/// One end's part in making a connection through two routers that each let only answers in.
///
/// Both ends take the port of their connection to the relay, which has told them what their routers make of it. They
/// listen on it and dial each other from it, and each router takes the other's first packet for an answer.
struct HolePunch {
  /// Where the other end is to dial.
  let addresses: [SocketAddress]
  private let meeting: Socket
  private let port: Socket
  private let local: SocketAddress
  private var tries: [(address: SocketAddress, socket: Socket?, due: Instant)] = []
  private var deadline = Instant.longAgo
  /// Anybody can connect to the port meanwhile.
  private var connectionsLeft = DirectWays.most

  /// Long enough for TCP to repeat a first packet that has come too early.
  static let patience = Duration.seconds(3)
  private static let pauseAfterRefusal = Duration.milliseconds(200)

  /// Nil behind a proxy. `host` is the address that this end keeps to, which may be a wildcard.
  init?(at meeting: Connection, host: SocketAddress?) throws {
    guard case .relayed(let seen?, _) = meeting.way, let own = meeting.localAddress,
      host?.isWildcard != false || host?.host == own.host
    else { return nil }
    let interface = meeting.socket.boundInterface
    meeting.socket.sharePort()
    if var host {
      host.port = own.port
      port = try Socket(listeningOn: host, interface: interface, sharesPort: true)
    } else {
      port = try Socket(listeningOnPort: own.port, interface: interface, sharesPort: true)
    }
    (self.meeting, local) = (meeting.socket, port.localAddress ?? own)
    addresses = local.offered(seenAs: seen, on: [interface].compactMap { $0 })
  }

  mutating func start(dialling theirs: [SocketAddress]) {
    tries = theirs.worthDialling.filter { local.host == "::" || $0.isIPv6 == local.isIPv6 }.map { ($0, nil, .longAgo) }
    deadline = .now + Self.patience
  }

  /// Nil once the time is up, or the other end has left the meeting.
  mutating func nextConnection() -> Socket? {
    while Instant.now < deadline, connectionsLeft > 0 {
      dialWhatIsDue()
      let running = tries.indices.compactMap { index in tries[index].socket.map { (index: index, socket: $0) } }
      let events =
        running.map { ($0.socket.descriptor, Descriptor.Readiness.writable) }
        + [(port.descriptor, .readable), (meeting.descriptor, .readable)]
      guard let ready = Descriptor.wait(for: events, until: tries.map(\.due).reduce(deadline, min)) else { continue }
      guard ready <= running.count else { return nil }
      guard let socket = ready < running.count ? finish(running[ready].index) : try? port.accept() else {
        // A port that cannot accept stays readable.
        if ready == running.count { connectionsLeft -= 1 }
        continue
      }
      connectionsLeft -= 1
      return socket
    }
    return nil
  }

  private mutating func dialWhatIsDue() {
    for (index, next) in tries.enumerated() where next.due <= .now {
      let source = local.isWildcard ? .wildcard(isIPv6: next.address.isIPv6, port: local.port) : local
      // It fails if there is no route, or if the other end's connection has come first.
      let socket = try? Socket(connectingTo: next.address, from: source, through: meeting.boundInterface)
      tries[index] = (next.address, socket, .never)
    }
  }

  private mutating func finish(_ index: Int) -> Socket? {
    let socket = tries[index].socket.take()
    guard (try? socket?.finishConnecting(by: .now)) == nil else { return socket }
    tries[index].due = .now + Self.pauseAfterRefusal
    return nil
  }
}

extension SocketAddress {
  /// Where a socket with this address may be reached from afar: as the relay has `seen` it, and then at home.
  func offered(seenAs seen: SocketAddress?, on interfaces: [String]) -> [SocketAddress] {
    let own = wires(among: interfaces).map { SocketAddress($0.ip, port: port) }.filter { $0 != seen }
    // A machine with containers has many private IPv4 addresses, which must not crowd out IPv6.
    let (first, second) = (own.filter { !$0.isIPv6 }, own.filter(\.isIPv6))
    return ([seen].compactMap { $0 } + first.prefix(3) + second + first.dropFirst(3)).filter(\.isRoutable)
  }

  fileprivate var isRoutable: Bool { ip.map { $0.isOrdinary && !$0.isLinkLocal } == true }
}

extension [SocketAddress] {
  /// Of a peer's addresses, those that can name another machine. Two homes may well use the same private ones.
  var worthDialling: [SocketAddress] {
    let own = InterfaceAddress.all.map(\.ip)
    return filter { address in address.isRoutable && !own.contains { $0 == address.ip } }
  }
}
