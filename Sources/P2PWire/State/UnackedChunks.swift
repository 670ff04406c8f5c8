import P2PSystem

/// The chunks that streams have taken and the receiver has not acknowledged.
package struct UnackedChunks: Sendable {
  package struct Chunk: Sendable {
    /// Nil for the control connection.
    package let stream: StreamID?
    package let transfer: TransferID
    package fileprivate(set) var extents: [Extent]

    /// What it takes of the window for chunks on the control connection.
    var inlineCost: Int { stream == nil ? UnackedChunks.inlineCost(of: extents) : 0 }
  }

  private var unacked: [UInt64: Chunk] = [:]
  package private(set) var nextSerial: UInt64 = 0
  package private(set) var inlineCost = 0

  package init() {}

  package var isEmpty: Bool { unacked.isEmpty }
  package var oldestSerial: UInt64? { unacked.keys.min() }
  /// Socket buffers fill long before this does, unless the receiver reads without acknowledging.
  package var isFull: Bool { unacked.count >= 1 << 14 }

  package static func inlineCost(of extents: [Extent]) -> Int { extents.reduce(128) { $0 + 32 + $1.payloadSize } }

  /// Returns the chunk's serial.
  package mutating func add(_ extents: [Extent], of transfer: TransferID, on stream: StreamID?) -> UInt64 {
    let chunk = Chunk(stream: stream, transfer: transfer, extents: extents)
    unacked[nextSerial] = chunk
    inlineCost += chunk.inlineCost
    return nextSerial.takeNext()
  }

  /// Takes the last extents off a chunk that has not left yet, and returns them.
  package mutating func shorten(_ serial: UInt64, by count: Int) -> [Extent] {
    guard var chunk = acknowledge(serial) else { return [] }
    let removed = Array(chunk.extents.suffix(count))
    chunk.extents.removeLast(count)
    unacked[serial] = chunk
    inlineCost += chunk.inlineCost
    return removed
  }

  /// Nil for a chunk that was given up for lost and has arrived after all.
  @discardableResult
  package mutating func acknowledge(_ serial: UInt64) -> Chunk? {
    let chunk = unacked.removeValue(forKey: serial)
    inlineCost -= chunk?.inlineCost ?? 0
    return chunk
  }

  /// Gives up the chunks of a stream, the latest first.
  package mutating func lose(_ stream: StreamID) -> [Chunk] {
    unacked.filter { $0.value.stream == stream }.keys.sorted(by: >).compactMap { acknowledge($0) }
  }
}
