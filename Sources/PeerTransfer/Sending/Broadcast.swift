import P2PSession
import P2PStorage
import P2PSystem
import P2PTransfers

/// The same resources on their way to several peers.
///
/// Files are read once for all receivers that accept with `ReceiveOptions.forwards`, and those pass the data on to each
/// other, so that this end sends about one copy. Each receiver checks all of it against what this end has told it, and
/// acknowledges here: a summary means what it means for a single peer. Any other receiver gets its own copy, as each
/// does of a URL. `SendOptions.removesSources` waits for all of the peers.
public final class Broadcast: Sendable {
  private struct State {
    var fanout: Fanout?
    /// Those that were given up before there was a session, whose settings the `Fanout` takes.
    var absentPeers = 0
  }

  private let resources: [Resource]
  private let options: SendOptions
  private let peerCount: Int
  private let forwards: Bool
  private let state = Locked(State())
  private let sharedReading = SharedReading()

  /// For sessions that open one by one. The data starts when `peerCount` receivers have answered, or none has for
  /// half a second; later ones catch up. Without `forwards`, every peer gets every byte from this end.
  public init(_ resources: [Resource], options: SendOptions = SendOptions(), peerCount: Int, forwards: Bool = true) {
    var options = options
    options.shareRemoval(among: peerCount)
    (self.resources, self.options, self.peerCount) = (resources, options, peerCount)
    self.forwards = forwards && peerCount > 1
  }

  deinit { state.value.fanout?.close() }

  /// Sends to all sessions at once, and returns a result for each, in their order. One that fails stops no other.
  public static func send(
    _ resources: [Resource], to sessions: [PeerSession], options: SendOptions = SendOptions(),
    progress: (@Sendable (Peer, TransferProgress) -> Void)? = nil
  ) async -> [Result<TransferSummary, any Error>] {
    let broadcast = Broadcast(resources, options: options, peerCount: sessions.count)
    return await withTaskGroup(of: (Int, Result<TransferSummary, any Error>).self) { group in
      for (index, session) in sessions.enumerated() {
        @Sendable func show(_ news: TransferProgress) { progress?(session.peer, news) }
        group.addTask {
          (index, await Result { try await broadcast.send(to: session, progress: progress == nil ? nil : show) })
        }
      }
      return await group.reduce(into: []) { $0.append($1) }.sorted { $0.0 < $1.0 }.map(\.1)
    }
  }

  /// Sends to one of the peers, as `PeerSession.send` does. Call it for all of them at once.
  ///
  /// `onAlteredData` is called, once and on no particular thread, if another receiver reports that this peer has passed
  /// on wrong bytes. Those are fetched elsewhere, and this peer forwards no more. It must not block.
  @discardableResult
  public func send(
    to session: PeerSession, onEntry: (@Sendable (EntryReport) -> Void)? = nil,
    progress: (@Sendable (TransferProgress) -> Void)? = nil, onAlteredData: (@Sendable () -> Void)? = nil
  ) async throws -> TransferSummary {
    try await send(
      resources, to: session, under: "", onEntry: onEntry, progress: progress, onAlteredData: onAlteredData)
  }

  /// For a peer at which the resources get other names, or go into a `folder` of their own.
  package func send(
    _ resources: [Resource], to session: PeerSession, under folder: BytePath,
    onEntry: (@Sendable (EntryReport) -> Void)?, progress: (@Sendable (TransferProgress) -> Void)?,
    onAlteredData: (@Sendable () -> Void)?
  ) async throws -> TransferSummary {
    defer { withExtendedLifetime(self) {} }
    let options = try exposed { try self.options.placed(under: folder) }
    // Receivers that forward to each other must have the same entries, and a network.
    let mayForward = folder.isEmpty && session.localFolder == nil
    if !mayForward { giveUpOnPeer() }
    let broadcastPeer = BroadcastPeer(
      isOneOfMany: peerCount > 1, fanout: mayForward ? fanout(for: session.peerState.settings) : nil,
      reader: peerCount > 1 && session.localFolder != nil ? sharedReading.join() : nil, onAlteredData: onAlteredData)
    let outcome = await Result { [options] in
      try await session.send(
        resources, options: options, broadcastPeer: broadcastPeer, onEntry: onEntry, progress: progress)
    }
    await broadcastPeer.leave()
    return try outcome.get()
  }

  /// For a peer that could not be reached, so that the others need not wait for it.
  package func giveUpOnPeer() {
    state.withLock { state in
      state.absentPeers += 1
      state.fanout?.noteArrival()
    }
  }

  private func fanout(for settings: SessionSettings) -> Fanout? {
    state.withLock { state in
      guard forwards, state.fanout == nil else { return state.fanout }
      state.fanout = Fanout(
        peerCount: peerCount - state.absentPeers, compression: settings.compression,
        bytesPerSecond: settings.bytesPerSecond)
      return state.fanout
    }
  }
}
