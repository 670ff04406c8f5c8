import P2PStorage
import P2PSystem
import P2PWire

/// One peer's part in a run that follows changes. It outlives that peer's sessions.
package final class Follower: Sendable {
  let watch: SourceWatch
  let peer: Int
  let removal: SourceRemoval.Voter?
  /// Only the first round tells of what is unchanged, or skipped in every walk.
  let hasHadRound = Locked(false)
  private let options: SendOptions

  private init(_ watch: SourceWatch, peer: Int, _ options: SendOptions, removal: SourceRemoval.Voter?) {
    (self.watch, self.peer, self.options, self.removal) = (watch, peer, options, removal)
  }

  /// They share their watches, and a source is removed once all have it.
  package static func all(count: Int, options: SendOptions) throws -> [Follower] {
    guard options.sync.aim == .copy, !options.isDryRun else {
      throw Fault(.invalidArgument, "a snapshot, a verification or a dry run cannot watch for changes")
    }
    let watch = try SourceWatch(peers: count, options.walk, options.sync)
    let removal = options.removesSources ? options.makeRemoval(peers: count) : nil
    return (0..<count).map { Follower(watch, peer: $0, options, removal: removal?.join()) }
  }

  package var hasBegun: Bool { hasHadRound.value }
  package var isInStep: Bool { watch.withPending(of: peer) { $0.count == 0 } }

  /// Then `isInStep` knows nothing of what has changed since the last walk.
  package var isPolling: Bool { watch.shortage != nil }

  /// Has everything compared once more, and waits for that until the `deadline`.
  package func catchUp(until deadline: Instant) async {
    watch.withPending(of: peer) { $0.walkAgain(.now) }
    watch.changes.notify()
    _ = try? await watch.changes.next(until: deadline) { isInStep ? () : nil }
  }

  /// As `PeerSession.watch`. `folder` is as for a `Broadcast`.
  package func follow(
    _ resources: [Resource], to session: PeerSession, under folder: BytePath,
    onEntry: (@Sendable (EntryReport) -> Void)?,
    progress: (@Sendable (TransferProgress) -> Void)?, onEvent: @escaping @Sendable (WatchEvent) -> Void
  ) async throws {
    try await exposed {
      let sendPlan = try await session.plan(resources, options: options.placed(under: folder))
      guard let plan = sendPlan.files, sendPlan.streams.isEmpty else {
        throw Fault(.invalidArgument, "only files and folders can be watched, and no pipe or URL")
      }
      let rounds = Rounds(
        follower: self, session: session, sendPlan: sendPlan, plan: plan, onEntry: onEntry, progress: progress,
        onEvent: onEvent)
      try await rounds.run()
    }
  }
}
