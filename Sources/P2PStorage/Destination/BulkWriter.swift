import P2PSystem
import P2PWire

/// Writes a large file so that it does not fill the page cache. Fresh pages cost more than the copy into them, most of
/// all in a virtual machine, so the same few are used again.
///
/// Nothing here waits for the write-back, since such a wait would take a failure away from the flush.
struct BulkWriter {
  /// One write, which is done without a lock.
  struct Step {
    fileprivate let reservation: Range<UInt64>
    fileprivate let startsWriteBack, dropsCache: Bool

    func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64, to file: any Handle) throws {
      if !reservation.isEmpty { file.reserve(reservation) }
      let isCached = try !file.writeUncached(bytes, at: offset)
      // This holds a writer to the disk's pace, so that no flush takes long.
      if startsWriteBack { file.startWriteBack() }
      if dropsCache, isCached { file.dropFromCache() }
    }
  }

  /// What is known to be needed, and has yet to be allocated.
  var unreserved: Range<UInt64> = 0..<0
  private var written = 0

  private static let writeBackStep = 16 << 20
  /// Each allocation may have to read the volume's tables, and all writers wait while that is queued behind a flush.
  private static let reserveStep: UInt64 = 4 << 30

  var hasWrittenMuch: Bool { written > Limits.largeFile }

  mutating func step(for range: Range<UInt64>, in file: any Handle) -> Step {
    var reservation: Range<UInt64> = 0..<0
    if !unreserved.isEmpty, range.upperBound > unreserved.lowerBound {
      // A kill leaves it allocated, and other files may need the room first.
      let ahead = min(Self.reserveStep, (file.freeSpace ?? 0) / 16)
      reservation = unreserved.clamped(to: 0..<range.upperBound + ahead)
    }
    unreserved = unreserved.dropFirst(reservation.count)
    defer { written += range.count }
    let endsStep = written / Self.writeBackStep != (written + range.count) / Self.writeBackStep
    return Step(
      reservation: reservation, startsWriteBack: endsStep || written < Self.writeBackStep, dropsCache: endsStep)
  }
}
