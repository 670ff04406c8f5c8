import P2PDiscovery
import P2PSecurity
import P2PSession
import P2PSystem
import P2PTransfers

/// A listener that has been started. It runs until it is closed.
public final class ActiveListener: Sendable {
  typealias Advertise = @Sendable (_ info: [String: String]) throws -> Advertisement

  private struct State {
    var advertise: Advertise
    var advertisement: Advertisement?
    var info: [String: String]
    var isClosed = false
  }

  /// Where and as whom it can be reached.
  public let endpoint: PeerListener.Endpoint
  let acceptor: ConnectionAcceptor
  let receives: ActiveReceives
  private let state: Locked<State>
  private let closed = Promise<Void>()

  init(_ acceptor: ConnectionAcceptor, receives: ActiveReceives, info: [String: String], advertise: @escaping Advertise)
  {
    (self.acceptor, endpoint, self.receives) = (acceptor, PeerListener.Endpoint(acceptor, as: nil), receives)
    state = Locked(State(advertise: advertise, info: info))
    NearbyPeer.ownPorts.withLock { $0.append(endpoint.port) }
  }

  /// With the addresses that this machine has now. Without a name, it has its own.
  package func presentEndpoint(as name: String?) -> PeerListener.Endpoint { PeerListener.Endpoint(acceptor, as: name) }

  /// Withdraws the advertisement. The next is made in this way.
  func advertiseAnew(_ advertise: @escaping Advertise) {
    state.withLock { state in
      state.advertise = advertise
      return state.advertisement.take()
    }?.stop()
  }

  /// Lets peers find it by name. `discoveryInfo`, if it is given, takes the place of the last.
  public func startAdvertising(discoveryInfo: [String: String]? = nil) throws {
    try exposed {
      try state.withLock { state in
        guard !state.isClosed else { throw PeerError(.invalidArgument, "the listener has been closed") }
        let info = discoveryInfo ?? state.info
        if try state.advertisement?.change(info: info) == nil { state.advertisement = try state.advertise(info) }
        state.info = info
      }
    }
  }

  /// Browsers lose it. Its sessions go on, and it is still reached by address.
  public func stopAdvertising() { try? state.withLock { try $0.advertisement?.change(info: nil) } }

  /// Frees the port, closes every session as `PeerSession.close` does, cancels their closures and waits for those.
  public func close() async {
    Task { await stop(forGood: true) }
    // A session's own closure may be the caller. It is cancelled, and so does not wait for itself.
    _ = try? await closed.value
  }

  func stop(forGood: Bool) async {
    guard state.withLock({ $0.isClosed.turnOn() }) else { return }
    state.withLock { $0.advertisement.take() }?.stop()
    await acceptor.close(forGood: forGood)
    await receives.waitIgnoringCancellation(for: .milliseconds(600))
    NearbyPeer.ownPorts.withLock { ports in _ = ports.firstIndex(of: endpoint.port).map { ports.remove(at: $0) } }
    closed.resolve(.success(()))
  }
}

extension PeerListener.Endpoint {
  fileprivate init(_ acceptor: ConnectionAcceptor, as name: String?) {
    self.init(
      name: name ?? acceptor.policy.settings.name, port: acceptor.port.address.port,
      addresses: acceptor.port.addresses.map(\.description),
      fingerprint: acceptor.authenticator.identity.fingerprint.description,
      pairingCode: acceptor.authenticator.code?.digits, relayURL: acceptor.relay?.url.description)
  }
}
