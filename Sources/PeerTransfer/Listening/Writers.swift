import P2PSystem
import P2PWire

/// The transfers that are writing into folders, over all the sessions of one listener.
///
/// A sender that was killed looks just like one that will reconnect, so its transfer lingers with its locks and its
/// scraps. When any new transfer starts, those that are away are therefore let go. If they do return, they resume.
final class Writers: Sendable {
  private struct Writer {
    let transfer: Transfer
    let session: Session
    /// A pipe cannot start again, and holds no name.
    let canResume: Bool
  }

  private let writers = Locked<[Writer]>([])
  private let departures = Bell()

  func add(_ transfer: Transfer, of session: Session, canResume: Bool) {
    displaceThoseAway()
    writers.withLock { $0.append(Writer(transfer: transfer, session: session, canResume: canResume)) }
  }

  /// When its last lock is released.
  func remove(_ transfer: Transfer) {
    writers.withLock { $0.removeAll { $0.transfer === transfer } }
    departures.ring()
  }

  /// Returns whether some writer is on its way out, or may turn out to be.
  @discardableResult
  func displaceThoseAway() -> Bool {
    let resumable = writers.value.filter(\.canResume)
    for writer in resumable where !writer.session.isConnected {
      writer.transfer.abort(Fault(.displaced, "the sender was away when another transfer began"))
    }
    return resumable.contains { $0.transfer.isOver || Machine.now - $0.session.lastHeard > 0.5 }
  }

  /// Gives the writers a moment for their last checkpoints.
  func linger(for duration: Seconds) async {
    await departures.linger(for: duration) { [writers] in writers.value.isEmpty }
  }
}
