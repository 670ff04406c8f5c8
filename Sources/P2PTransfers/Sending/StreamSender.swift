import P2PExchange
import P2PSystem
import P2PWire

/// Sends bytes of unknown length. They stay in a ring until the receiver has read them, which is both the back
/// pressure on the writer and the replay buffer for a lost stream.
package final class StreamSender: Sending {
  private struct State {
    var ring: StreamWindow?
    var start: UInt64 = 0
    /// Offsets in the stream: read by the receiver ≤ taken by a stream ≤ written by the source.
    var consumed: UInt64 = 0
    var taken: UInt64 = 0
    var written: UInt64 = 0
    var lost = WorkQueue()
    var hasEnded = false
    var isSettled = false
  }

  package let transfer: Transfer
  let path: BytePath
  /// What the sender calls it.
  private let source: BytePath
  private let work: ChangeSignal
  /// What the receiver understands.
  let features: Features
  private let state = Locked(State())
  /// Held from `room` to `commit`. The lock of `state` would keep the streams waiting while bytes are copied.
  private let writers = Locked.turn()

  package init(
    _ transfer: Transfer, path: BytePath, source: BytePath = "-", work: ChangeSignal, features: Features = .supported
  ) {
    (self.transfer, self.path, self.source, self.work, self.features) = (transfer, path, source, work, features)
  }

  /// Where the receiver wants the stream to start, once it has accepted.
  package func startingOffset() throws -> UInt64? {
    try transfer.throwIfOver()
    return state.withLock { $0.ring == nil ? nil : $0.start }
  }

  /// Free room for the one writer, or nil while the window is full. `commit` passes on what was put there.
  func room() throws -> UnsafeMutableRawBufferPointer? {
    try transfer.throwIfOver()
    return state.withLock { state in
      guard let ring = state.ring, state.written < state.consumed + ring.capacity else { return nil }
      return ring.span(state.written..<min(state.consumed + ring.capacity, state.written + 1 << 20))
    }
  }

  func commit(_ count: Int) {
    let total = state.withLock { state in
      state.written += UInt64(count)
      return state.written - state.start
    }
    if total > Limits.inlineChunk { transfer.tally.withLock { $0.needsStreams = true } }
    work.notify()
  }

  /// For writers on any thread. Returns how many of the bytes have found room, or nil if none.
  package func write(_ bytes: ArraySlice<UInt8>) throws -> Int? {
    try writers.withLock { _ in
      guard !state.withLock(\.hasEnded) else { throw Fault(.invalidArgument, "the stream has ended") }
      guard let room = try room() else { return nil }
      let count = min(room.count, bytes.count)
      bytes.prefix(count).withUnsafeBytes(room.copyMemory)
      commit(count)
      return count
    }
  }

  package func end() {
    let size = state.withLock { state in
      state.hasEnded = true
      return state.written
    }
    transfer.tally.withLock { $0.total = (size, 1) }
    transfer.tellReceiver(.endOfStream(size: size))
  }

  package func inOrder() -> any Sending { self }

  package var awaited: BottleneckKind {
    state.withLock { !$0.hasEnded && $0.written - $0.consumed < ($0.ring?.capacity ?? 0) / 2 } ? .source : .destination
  }

  package func handle(_ message: ReceiverMessage) throws {
    try state.withLock { state in
      switch message {
      case .acceptInOrder(let offset, let window):
        try demand(state.ring == nil, else: "a stream is accepted twice")
        state.ring = StreamWindow(atMost: window)
        (state.start, state.consumed, state.taken, state.written) = (offset, offset, offset, offset)
        transfer.tally.withLock { $0.alreadyPresent = offset }
      case .consumed(let offset):
        try demand((state.consumed...state.taken).contains(offset), else: "bytes are read that were not sent")
        state.consumed = offset
      case .settled(let settlements):
        try demand(settlements.count == 1 && !state.isSettled, else: "a stream is settled twice")
        state.isSettled = true
        let size = transfer.tally.withLock(\.total)?.bytes ?? state.written
        transfer.count([SettledEntry(settlements[0].outcome, size: size, path: path, source: source)])
      case .finished(let receipt):
        try demand(state.isSettled, else: "the receiver has finished before the stream")
        transfer.finish(receipt)
      case .credit, .want, .ask, .alreadyPresent, .abort, .late, .remarks, .lookFor, .snapshot:
        throw Fault.violation("a message about files concerns a stream")
      }
    }
    transfer.changes.notify()
  }

  package func take(bytes: Int) -> [Extent] {
    state.withLock { state in
      guard state.lost.isEmpty else { return state.lost.take(bytes: bytes) { _ in true } }
      let range = state.taken..<min(state.written, state.taken + UInt64(bytes))
      state.taken = range.upperBound
      return range.isEmpty ? [] : [Extent(Attempt(entry: 0), range)]
    }
  }

  package func putBack(_ extents: [Extent]) { state.withLock { $0.lost.putBack(extents) } }

  /// Copies under the lock, since a chunk that is sent again may be read by the receiver, and overwritten, meanwhile.
  package func read(_ extents: [Extent], into buffer: UnsafeMutableRawBufferPointer) -> [Extent] {
    state.withLock { state in
      var filled = 0
      return extents.compactMap { extent in
        let range = extent.range.clamped(to: state.consumed..<state.written)
        state.ring?.forEachSpan(range) { buffer.part(from: filled + $1).copyMemory(from: $0.readOnly) }
        filled += range.count
        return range.isEmpty ? nil : Extent(extent.attempt, range)
      }
    }
  }
}
