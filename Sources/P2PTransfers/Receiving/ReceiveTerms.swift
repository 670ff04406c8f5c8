import P2PStorage
import P2PSystem
import P2PWire

/// What the two ends have agreed on for one transfer, besides the rules of its `Destination`.
package struct ReceiveTerms: Sendable {
  package var mirroring = Mirroring()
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

/// What the workers of one transfer share.
final class ReceiveContext: @unchecked Sendable {
  let terms: ReceiveTerms
  let destination: Destination
  let root: OpenFolder
  let archive: ArchivePolicy?
  let twins: Locked<TwinIndex>?
  /// Only the `ReceivePlanner` changes this, until the last entry is settled.
  let changeCheck: ChangeCheck
  private let claimedInodes = Locked<Set<Int>>([])

  init(_ terms: ReceiveTerms, in destination: Destination) {
    (self.terms, self.destination, root) = (terms, destination, OpenFolder(destination.root))
    root.expectation = terms.expectation
    archive =
      terms.mirroring.archives
      ? ArchivePolicy(allowsOwners: terms.allowsOwners, allowsAccessLists: destination.rules.modes == nil) : nil
    changeCheck = ChangeCheck(in: destination, clockOffset: terms.clockOffset)
    twins = destination.rules.isDryRun ? nil : Locked(TwinIndex(in: destination))
  }

  /// Returns false if an earlier entry of an archive has this inode: the source has split what is linked here.
  func claim(_ existing: FileStatus) -> Bool {
    archive == nil || existing.links == 1 || claimedInodes.withLock { $0.insert(existing.identity.hashValue).inserted }
  }
}
