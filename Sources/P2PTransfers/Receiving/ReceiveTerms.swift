import P2PStorage
import P2PSystem
import P2PWire

/// What the two ends have agreed on for one transfer, besides the rules of its `Destination`.
package struct ReceiveTerms: Sendable {
  package var sync = SyncOptions()
  package var safeguards = Safeguards()
  package var allowsOwners = false
  package var sizeLimit: SizeLimit?
  /// Set for a fetch.
  package var expectation: Expectation?
  var comparesContents = false
  /// What the sender understands.
  var features = Features.supported
  /// How far this machine's clock is ahead of the sender's. It includes the offer's time on the way, so a source never
  /// seems older than it is.
  var clockOffset = Duration.zero
  /// The folders that the offer has named.
  var tops: [[Name]] = []

  package init() {}
}
