import P2PSystem
import P2PWire

/// One round for one peer. Its walk reads the disk as it is now, so each answer first takes the newest events.
package final class WatchedRound: RoundGate {
  package let pending: PendingChanges.Round
  let peer: Int
  private let watch: SourceWatch
  private let start = Timestamp.now
  private let seen = Locked((entries: 0, hasWalkedFolder: false, hasPassedOverFolder: false))
  /// The last new folder in which everything has been found at rest.
  private let restedFolder = Locked<[Name]?>(nil)

  /// An empty file that stays open is sent after so long.
  private static let patienceForEmpty = Duration.seconds(30)

  init(_ pending: PendingChanges.Round, of peer: Int, _ watch: SourceWatch) {
    (self.pending, self.peer, self.watch) = (pending, peer, watch)
  }

  package var run: Checksum { watch.run }
  package var scope: Scope { pending.scope }
  package var renames: [(old: [Name], new: [Name])] { pending.renames }
  var entryCount: Int { seen.value.entries }
  var hasWalkedFolder: Bool { seen.value.hasWalkedFolder }
  var hasSeenEverything: Bool { scope.isWhole && !seen.value.hasPassedOverFolder }

  package func enter(
    _ path: [Name], at place: BytePath, _ status: FileStatus, mustStay: Bool, leavingOut filter: Filter
  ) throws {
    let isWhole = scope[path]?.isWhole == true
    seen.withLock { ($0.entries, $0.hasWalkedFolder) = ($0.entries + 1, $0.hasWalkedFolder || isWhole) }
    try watch.state.withLock { state in
      if let origin = state.origins[path], !status.isSameFolder(as: origin) {
        throw Fault(
          .source,
          "\"\(place)\" is no longer the same folder, so a disk may have been unmounted. Nothing is sent or "
            + "deleted. To mirror the new folder, restart the command")
      }
      if mustStay, watch.sync.deletes, state.origins[path] == nil { state.origins[path] = status }
      do throws(SystemError) {
        guard try state.folders.add(folder: path, at: place, leavingOut: filter) else { return }
        state.unwatched[path] = nil
        // Git, or the look at its time, may have come before a change that has given no event.
        let now = try? LinuxHandle.workingFolder.status(of: place, following: true)
        if now?.changed != status.changed
          || watch.options.readsIgnoreFiles && start - status.changed < .milliseconds(10)
        {
          for peer in state.peers.indices { state.peers[peer].lookAgain(at: path, after: .milliseconds(20), .now) }
        }
      } catch { state.noteUnwatched(path, error) }
    }
  }

  package func trustsIgnoreRules(of path: [Name], at place: BytePath, _ status: FileStatus, isSource: Bool) -> Bool {
    let look = IgnoreFiles.Look(in: place, above: isSource)
    func isRecent(_ time: Timestamp) -> Bool { start - time < IgnoreFiles.rest && time <= .now }
    let isWhole = scope[path]?.isWhole == true
    let isFresh = isWhole ? isRecent(look.lastChange ?? status.born) : look.lastChange != nil
    let mayGetRules = (isWhole || pending.overtakes) && !isSource && look.lastChange == nil
    let filled = mayGetRules ? lastFilling(of: path, at: place, status) : nil
    return watch.state.withLock { state in
      let now = Instant.now
      let since = state.ignoreFiles.note(look, at: path, isFresh: isFresh, filled: filled, now)
      guard pending.start < since + IgnoreFiles.rest else { return true }
      for peer in state.peers.indices where since == now || peer == self.peer {
        state.peers[peer].lookAgain(at: path, after: since + IgnoreFiles.rest - now, now)
      }
      seen.withLock { $0.hasPassedOverFolder = true }
      return false
    }
  }

  /// A new folder may get its `.gitignore` last, as from `cp -r`. Nil if it is not new, or has come to rest.
  private func lastFilling(of path: [Name], at place: BytePath, _ status: FileStatus) -> Instant? {
    guard status.born > watch.start, max(start - status.born, pending.timeWaiting(path)) < IgnoreFiles.patience,
      restedFolder.value.map(path.starts) != true,
      let changed = IgnoreFiles.lastChange(under: place, in: LinuxHandle.workingFolder)
    else { return nil }
    guard start - changed >= IgnoreFiles.rest else { return .now - max(Timestamp.now - changed, .zero) }
    restedFolder.value = path
    return nil
  }

  package func hasSeenFile(_ path: [Name]) -> Bool { watch.state.withLock { $0.fileSources.contains(path) } }

  package func approach(_ path: [Name], at place: BytePath, exists: Bool) {
    watch.state.withLock { state in
      do throws(SystemError) {
        if exists { state.fileSources.insert(path) }
        try state.folders.add(source: path, at: place)
        state.unwatched[path] = nil
      } catch {
        if error == .notFound { state.fileSources.remove(path) }
        state.noteUnwatched(path, error)
      }
    }
  }

  package func admits(_ path: @autoclosure () -> [Name], _ status: FileStatus, writers: () -> Writers) -> Bool {
    seen.withLock { $0.entries += 1 }
    if pending.overtakes, status.size > Limits.largeFile { return false }
    guard let delay = delay(for: path(), status, writers) else {
      // Its other names give no event, and must stay names of the same file.
      if status.links > 1, !scope.isWhole, !pending.overtakes {
        watch.withPending(of: peer) { $0.lookAgain(at: [], after: .milliseconds(100), .now) }
      }
      return true
    }
    if !pending.overtakes { watch.withPending(of: peer) { $0.postpone(path(), for: delay, .now) } }
    return false
  }

  private func delay(for path: @autoclosure () -> [Name], _ status: FileStatus, _ writers: () -> Writers)
    -> PendingChanges.Delay?
  {
    let (now, moves) = (Timestamp.now, watch.sync.removesSources)
    if let least = watch.options.leastAge, now - status.modified < least {
      return .minimumAge(remaining: least - (now - status.modified))
    }
    guard status.kind == .file else { return nil }
    let (age, isEmpty) = (now - status.changed, status.size == 0)
    let patience = isEmpty ? Self.patienceForEmpty : PendingChanges.patience
    guard moves || (.zero - patience...patience).contains(age) else { return nil }
    let path = path()
    let isOpen =
      switch writers() {
      case .present: true
      case .absent: false
      case .unknown:
        watch.withPending(of: peer) { $0.isOpen(path) }
          || isEmpty && pending.timeOpen(path) > .zero && age < .seconds(1)
      }
    if isOpen, moves || pending.timeOpen(path) < patience { return .writer(isEmpty: isEmpty) }
    return isEmpty && (.zero..<Duration.milliseconds(100)).contains(age) ? .truncation : nil
  }

  package func unsettledNames(in path: [Name], at place: BytePath) -> [Name]? {
    guard !pending.overtakes else { return nil }
    return watch.update { state in
      // Without events, only its time shows that a name may be between two renames.
      if state.unwatched[path] != nil, let status = try? LinuxHandle.workingFolder.status(of: place, following: true),
        (.zero..<Duration.seconds(1)).contains(.now - status.changed)
      {
        state.peers[peer].lookAgain(at: path, after: .seconds(1), .now)
        return nil
      }
      return state.peers[peer].unsettledNames(in: path)
    }
  }
}

extension SourceWatch.State {
  fileprivate mutating func noteUnwatched(_ path: [Name], _ error: SystemError) {
    guard error != .notFound, error != .notAFolder else { return }
    unwatched[path] = .now
    shortage =
      switch error {
      case .noSpace: "the limit on inotify watches is reached: raise fs.inotify.max_user_watches"
      case .tooManyOpenFiles: "the limit on inotify instances is reached: raise fs.inotify.max_user_instances"
      default: shortage ?? "a folder cannot be watched: \(error)"
      }
  }
}

extension FileStatus {
  /// A new folder can get the inode of a removed one, and a disk can come back as another device.
  fileprivate func isSameFolder(as origin: FileStatus) -> Bool {
    identity.inode == origin.identity.inode && born == origin.born
      || identity == origin.identity && born == changed && origin.born == origin.changed
  }
}
