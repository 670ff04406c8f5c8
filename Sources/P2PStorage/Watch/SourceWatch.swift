import P2PSystem
import P2PWire

/// Follows the sources of one run, and keeps `PendingChanges` for each of its peers. The rounds' walks add the watches,
/// so a folder is watched before it is listed, and one that is left out never is.
package final class SourceWatch: Sendable {
  struct State {
    var folders = WatchedFolders()
    var ignoreFiles = IgnoreFiles()
    var peers: [PendingChanges]
    /// What the sources of a mirror, and the mounts in them, were at first.
    var origins: [PendingChanges.Path: FileStatus] = [:]
    /// The sources that have been no folders, and whose folders are still there.
    var fileSources: Set<PendingChanges.Path> = []
    /// The folders that have no watch, each with when that was last tried.
    var unwatched: [PendingChanges.Path: Instant] = [:]
    var shortage: String?
    /// In the last walk of everything.
    var entryCount = 0

    mutating func note(_ event: PendingChanges.Event, at path: PendingChanges.Path) {
      for peer in peers.indices { peers[peer].note(event, at: path, .now) }
    }

    /// A walk costs about 15 µs an entry, so these take 0.2% and 5% of a core.
    mutating func paceWalks() {
      if unwatched.isEmpty { shortage = nil }
      let interval: Duration =
        unwatched.isEmpty
        ? max(.seconds(60), .milliseconds(8) * entryCount) : max(.seconds(1), .microseconds(300) * entryCount)
      for peer in peers.indices { (peers[peer].walkInterval, peers[peer].isPolling) = (interval, !unwatched.isEmpty) }
    }
  }

  /// Notified after events, and when a round has begun or ended.
  package let changes = ChangeSignal()
  let state: Locked<State>
  let run: Checksum
  let start = Timestamp.now
  let options: WalkOptions
  let sync: SyncOptions
  private let stop: Wakeup

  package init(peers: Int, _ options: WalkOptions, _ sync: SyncOptions) throws {
    state = Locked(State(peers: Array(repeating: PendingChanges(at: .now), count: peers)))
    (self.options, self.sync, stop) = (options, sync, try Wakeup())
    run = Checksum(high: .random(in: 0...UInt64.max), low: .random(in: 0...UInt64.max))
    guard let events = state.withLock(\.folders.events?.descriptor) else { return }
    try spawn("watch") { [weak self, stop] in
      while Descriptor.wait(for: [(stop.descriptor, .readable), (events, .readable)]) != 0 {
        self?.update { _ in }
        // A program that writes in small pieces then costs one event for many.
        Machine.sleep(.milliseconds(1))
      }
    }
  }

  deinit { stop.signal() }

  /// Why some folders are only polled.
  package var shortage: String? { state.withLock(\.shortage) }

  /// With all that has happened before this call.
  package func withPending<Result>(of peer: Int, _ body: (inout PendingChanges) -> Result) -> Result {
    update { body(&$0.peers[peer]) }
  }

  /// Has every peer look at it again.
  package func revisit(_ path: PendingChanges.Path) {
    state.withLock { $0.note(.touched, at: path) }
    changes.notify()
  }

  package func beginRound(for peer: Int, overtaking: Bool) -> WatchedRound? {
    let now = Instant.now
    return withPending(of: peer) { $0.beginRound(overtaking: overtaking, now) }.map { WatchedRound($0, of: peer, self) }
  }

  /// As `PendingChanges.endRound`.
  package func end(_ round: WatchedRound) -> Instant? {
    update { state in
      let start = round.pending.start
      if round.hasWalkedFolder {
        state.folders.forget { $1 < start && round.scope[$0]?.isWhole == true }
        state.unwatched = state.unwatched.filter { $1 >= start || round.scope[$0]?.isWhole != true }
      }
      if round.hasSeenEverything {
        state.entryCount = round.entryCount
        state.ignoreFiles.forgetUnseen(since: start)
      }
      state.paceWalks()
      return state.peers[round.peer].endRound(.now)
    }
  }

  func update<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    var hasNews = false
    defer { if hasNews { changes.notify() } }
    return try state.withLock { state in
      // A move deletes nothing at the peer, and most names go by its own doing.
      for (event, path) in state.folders.takeEvents() where event != .deleted || !sync.removesSources {
        state.note(event, at: path)
        hasNews = true
      }
      return try body(&state)
    }
  }
}
