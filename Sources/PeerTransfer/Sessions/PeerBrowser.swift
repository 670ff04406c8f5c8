import P2PDiscovery
import P2PSystem

/// A listener that advertises itself. Anybody can claim any name: only a session proves who it is.
public struct NearbyPeer: Equatable, Sendable {
  /// What to give to `withPeerSession`. Control characters in it are escaped.
  public var name: String { printable(sighting.name.utf8) }
  /// Without the port; a link-local one has its interface, as in `fe80::1%eth0`.
  public var addresses: [String] { sighting.addresses.map(\.host) }
  /// Its TCP port.
  public var port: UInt16 { sighting.addresses.first?.port ?? 0 }
  /// Its `PeerListener.discoveryInfo`.
  public var info: [String: String] { sighting.info }
  let sighting: Sighting
}

/// Watches the local network for listeners, through the Avahi daemon.
public struct PeerBrowser: Sendable {
  /// What has happened on the network.
  @nonexhaustive public enum Change: Equatable, Sendable {
    /// A peer has appeared, or its addresses have changed.
    case found(NearbyPeer)
    /// A peer has gone.
    case lost(name: String)
    /// Nothing can be found, for this reason. The browser waits for a missing daemon; for any other cause it ends.
    case unavailable(reason: String)
  }

  private let serviceType: String

  /// A browser for the listeners that have this `PeerOptions.serviceType`.
  public init(serviceType: String = "p2pcp") { self.serviceType = serviceType }

  /// The peers that are there, then each change, until the task is cancelled or the sequence dropped.
  public var changes: some AsyncSequence<Change, Never> & Sendable {
    // Only the latest change of each name waits, so a slow reader costs no more memory than the network has peers.
    let (pending, changes) = (Locked<[(name: String?, change: Change)]>([]), ChangeSignal())
    @Sendable func note(_ change: Change, of name: String?) {
      pending.withLock { $0 = $0.filter { $0.name != name }.suffix(1000) + [(name, change)] }
      changes.notify()
    }
    let browser = Result {
      try Browser(serviceType: serviceType, named: nil) { event in
        switch event {
        case .found(let sighting): note(.found(NearbyPeer(sighting: sighting)), of: sighting.name)
        case .lost(let name): note(.lost(name: printable(name.utf8)), of: name)
        case .unavailable(let reason): note(.unavailable(reason: reason), of: nil)
        }
      }
    }
    if case .failure(let error) = browser { note(.unavailable(reason: "\(error)"), of: nil) }
    return AsyncStream {
      defer { withExtendedLifetime(browser) {} }
      if case .failure = browser, pending.value.isEmpty { return nil }
      return try? await changes.next { pending.withLock { $0.isEmpty ? nil : $0.removeFirst().change } }
    }
  }
}
