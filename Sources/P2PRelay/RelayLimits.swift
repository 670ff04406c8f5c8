import P2PSystem
import P2PWire

/// What bounds a relay's memory and descriptors.
package struct RelayLimits: Sendable {
  package var listeners: Int
  /// Connections that have shown neither the token nor a room yet.
  package var strangers: Int
  /// Pairs of connections, joined or about to be.
  package var pairs: Int
  package var pairsInRoom: Int

  /// For a stranger to say what it wants, and for a listener to answer a call.
  static let patience = Limits.admissionTime
  static let silenceOfListener = RelayFrame.pingInterval * 4
  /// Longer than a session waits for a person.
  static let silenceOfPair = Limits.timeToAnswer * 2

  /// They are lower if the process may not open enough descriptors.
  package init(descriptors: Int) {
    (listeners, strangers, pairs) = (min(descriptors / 4, 4096), min(descriptors / 8, 1024), min(descriptors / 4, 8192))
    pairsInRoom = min(pairs / 2, 1024)
  }
}
