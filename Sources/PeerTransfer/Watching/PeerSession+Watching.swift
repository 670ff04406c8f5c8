import FoundationEssentials
import P2PSystem

/// What happens while changes are followed.
@nonexhaustive public enum WatchEvent: Sendable {
  /// A round has ended. The first is a transfer of everything.
  case round(TransferSummary)
  /// All that was seen until then is flushed at the peer.
  case synced(until: Date)
  /// Nothing is waiting.
  case inStep
  /// So many changes are waiting, or under way.
  case waiting(changes: Int)
  /// The peer is away, or something has failed twice. It is tried again and again.
  case stuck(PeerError)
  /// Some folders give no events, and are polled.
  case polling(reason: String)
}

extension PeerSession {
  /// Sends files and folders, and then each change to them, until the task is cancelled or the session ends.
  ///
  /// Each round is a transfer of what has changed, with the rules of `send`. A file goes when its writer has closed it,
  /// or every few seconds if it stays open. Small files overtake large ones if the peer accepts several offers at once.
  /// A failure of an entry or a round does not throw. The callbacks are called on no particular thread.
  ///
  /// - Throws: `CancellationError`, or `PeerError` if the session has ended or the peer declines.
  public func watch(
    _ resources: [Resource], options: SendOptions = SendOptions(),
    onEvent: @escaping @Sendable (WatchEvent) -> Void = { _ in }, onEntry: (@Sendable (EntryReport) -> Void)? = nil,
    progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws {
    let follower = try exposed { try Follower.all(count: 1, options: options)[0] }
    try await follower.follow(resources, to: self, under: "", onEntry: onEntry, progress: progress, onEvent: onEvent)
  }
}
