import P2PExchange
import P2PWire

/// All that a `FileReceiver` knows of whoever sends: a peer, a pipe or a browser. No call may wait.
package protocol SendingEnd: Sendable {
  func tell(_ message: ReceiverMessage)
  /// Whether so much has been told and not yet taken that nothing more should be.
  var isBackedUp: Bool { get }
  /// Whether it holds names that it has stopped sending, and could resume later.
  var isAway: Bool { get }
  /// It is away, and another transfer waits for one of its names.
  func giveWay()
  /// Every entry is settled, and the receiver has left its stages.
  func finish(_ receipt: Receipt)
}
