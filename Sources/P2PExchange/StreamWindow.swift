import P2PSystem

/// The window of a stream: memory in which offsets wrap around.
package struct StreamWindow: Sendable {
  private let buffer: Buffer
  private let lease: MemoryBudget.Quota.Lease

  /// As large as the budget allows now.
  package init(atMost limit: Int = .max) {
    lease = MemoryBudget.shared.windows.lease()
    buffer = Buffer(size: min(limit, lease.amount))
  }

  package var capacity: UInt64 { UInt64(buffer.bytes.count) }

  /// The start of a range: as much of it as lies before the wrap.
  package func span(_ range: Range<UInt64>) -> UnsafeMutableRawBufferPointer {
    let start = Int(range.lowerBound % capacity)
    return buffer.bytes.part(from: start, count: min(range.count, buffer.bytes.count - start))
  }

  /// Calls `body` with each span of a range, and its distance from the range's start.
  package func forEachSpan(_ range: Range<UInt64>, _ body: (UnsafeMutableRawBufferPointer, Int) -> Void) {
    var done = 0
    while done < range.count {
      let span = span(range.lowerBound + UInt64(done)..<range.upperBound)
      body(span, done)
      done += span.count
    }
  }
}
