import P2PSystem
import PeerTransfer

/// The ways to a one-time listener. A session starts on a direct one if that answers as soon as the tunnel does, and
/// otherwise in the tunnel, which it leaves when it can.
struct Ways {
  /// For a machine that takes the connection and then says nothing, as some firewalls do.
  private static let timeToDial = Duration.seconds(2)

  var allowsDirect = true
  /// Waits for the `named` addresses too.
  var isPatient = false
  /// What the tunnel is, in a sentence.
  var detour = "ssh"
  /// A tunnel that needs no third machine, once the listener's machine has opened it.
  var callBack: @Sendable () -> SocketAddress? = { nil }
  private let host: String
  private let reply: SSHSetup.Reply
  private let key: SharedKey
  private let tunnel: SocketAddress
  private let own: [SocketAddress]
  private let named: @Sendable () -> [SocketAddress]

  /// `named` gives the addresses of the host's name, and may block.
  init(
    to host: String, _ reply: SSHSetup.Reply, key: SharedKey, tunnel: SocketAddress,
    named: @escaping @Sendable () -> [SocketAddress]
  ) {
    let own = reply.ownAddresses
    (self.host, self.reply, self.key, self.tunnel, self.own) = (host, reply, key, tunnel, own)
    self.named = { named().filter { !own.contains($0) } }
  }

  func withSession(options: PeerOptions, console: Console, _ body: @escaping SSHRoute.Body) async throws {
    var options = options
    options.sharedKey = key
    guard options.interfaces.isEmpty else { return try await dialThroughInterfaces(options, body) }
    var entrance = tunnel
    if allowsDirect {
      if let open = try await offload("probe", findOpenAddress), try await dial(open, options, body) { return }
      entrance = callBack() ?? tunnel
      if entrance == tunnel {
        console.say("No direct route to \(host) (port \(reply.port)) yet: going through \(detour), which is slower.")
      }
      options.shortcuts = { [entrance] in [callBack()].compactMap { $0 == entrance ? nil : $0 } + own + named() }
    } else {
      options.streams = 0
    }
    try await withPeerSession(to: entrance.description, options: options) { try await body($0, reply) }
  }

  private func dialThroughInterfaces(_ options: PeerOptions, _ body: @escaping SSHRoute.Body) async throws {
    let lists: [@Sendable () -> [SocketAddress]] = [{ own }, named]
    for addresses in lists {
      for address in try await offload("look up", addresses) where try await dial(address, options, body) { return }
    }
    throw Failure(
      .notFound, "no direct route to \(host) (port \(reply.port)) through the interfaces that are named",
      hint: "Without --interface the data goes through ssh, on whichever interface ssh uses.")
  }

  @Sendable private func findOpenAddress() throws -> SocketAddress? {
    if let open = try firstOpen(among: own) { return open }
    return isPatient || own.isEmpty ? try firstOpen(among: named()) : nil
  }

  /// A firewall that drops packets gives no answer to wait for. So the clock is a round trip through the tunnel: the
  /// listener closes a connection that does not start with TLS.
  private func firstOpen(among addresses: [SocketAddress]) throws -> SocketAddress? {
    var tries = addresses.compactMap { address in (try? Socket(connectingTo: address)).map { (address, $0) } }
    guard !tries.isEmpty else { return nil }
    let start = Instant.now
    var (deadline, clock): (_, Socket?) = (start + Self.timeToDial, try Socket(connectingTo: tunnel))
    try clock?.finishConnecting(by: deadline)
    try clock?.descriptor.write([UInt8](repeating: 0, count: 16))
    while !tries.isEmpty {
      let connecting = tries.map { ($1.descriptor, Descriptor.Readiness.writable) }
      let ticking = clock.map { [($0.descriptor, Descriptor.Readiness.readable)] } ?? []
      guard let index = Descriptor.wait(for: connecting + ticking, until: deadline) else { break }
      guard index < tries.count else {
        (deadline, clock) = (Instant.now + (Instant.now - start) / 2, nil)
        continue
      }
      let (address, socket) = tries.remove(at: index)
      if (try? socket.finishConnecting(by: deadline)) != nil { return address }
    }
    return nil
  }

  /// Runs `body` on a direct session. Returns false if there was none in time.
  private func dial(_ address: SocketAddress, _ options: PeerOptions, _ body: @escaping SSHRoute.Body) async throws
    -> Bool
  {
    // Whoever resolves this first, the session or the clock, decides.
    let isDirect = Promise<Bool>()
    return try await race {
      do {
        try await withPeerSession(to: address.description, options: options) { session in
          if isDirect.resolve(.success(true)) { try await body(session, reply) }
        }
      } catch {
        if try isDirect.result?.get() == true { throw error }
      }
      return try isDirect.result?.get() == true
    } against: {
      try await Task.sleep(for: Self.timeToDial)
      return isDirect.resolve(.success(false)) ? false : try await Promise<Bool>().value
    }
  }
}
