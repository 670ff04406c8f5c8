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
  private let ring = StreamWindow()
  private let start: UInt64
  private let sizeLimit: SizeLimit?
  private let state: Locked<State>

  /// Accepts the transfer, from an offset on.
  package init(_ transfer: Transfer, from offset: UInt64 = 0, incoming: IncomingTransfers, sizeLimit: SizeLimit? = nil)
  {
    (self.transfer, self.sizeLimit) = (transfer, sizeLimit)
    start = offset
    state = Locked(State(arrived: RangeSet(0..<offset), consumed: offset, reported: offset))
    transfer.tally.withLock { $0.alreadyPresent = offset }
    incoming.install(self)
    transfer.tellSender(.acceptInOrder(from: offset, window: Int(ring.capacity)))
  }

  package var offset: UInt64 { state.withLock(\.consumed) }

  /// The next bytes in order, valid until `consume`. Empty at the stream's proper end; nil if none have come yet.
  package func available() throws -> UnsafeRawBufferPointer? {
    try transfer.throwIfOver()
    return state.withLock { state in
      guard state.consumed < state.inOrder || state.consumed == state.size else { return nil }
      return ring.span(state.consumed..<min(state.inOrder, state.consumed + 1 << 20)).readOnly
    }
  }

  package func consume(_ count: Int) {
    state.withLock { state in
      state.consumed += UInt64(count)
      // A sender with a smaller ring than the window may be waiting for less than an eighth of it.
      guard state.consumed - state.reported >= min(ring.capacity / 8, 128 << 10) else { return }
      state.reported = state.consumed
      transfer.tellSender(.consumed(state.consumed))
    }
  }

  /// Gives each run of bytes to a consumer that may block, up to the stream's end.
  package func drain(into consumer: (UnsafeRawBufferPointer) throws -> Void) throws {
    while let bytes = try transfer.changes.wait(for: available), !bytes.isEmpty {
      try consumer(bytes)
      consume(bytes.count)
    }
  }

  package func handle(_ message: SenderMessage) throws {
    switch message {
    case .endOfStream(let size):
      try state.withLock { state in
        let end = state.arrived.ranges.last?.upperBound ?? 0
        try demand(state.size == nil && size >= end, else: "a stream ends before its bytes do")
        state.size = size
      }
      transfer.tally.withLock { $0.total = (size, 1) }
      transfer.changes.notify()
    case .entries, .endOfEntries:
      break  // Sent ahead, by a sender that could not know that its file would be wanted in order.
    default:
      throw Fault.violation("a message about files concerns a stream")
    }
  }

  package func store(_ bytes: UnsafeRawBufferPointer, as header: ChunkHeader, _: ActivityTimer) throws {
    try sizeLimit?.reach(header.extents.map(\.range.upperBound).max() ?? 0)
    let arrived = try state.withLock { state in
      var rest = bytes
      for extent in header.extents {
        let limit = min(state.consumed + ring.capacity, state.size ?? .max)
        try demand(extent.kind == .data && extent.range.upperBound <= limit, else: "a stream goes past its window")
        try demand(state.arrived.ranges.count < 1 << 16, else: "a stream arrives in too many pieces")
        // What is in order may be in the reader's hands, so a repeat of it is not written.
        let news = extent.range.clamped(to: state.inOrder..<UInt64.max)
        let skipped = extent.range.count - news.count
        ring.forEachSpan(news) { $0.copyMemory(from: rest.part(from: skipped + $1, count: $0.count)) }
        state.arrived.insert(news)
        rest = rest.part(from: extent.range.count)
      }
      return state.arrived.count
    }
    transfer.tally.withLock { $0.moved = max($0.moved, arrived - start) }
    transfer.changes.notify()
  }
}

extension Transfer {
  /// Ends a transfer that has the one entry of a stream.
  package func finishStream(
    _ outcome: Outcome, at path: BytePath, size: UInt64, isDurable: Bool, resumedBytes: UInt64 = 0,
    keptTimes: Bool = true, features: Features = []
  ) {
    guard !isOver else { return }
    tellSender(.settled([Settlement(0, outcome.told(to: features))]))
    count([SettledEntry(outcome, size: size) { path }])
    finish(isDurable: isDurable, resumedBytes: resumedBytes, keptTimes: keptTimes)
  }
}
