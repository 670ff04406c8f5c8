import P2PSystem
import P2PWire

/// Lets several transfers of the same sources read each byte once. The one in front keeps what it has read for the
/// others, and waits for them when that has grown too large.
package final class SharedReading: Sendable {
  /// One transfer's part in it, which ends with `leave`.
  package final class Reader: Sendable {
    private let shared: SharedReading
    private let id: Int

    fileprivate init(_ shared: SharedReading, id: Int) { (self.shared, self.id) = (shared, id) }

    package func leave() {
      shared.state.withLock { $0.readers[id] = nil }
      shared.changes.notify()
    }

    /// As `fill` of the file, which is the version that `status` describes.
    package func fill(
      _ room: UnsafeMutableRawBufferPointer, with extent: Extent, of status: FileStatus, from file: any ReadableFile
    ) throws {
      var offset = extent.range.lowerBound
      while offset < extent.range.upperBound {
        let range = offset..<min((offset / pieceSize + 1) * pieceSize, extent.range.upperBound)
        let part = room.part(from: Int(offset - extent.range.lowerBound), count: range.count)
        let position = Position(entry: extent.attempt.entry, offset: offset)
        try shared.fill(part, with: Key(version: status.versionKey, range: range), at: position, for: id) {
          try file.fill(part, from: offset)
        }
        offset = range.upperBound
      }
    }
  }

  /// Every walk of the same sources numbers their entries alike.
  private struct Position: Comparable {
    var entry: EntryID = 0
    var offset: UInt64 = 0

    static func < (first: Self, second: Self) -> Bool { (first.entry, first.offset) < (second.entry, second.offset) }
  }

  private struct Key: Hashable {
    let version: Checksum
    let range: Range<UInt64>

    var cost: Int { range.count + 256 }
  }

  private enum Turn {
    case read(keeping: Bool)
    case copy([UInt8])
  }

  private struct State {
    /// Where each has last read, and when.
    var readers: [Int: (position: Position, time: Instant)] = [:]
    var nextID = 0
    /// Without bytes while it is being read. It goes once so many more readers have had it.
    var pieces: [Key: (bytes: [UInt8]?, readers: Int)] = [:]
    var order = Queue<(key: Key, position: Position)>()
    var cost = 0

    mutating func drop(_ key: Key) { if pieces.removeValue(forKey: key) != nil { cost -= key.cost } }
  }

  private static let pieceSize: UInt64 = 256 << 10
  private static let capacity = 16 << 20
  /// A transfer that reads nothing for so long may not need these files, and is not waited for.
  private static let patience = Duration.seconds(10)
  private let state = Locked(State())
  private let changes = ChangeSignal()

  package init() {}

  package func join() -> Reader {
    state.withLock { state in
      state.readers[state.nextID] = (Position(), .now)
      return Reader(self, id: state.nextID.takeNext())
    }
  }

  private func fill(
    _ room: UnsafeMutableRawBufferPointer, with key: Key, at position: Position, for id: Int, read: () throws -> Void
  ) throws {
    defer { changes.notify() }
    // A reader's threads note their positions in any order, so one that waits notes its own again.
    switch changes.wait(for: { turn(to: key, at: position, for: id) }, every: { .milliseconds(20) }) {
    case .copy(let bytes): room.copyBytes(from: bytes)
    case .read(keeping: true):
      var bytes: [UInt8]?
      defer { state.withLock { if bytes == nil { $0.drop(key) } else { $0.pieces[key]?.bytes = bytes } } }
      try read()
      bytes = Array(room)
    default: try read()
    }
  }

  /// Nil while another is reading that piece, or is too far behind.
  private func turn(to key: Key, at position: Position, for id: Int) -> Turn? {
    state.withLock { state in
      let now = Instant.now
      state.readers[id]? = (position, now)
      if let piece = state.pieces[key] {
        guard let bytes = piece.bytes else { return nil }
        if piece.readers > 1 { state.pieces[key]?.readers -= 1 } else { state.drop(key) }
        return .copy(bytes)
      }
      guard state.readers.count > 1 else { return .read(keeping: false) }
      let rear = state.readers.values.filter { now - $0.time < Self.patience }.map(\.position).min() ?? position
      while let oldest = state.order.first,
        state.pieces[oldest.key] == nil || state.cost + key.cost > Self.capacity || state.order.count > 1 << 16
      {
        if state.pieces[oldest.key] != nil, oldest.position >= rear {
          return position <= rear ? .read(keeping: false) : nil
        }
        _ = state.order.popFirst()
        state.drop(oldest.key)
      }
      state.pieces[key] = (nil, state.readers.count - 1)
      state.order.append((key, position))
      state.cost += key.cost
      return .read(keeping: true)
    }
  }
}
