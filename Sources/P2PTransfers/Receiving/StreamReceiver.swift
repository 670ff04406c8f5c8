import P2PExchange
import P2PSystem
import P2PWire

/// Puts a stream's chunks back in order, in a ring that is as large as the window that the sender was granted.
///
/// So every chunk has its room waiting, and no connection's reader ever waits for the one who reads the stream.
package final class StreamReceiver: Receiving {
  private struct State {
    /// Its first range ends where the bytes in order end.
    var arrived: RangeSet
    var consumed: UInt64
    var reported: UInt64
    var size: UInt64?

    var inOrder: UInt64 { arrived.ranges.first.flatMap { $0.lowerBound == 0 ? $0.upperBound : nil } ?? 0 }
  }

  package let transfer: Transfer
  private let ring: StreamWindow
  private let start: UInt64
  /// Fewer bytes than this are not worth waking the reader for.
  private let leastRun: UInt64
  private let offered: (size: UInt64?, limit: SizeLimit?)
  private let onData: @Sendable () -> Void
  private let onConsumed: @Sendable (UInt64) -> Void
  private let state: Locked<State>

  /// Without `onConsumed`, the stream's writer waits for the transfer's `changes` while there is no room.
  package init(
    _ transfer: Transfer, from offset: UInt64, atMost capacity: Int = .max, leastRun: Int = 0,
    offered: (UInt64?, SizeLimit?) = (nil, nil), onData: @escaping @Sendable () -> Void,
    onConsumed: (@Sendable (UInt64) -> Void)? = nil
  ) {
    (self.transfer, self.offered, self.onData, start) = (transfer, offered, onData, offset)
    self.onConsumed = onConsumed ?? { _ in transfer.changes.notify() }
    ring = StreamWindow(atMost: capacity)
    self.leastRun = min(UInt64(leastRun), ring.capacity / 2)
    state = Locked(State(arrived: RangeSet(0..<offset), consumed: offset, reported: offset))
  }

  package var offset: UInt64 { state.withLock(\.consumed) }
  /// Where the bytes in order end, and how many more would fit.
  package var end: (offset: UInt64, room: Int) {
    state.withLock { ($0.inOrder, Int($0.consumed + ring.capacity - $0.inOrder)) }
  }

  /// The next bytes in order, valid until `consume`. Empty at the stream's proper end; nil if none have come yet.
  package func available(evenIfFew: Bool = true) throws -> UnsafeRawBufferPointer? {
    try transfer.throwIfOver()
    return state.withLock { state in
      let count = state.inOrder - state.consumed
      guard count > 0 && (evenIfFew || count >= leastRun) || state.inOrder == state.size else { return nil }
      return ring.span(state.consumed..<state.consumed + min(count, 1 << 20)).readOnly
    }
  }

  package func consume(_ count: Int) {
    state.withLock { state in
      state.consumed += UInt64(count)
      // A sender with a smaller ring than the window may be waiting for less than an eighth of it.
      guard state.consumed - state.reported >= min(ring.capacity / 8, 128 << 10) else { return }
      state.reported = state.consumed
      onConsumed(state.consumed)
    }
  }

  /// Returns how many bytes have arrived in all.
  @discardableResult
  package func put(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws -> UInt64 {
    let range = offset..<offset + UInt64(bytes.count)
    let (arrived, isWorthWaking) = try state.withLock { state in
      let limit = min(state.consumed + ring.capacity, state.size ?? .max)
      try demand(range.upperBound <= limit, else: "a stream goes past its window")
      try demand(state.arrived.ranges.count < 1 << 16, else: "a stream arrives in too many pieces")
      // What is in order may be in the reader's hands, so a repeat of it is not written.
      let news = range.clamped(to: state.inOrder..<UInt64.max)
      ring.forEachSpan(news) { $0.copyMemory(from: bytes.part(from: range.count - news.count + $1, count: $0.count)) }
      state.arrived.insert(news)
      return (state.arrived.count, state.inOrder - state.consumed >= leastRun)
    }
    if isWorthWaking { onData() }
    return arrived
  }

  package func end(at size: UInt64) throws {
    try state.withLock { state in
      let end = state.arrived.ranges.last?.upperBound ?? 0
      try demand(state.size == nil && size >= end, else: "a stream ends before its bytes do")
      try demand(offered.size ?? size == size, else: "a stream has another size than was offered")
      state.size = size
    }
    onData()
  }

  package func handle(_ message: SenderMessage) throws {
    switch message {
    case .endOfStream(let size):
      transfer.tally.withLock { $0.total = (size, 1) }
      try end(at: size)
    case .entries, .endOfEntries:
      break  // Sent ahead, by a sender that could not know that its file would be wanted in order.
    default:
      throw Fault.violation("a message about files concerns a stream")
    }
  }

  package func store(_ bytes: UnsafeRawBufferPointer, as header: ChunkHeader, _: ActivityTimer) throws {
    var rest = bytes
    for extent in header.extents {
      try demand(extent.kind == .data, else: "a stream has a hole")
      try offered.limit?.reach(extent.range.upperBound)
      let arrived = try put(rest.part(from: 0, count: extent.range.count), at: extent.range.lowerBound)
      transfer.tally.withLock { $0.moved = max($0.moved, arrived - start) }
      rest = rest.part(from: extent.range.count)
    }
  }

  /// Ends a transfer whose stream has been read to its end, and has gone to no disk.
  package func finish(as path: BytePath) {
    guard !transfer.isOver else { return }
    transfer.tellSender(.settled([Settlement(0, .transferred)]))
    transfer.count([SettledEntry(.transferred, size: offset, path: path)])
    transfer.finish(Receipt(isDurable: false))
  }
}
