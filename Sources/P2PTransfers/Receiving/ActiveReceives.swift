import P2PExchange
import P2PSystem
import P2PWire

/// The transfers that are writing into folders, over all the sessions of one listener.
///
/// A sender that was killed looks just like one that will reconnect, so its transfer lingers with its locks and its
/// temporary files. Such transfers are therefore aborted when another session starts one. If they return, they resume.
package final class ActiveReceives: Sendable {
  private struct Writer {
    let transfer: Transfer
    let session: SessionCore
    /// A pipe cannot start again, and holds no name.
    let canResume: Bool
  }

  private let writers = Locked<[Writer]>([])
  private let departures = ChangeSignal()

  package init() {}

  func add(_ transfer: Transfer, of session: SessionCore, canResume: Bool) {
    displaceThoseAway(for: session)
    writers.withLock { $0.append(Writer(transfer: transfer, session: session, canResume: canResume)) }
  }

  /// When its last lock is released.
  func remove(_ transfer: Transfer) {
    writers.withLock { $0.removeAll { $0.transfer === transfer } }
    departures.notify()
  }

  /// Aborts the transfers of other sessions whose sender is disconnected.
  func displaceThoseAway(for session: SessionCore) {
    for writer in writers.value where writer.canResume && writer.session !== session && !writer.session.isConnected {
      writer.transfer.abort(Fault.displacedWhileAway)
    }
  }

  /// Gives the writers a moment for their last checkpoints.
  package func waitIgnoringCancellation(for duration: Duration) async {
    await departures.waitIgnoringCancellation(for: duration) { [writers] in writers.value.isEmpty }
  }
}

extension Fault {
  static let displacedWhileAway = Fault(.displaced, "the sender was away when another transfer began")
}
