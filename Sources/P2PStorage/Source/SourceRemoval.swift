import P2PCodec
import P2PSystem
import P2PWire

/// Removes each source once all of a number of peers have acknowledged the same version of it.
///
/// A receiver acknowledges a file of a move only if its copy is complete, and is not the source itself.
package final class SourceRemoval: Sendable {
  package struct Voter: Sendable {
    fileprivate let removal: SourceRemoval
    fileprivate let number: Int
    /// Since when the disk has been busy with a removal. It lies ahead while that waits for a file to stay quiet.
    package let busySince = Locked<Instant?>(nil)

    package var ownRemovals: OwnRemovals { removal.ownRemovals }

    /// Returns what to report, or nil if other peers have yet to answer or the source has gone by itself.
    package func acknowledge(_ source: SourceName, settledAt time: Instant, through folders: FolderCache) -> Outcome? {
      busySince.value = .now
      defer { busySince.value = nil }
      guard let isUnanimous = removal.vote(on: source, as: number) else { return nil }
      guard isUnanimous else { return SourceRemoval.changed }
      return removal.remove(source, through: folders) {
        busySince.value = max(.now, time + SourceRemoval.quietTime)
        Machine.sleep(time + SourceRemoval.quietTime - .now)
      }
    }
  }

  private struct Ballot {
    /// The version that the first peer has.
    let status: FileStatus?
    var voters: Set<Int> = []
    var isUnanimous = true
  }

  package static let changed = Outcome.skipped("it has changed since it was read, so the sender keeps it")
  package static let stillOpen = Outcome.skipped("a program is still writing to it, so the sender keeps it")
  private static let mayBeOpen = Outcome.failed(
    "it has arrived, but the sender keeps it, since Linux cannot tell whether a program is still writing to it. To "
      + "move it, give a minimum age (--min-age) that is longer than any writer's pause")

  /// Where Linux cannot tell whether a recent file has a writer, it must be left alone for so long after its arrival.
  private static let quietTime = Duration.seconds(5)
  /// It allows for the clock of a file server.
  private static let recent = Duration.seconds(600)

  private let peers: Int
  private let isDryRun: Bool
  /// The user has said how old a finished file is.
  private let hasMinimumAge: Bool
  /// Holds only what some peers have and others lack.
  private let ballots = Locked<[Checksum: Ballot]>([:])
  private let ownRemovals = OwnRemovals()
  private let voters = Locked(0)

  package init(peers: Int, isDryRun: Bool, hasMinimumAge: Bool) {
    (self.peers, self.isDryRun, self.hasMinimumAge) = (peers, isDryRun, hasMinimumAge)
  }

  /// Once for each peer.
  package func join() -> Voter { Voter(removal: self, number: voters.withLock { $0.takeNext() }) }

  /// Whether all have the same version. Nil until the last has voted.
  private func vote(on source: SourceName, as voter: Int) -> Bool? {
    guard peers > 1 else { return true }
    let key = Checksum(of: Array(source.wholePath.bytes))
    return ballots.withLock { ballots in
      var ballot = ballots[key] ?? Ballot(status: source.status)
      ballot.voters.insert(voter)
      if let first = ballot.status, source.status.map({ ownRemovals.isUnchanged($0, since: first) }) != true {
        ballot.isUnanimous = false
      }
      ballots[key] = ballot.voters.count < peers ? ballot : nil
      return ballot.voters.count < peers ? nil : ballot.isUnanimous
    }
  }

  /// Removes the name if it still holds what was read.
  private func remove(_ source: SourceName, through folders: FolderCache, wait: () -> Void) -> Outcome? {
    guard let status = source.status else {
      return .failed("it has arrived, but is not a regular file, so the sender keeps it")
    }
    do {
      let parent = try folders.open(source.folder)
      // What such a program writes later would be at neither end.
      func open() -> (any Handle)? { try? parent.open(source.path, .read(following: false)) }
      let writers = status.kind == .file ? open()?.writers ?? .unknown : .absent
      let isRecent = (.zero - Self.recent...Self.recent).contains(.now - status.modified)
      if writers == .unknown, isRecent, hasMinimumAge, !isDryRun {
        wait()
        // A network volume asks its server again when a file is opened.
        _ = open()
      }
      guard let now = try parent.status(of: source.path, following: folders.followsLinks) else { return nil }
      guard ownRemovals.isUnchanged(now, since: status) else { return Self.changed }
      if writers == .present { return Self.stillOpen }
      if writers == .unknown, !hasMinimumAge { return Self.mayBeOpen }
      if !isDryRun { try ownRemovals.remove(source.path, now, in: parent) }
      return .removed
    } catch {
      return .failed("it has arrived, but the sender cannot remove it: \(error)")
    }
  }
}
