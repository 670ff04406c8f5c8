import P2PStorage
import P2PSystem
import P2PWire

/// What the two ends have agreed on for one transfer of files, besides the rules of its `Destination`.
package struct ReceiveTerms: Sendable {
  package var mirroring = Mirroring()
  package var safeguards = Safeguards()
  package var allowsOwners = false
  /// Set for a fetch.
  package var expectation: Expectation?
  /// What the sender understands.
  var features: Features = []
  /// How far this machine's clock is ahead of the sender's. It includes the offer's time on the way, so a source never
  /// seems older than it is.
  var clockOffset = Duration.zero
  /// The folders that the offer has named.
  var tops: [[Name]] = []

  package init() {}

}

/// What the workers of a transfer share in order to meet its `ReceiveTerms`.
final class Mirror: @unchecked Sendable {
  let terms: ReceiveTerms
  let root: OpenFolder
  let archive: ArchivePolicy?
  /// Only the `ReceivePlanner` touches this.
  let twins: TwinIndex?
  /// The `ReceivePlanner`'s, until the last entry is settled.
  let changeCheck: ChangeCheck
  /// Only the `Publisher` touches this.
  let deletion: Deletion?

  init(_ terms: ReceiveTerms, in destination: Destination) {
    let (mirroring, rules) = (terms.mirroring, destination.rules)
    (self.terms, root) = (terms, OpenFolder(destination.root))
    root.expectation = terms.expectation
    archive =
      mirroring.archives ? ArchivePolicy(allowsOwners: terms.allowsOwners, allowsAccessLists: rules.modes == nil) : nil
    changeCheck = ChangeCheck(in: destination, clockOffset: terms.clockOffset)
    twins = rules.isDryRun ? nil : TwinIndex(in: destination)
    deletion = mirroring.deletes ? Deletion(in: destination, limit: mirroring.mostDeletions) : nil
  }
}
