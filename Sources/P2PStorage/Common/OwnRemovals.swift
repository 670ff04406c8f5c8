import P2PSystem

/// Removing one name of a file moves the change time that its other names show. This tells that from a real change.
package final class OwnRemovals: Sendable {
  /// For each file that has lost some of its names: the change times between which nothing else has happened to it.
  private let spans = Locked<[FileIdentity: ClosedRange<Timestamp>]>([:])

  func isUnchanged(_ now: FileStatus, since earlier: FileStatus) -> Bool {
    if now.isSameVersion(as: earlier) { return true }
    guard now.isSameFile(as: earlier), let span = spans.withLock({ $0[now.identity] }) else { return false }
    return span.contains(earlier.changed) && span.contains(now.changed)
  }

  /// `status` is the file's at this moment.
  func remove(_ path: BytePath, _ status: FileStatus, in folder: any Handle) throws {
    // Under the lock, so that whoever has seen the new time finds it noted.
    try spans.withLock { spans in
      try folder.remove(path)
      let start = spans[status.identity].flatMap { $0.contains(status.changed) ? $0.lowerBound : nil } ?? status.changed
      spans[status.identity] = status.links > 1 ? start...max(start, .now) : nil
    }
  }
}
