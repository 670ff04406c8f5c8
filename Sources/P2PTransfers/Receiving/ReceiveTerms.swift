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
  /// Set if the sender is in this process, where to copy a file costs less than to look for its parts. It is as
  /// `FileSender.lend`.
  package var borrowSource: (@Sendable (Attempt, (any Handle) throws -> Bool) -> Bool)?
  /// The transfer goes into the folder that this has begun.
  package var snapshot: NewSnapshot?
  /// Whether a verification may tell the names of what the source lacks, or only their number.
  package var namesExtraEntries = true
  var comparesContents = false
  /// As in `Proposal`.
  var run: Checksum?
  /// What the sender understands.
  var features = Features.supported
  /// How far this machine's clock is ahead of the sender's. It includes the offer's time on the way, so a source never
  /// seems older than it is.
  var clockOffset = Duration.zero
  /// The folders that the offer has named.
  var tops: [[Name]] = []

  package init() {}

  var verifies: Bool { sync.aim == .verification }
}
