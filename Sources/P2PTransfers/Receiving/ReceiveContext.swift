import P2PStorage
import P2PSystem
import P2PWire

/// What the workers of one transfer share.
final class ReceiveContext: @unchecked Sendable {
  let terms: ReceiveTerms
  let destination: Destination
  let root: OpenFolder
  let archive: ArchivePolicy?
  let renames: Locked<RenameIndex>?
  /// Only the `ReceivePlanner` changes this, until the last entry is settled.
  let changeCheck: ChangeCheck
  /// Only in a round whose receiver keeps backups. What a move has brought may be the only copy.
  let ownVersions: OwnVersions?
  private let claimedInodes = Locked<Set<Int>>([])

  init(_ terms: ReceiveTerms, in destination: Destination) {
    (self.terms, self.destination, root) = (terms, destination, OpenFolder(destination.root))
    (root.expectation, root.earlier) = (terms.expectation, terms.snapshot?.earlier.map(\.tree.root) ?? [])
    archive =
      terms.sync.archives
      ? ArchivePolicy(
        allowsOwners: terms.allowsOwners, allowsAccessLists: destination.rules.modes == nil,
        leftAlone: terms.safeguards.leftAlone) : nil
    changeCheck = ChangeCheck(in: destination, snapshot: terms.snapshot, clockOffset: terms.clockOffset)
    let mayDropOwn = destination.rules.onConflict != .rename && !terms.sync.removesSources
    ownVersions = destination.rules.keepsBackups && mayDropOwn ? terms.run.map(OwnVersions.init) : nil
    let searched = terms.snapshot.map(\.earlier.first?.tree) ?? (terms.borrowSource == nil ? destination : nil)
    renames = destination.rules.isDryRun ? nil : searched.map { Locked(RenameIndex(in: $0)) }
    if terms.snapshot != nil { renames?.withLock { $0.add(top: []) } }
  }

  /// Returns false if an earlier entry of an archive has this inode: the source has split what is linked here.
  func claim(_ existing: FileStatus) -> Bool {
    archive?.leftAlone.contains(.hardLinks) != false || existing.links == 1 || claimAnyway(existing)
  }

  /// Whether what a file replaces is worth no backup.
  func isDispensable(replacedBy ready: ReadyFile) -> Bool {
    ready.isSame || ready.existing.map { ownVersions?.contains($0, at: ready.location.path) == true } == true
  }

  func claimAnyway(_ file: FileStatus) -> Bool {
    claimedInodes.withLock { $0.insert(file.identity.hashValue).inserted }
  }
}
