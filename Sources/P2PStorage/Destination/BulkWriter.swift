import P2PSystem
import P2PWire

/// Writes a large file so that it fills neither the disk in vain nor the page cache.
///
/// Fresh pages cost more than the copy into them, most of all in a virtual machine, so the same few are used again.
/// Nothing here waits for the write-back, since such a wait would take a failure away from the flush.
final class BulkWriter: Sendable {
  private struct State {
    /// Nil once the volume has been found to have room for it.
    var need: UInt64?
    /// What has yet to be reserved.
    var unreserved: Range<UInt64> = 0..<0
    var written = 0
    var canSkipCache = true
  }

  private let state = Locked(State())
  /// The kernel lets one write into a file at a time, and the other writers would spin there.
  private let turn = Locked.turn()

  private static let (writeBackStep, reserveStep): (Int, UInt64) = (16 << 20, 64 << 20)

  /// Before the first write. With `isWhole`, the file will be just these bytes.
  func expect(_ count: UInt64, isWhole: Bool) {
    state.withLock { ($0.need, $0.unreserved) = (count, isWhole ? 0..<count : 0..<0) }
  }

  /// Not before the first write, since by then the files ahead of this one have taken their room.
  func checkRoom(in folder: any Handle) throws {
    guard let need = state.withLock({ $0.need }) else { return }
    if let free = folder.freeSpace, free < need { throw NoRoom(need: need, free: free) }
    state.withLock { $0.need = nil }
  }

  func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64, to file: any Handle) throws {
    let (reservation, before, canSkipCache) = state.withLock { state in
      defer { state.written += bytes.count }
      var reservation = state.unreserved.prefix(0)
      if offset + UInt64(bytes.count) > state.unreserved.lowerBound {
        reservation = state.unreserved.clamped(to: 0..<offset + Self.reserveStep)
        state.unreserved = reservation.upperBound..<state.unreserved.upperBound
      }
      return (reservation, state.written, state.canSkipCache)
    }
    if !reservation.isEmpty { file.reserve(reservation) }
    let hasSkippedCache = try turn.withLock { _ in
      if try canSkipCache && file.writeUncached(bytes, at: offset) { return true }
      try file.write(bytes, at: offset)
      return false
    }
    state.withLock { $0.canSkipCache = hasSkippedCache }
    // Starting the write-back holds a writer to the disk's pace, so that no flush takes long.
    if before / Self.writeBackStep != (before + bytes.count) / Self.writeBackStep {
      file.startWriteBack()
      if !hasSkippedCache { file.dropFromCache() }
    } else if before < Self.writeBackStep {
      file.startWriteBack()
    }
  }

  /// Once the file is finished and flushed.
  func end(_ file: any Handle) { if state.withLock({ $0.written > Limits.largeFile }) { file.dropFromCache() } }
}

/// A file is refused before it has filled the disk.
package struct NoRoom: Error, CustomStringConvertible {
  let need, free: UInt64

  package var description: String {
    "\(SystemError.noSpace), since it needs \((need - 1) >> 20 + 1) MiB and \(free >> 20) MiB are free"
  }
}
