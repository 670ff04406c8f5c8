import P2PSystem

/// The transfers that are writing into folders, over all the sessions of one listener.
///
/// A sender that was killed looks just like one that will reconnect, so its transfer lingers with its locks and its
/// temporary files. Such transfers are therefore aborted when another session starts one. If they return, they resume.
package final class ActiveReceives: Sendable {
  private let senders = Locked<[PeerSender]>([])
  private let departures = ChangeSignal()

  package init() {}

  func add(_ sender: PeerSender) {
    for other in senders.value where other.isAway && !other.sharesSession(with: sender) { other.giveWay() }
    senders.withLock { $0.append(sender) }
  }

  /// When its last lock is released.
  func remove(_ sender: PeerSender) {
    senders.withLock { $0.removeAll { $0.transfer === sender.transfer } }
    departures.notify()
  }

  /// Gives the writers a moment for their last checkpoints.
  package func waitIgnoringCancellation(for duration: Duration) async {
    await departures.waitIgnoringCancellation(for: duration) { [senders] in senders.value.isEmpty }
  }
}
