import P2PSystem

/// Standard output or standard error, written by a thread of its own so that no reader can hold up a transfer.
final class OutputWriter: Sendable {
  /// Above this many unwritten bytes `waitForRoom` waits, and above twice as many `write` drops.
  private static let capacity = 2 << 20

  private struct State {
    var pending: [UInt8] = []
    /// Also counts what the thread has taken from `pending` and not yet written.
    var unwritten = 0
    var lastProgress = Instant.longAgo
    /// Lines that were dropped, and how many of those have been told of.
    var dropped = 0
    var told = 0
    var hasThread = false
    var failure: SystemError?
  }

  private let descriptor: Descriptor
  /// How long a reader may take nothing before it counts as gone.
  private let patience: Duration
  private let state = Locked(State())
  private let changes = ChangeSignal()

  init(_ descriptor: Descriptor, patience: Duration) { (self.descriptor, self.patience) = (descriptor, patience) }

  var failure: SystemError? { state.withLock { $0.failure } }
  var backlog: Int { state.withLock { $0.unwritten } }

  var isFull: Bool { backlog > Self.capacity }
  /// Whether the reader would miss something if the process ended now.
  var isIncomplete: Bool { state.withLock { $0.dropped > 0 || $0.unwritten > 0 } }

  /// Never blocks.
  func write(_ text: String) {
    state.withLock { state in
      guard state.failure == nil else { return }
      guard state.unwritten < 2 * Self.capacity else { return state.dropped += 1 }
      if state.unwritten == 0 { state.lastProgress = Instant.now }
      state.pending += text.utf8
      state.unwritten += text.utf8.count
      if !state.hasThread { state.hasThread = (try? spawn("output") { self.pump(until: .never) }) != nil }
    }
    // Without a thread the caller must wait for the reader after all, or the very lack of threads could not be told.
    if !state.withLock(\.hasThread) { pump(until: .longAgo) }
    changes.notify()
  }

  /// Slows a producer of many lines to the pace of a reader that is still reading.
  func waitForRoom() { wait(untilBacklogIsAtMost: Self.capacity, patience: patience) }

  func drain(patience limit: Duration) { wait(untilBacklogIsAtMost: 0, patience: min(limit, patience)) }

  /// How many lines were dropped, told once, when there is room again.
  func takeDroppedCount() -> Int? {
    state.withLock { state in
      guard state.dropped > state.told, state.unwritten < Self.capacity else { return nil }
      return state.dropped - exchange(&state.told, with: state.dropped)
    }
  }

  private func wait(untilBacklogIsAtMost level: Int, patience: Duration) {
    while backlog > level, case let deadline = state.withLock({ $0.lastProgress }) + patience, Instant.now < deadline {
      _ = changes.wait(until: deadline) { backlog <= level ? true : nil }
    }
  }

  private func pump(until deadline: Instant) {
    do {
      while var rest = changes.wait(until: deadline, for: takePending) {
        while !rest.isEmpty {
          // Whole lines in each write, so that commands which share a log never split each other's.
          let most = rest.prefix(Descriptor.atomicWriteSize)
          let piece = most.count == rest.count ? most : most.lastIndex(of: .newline).map { most[...$0] } ?? most
          try piece.withUnsafeBytes { try descriptor.write($0) }
          rest = rest.dropFirst(piece.count)
          state.withLock { ($0.unwritten, $0.lastProgress) = ($0.unwritten - piece.count, Instant.now) }
          changes.notify()
        }
      }
    } catch {
      state.withLock { $0 = State(dropped: $0.dropped, told: $0.told, failure: error as? SystemError) }
      changes.notify()
    }
  }

  private func takePending() -> ArraySlice<UInt8>? {
    state.withLock { $0.pending.isEmpty ? nil : exchange(&$0.pending, with: [])[...] }
  }
}
