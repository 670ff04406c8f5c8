import P2PSystem
import P2PWeb
import PeerTransfer

/// Whoever a listener has a transfer with: a peer or a browser.
protocol Client: AnyObject, Sendable {
  var name: String { get }
  var origin: Event.Origin { get }
  var lastHeard: Instant? { get }
  /// Whether it has given its transfer up without having moved the data.
  var cameToNothing: Bool { get }

  func mayBeRerun(of earlier: any Client) -> Bool
  /// Waits until it is heard later than `time`, which gives true, or is lost.
  func isHeard(after time: Instant) async throws -> Bool
  /// Returns once it has left, or the task is cancelled.
  func waitForEnd() async
}

extension PeerSession: Client {
  var name: String { peer.name }
  var origin: Event.Origin { peer.origin }
  /// A session may hold many transfers, so only those can say.
  var cameToNothing: Bool { false }

  func mayBeRerun(of earlier: any Client) -> Bool { name == earlier.name }
  func waitForEnd() async { for await _ in states {} }
}

extension WebTransfer: Client {
  /// No peer's name can hold a colon.
  var name: String { "browser:" + address }
  var origin: Event.Origin { Event.Origin(address: address, fingerprint: nil) }
  var title: String { Format.title(subject.names, of: subject.count) }

  /// An address says little, and a slow browser is as silent as a lost one.
  func mayBeRerun(of earlier: any Client) -> Bool {
    guard let earlier = earlier as? WebTransfer else { return false }
    return address == earlier.address && subject.direction == earlier.subject.direction
      && Set(subject.names) == Set(earlier.subject.names)
  }
}
