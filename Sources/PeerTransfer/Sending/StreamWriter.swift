import P2PExchange
import P2PSystem
import P2PTransfers

/// The writing side of a stream.
public struct StreamWriter: Sendable {
  let sender: StreamSender

  /// Suspends while the window is full, so that a slow reader slows the writer.
  public func write(_ bytes: some Collection<UInt8>) async throws {
    try Task.checkCancellation()
    var rest = Array(bytes)[...]
    try await exposed {
      while !rest.isEmpty { rest = rest.dropFirst(try await sender.transfer.changes.next { try sender.write(rest) }) }
    }
  }
}
