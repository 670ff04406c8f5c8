import P2PSystem
import PeerTransfer

/// The peers that are nearby at this moment, for as long as `browse` runs.
final class NearbyPeers: Sendable {
  private let state = Locked<(peers: [String: NearbyPeer], unavailable: String?)>(([:], nil))
  private let changes = ChangeSignal()
  private let browser: PeerBrowser

  init(on interfaces: [String]) {
    var browser = PeerBrowser()
    browser.interfaces = interfaces
    self.browser = browser
  }

  var peers: [NearbyPeer] { state.value.peers.values.sorted { $0.name.lowercased() < $1.name.lowercased() } }

  /// Why no peer can be found, if that is so.
  var failure: Failure? {
    state.value.unavailable.map {
      Failure(
        .notFound, "cannot look for nearby peers: \($0)",
        hint: Machine.remedy("Install and start avahi-daemon.") + " Or name the peer by its address.")
    }
  }

  /// Runs until the task is cancelled, or `onChange` returns false.
  func browse(onChange: (PeerBrowser.Change) -> Bool = { _ in true }) async {
    for await change in browser.changes {
      state.withLock { state in
        switch change {
        case .found(let peer), .changed(let peer): (state.peers[peer.name], state.unavailable) = (peer, nil)
        case .lost(let name): state.peers[name] = nil
        case .unavailable(let reason): state.unavailable = reason
        }
      }
      changes.notify()
      guard onChange(change) else { return }
    }
  }

  func firstNews() async throws { try await changes.next { peers.isEmpty && failure == nil ? nil : () } }

  /// The one line for a command that goes on without names.
  static func advice(_ reason: String) -> String {
    "Nearby peers are reached by address only (\(reason)). "
      + Machine.remedy("To use names, install and start avahi-daemon.")
  }
}
