import P2PSystem

/// Refuses a file that cannot fit, before it has filled the disk.
final class RoomCheck: Sendable {
  private let need: UInt64
  /// What publishing the file will free.
  private let replaced: UInt64
  /// The sum of that, for the files of one stage that have passed and are not yet published.
  private let soonFree: Locked<UInt64>
  private let hasPassed = Locked(false)

  /// For the manifest and the volume's own tables.
  private static let margin: UInt64 = 256 << 10

  init(need: UInt64, replacing replaced: UInt64, soonFree: Locked<UInt64>) {
    (self.need, self.replaced, self.soonFree) = (need == 0 ? 0 : need + need / 4096 + Self.margin, replaced, soonFree)
  }

  deinit { if hasPassed.value { soonFree.withLock { $0 &-= replaced } } }

  /// Not before the first write, since by then the files ahead of this one have taken their room.
  func run(in folder: any Handle) throws {
    guard !hasPassed.value else { return }
    // The wait for the files ahead is short, since it holds up a stream that may carry a part of them.
    let (coming, patienceEnds) = (soonFree.value, Instant.now + .seconds(3))
    // Once another stream has passed, what is free is less by what that has written.
    var tooLittle: UInt64? { folder.freeSpace.flatMap { $0 < need && !hasPassed.value ? $0 : nil } }
    if let free = tooLittle {
      guard need - free <= coming else { throw NoRoom(need: need, free: free) }
      while Instant.now < patienceEnds, tooLittle != nil { Machine.sleep(.milliseconds(20)) }
    }
    if hasPassed.withLock({ $0.turnOn() }) { soonFree.withLock { $0 &+= replaced } }
  }
}

package struct NoRoom: Error, CustomStringConvertible {
  let need, free: UInt64

  package var description: String {
    "\(SystemError.noSpace), since it needs \(Int(clamping: need).asSize) and \(Int(clamping: free).asSize) are free"
  }
}
