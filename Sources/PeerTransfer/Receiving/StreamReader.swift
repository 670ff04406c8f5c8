import P2PExchange
import P2PSystem
import P2PTransfers

/// The reading side of a stream: its bytes, in runs of any length. It throws if the stream is cut short.
public struct StreamReader: AsyncSequence, AsyncIteratorProtocol, Sendable {
  private let stream: Locked<StreamReceiver>
  private let changes: ChangeSignal

  init(stream: StreamReceiver) { (self.stream, changes) = (Locked(stream), stream.transfer.changes) }

  /// The reader itself: each byte is read once.
  public func makeAsyncIterator() -> StreamReader { self }

  /// The next bytes, or nil once the sender has ended the stream and all of it has been read.
  public func next() async throws -> [UInt8]? {
    try Task.checkCancellation()
    let bytes = try await exposed {
      try await changes.next {
        try stream.withLock { stream in
          let bytes = try stream.available().map(Array.init)
          stream.consume(bytes?.count ?? 0)
          return bytes
        }
      }
    }
    return bytes.isEmpty ? nil : bytes
  }
}
