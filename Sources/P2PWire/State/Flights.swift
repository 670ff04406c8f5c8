/// The chunks that streams have taken and the receiver has not acknowledged.
package struct Flights: Sendable {
  package struct Flight: Sendable {
    /// Nil for the control connection.
    package let stream: StreamID?
    package let transfer: TransferID
    package fileprivate(set) var extents: [Extent]

    /// What it takes of the window for chunks on the control connection.
    var inlineCost: Int { stream == nil ? Flights.inlineCost(of: extents) : 0 }
  }

  private var flights: [UInt64: Flight] = [:]
  package private(set) var nextSerial: UInt64 = 0
  package private(set) var inlineCost = 0

  package init() {}

  package var isEmpty: Bool { flights.isEmpty }
  package var oldestSerial: UInt64? { flights.keys.min() }
  /// Socket buffers fill long before this does, unless the receiver reads without acknowledging.
  package var isFull: Bool { flights.count >= 1 << 14 }

  package static func inlineCost(of extents: [Extent]) -> Int { extents.reduce(128) { $0 + 32 + $1.payloadSize } }

  /// Returns the chunk's serial.
  package mutating func launch(_ extents: [Extent], of transfer: TransferID, on stream: StreamID?) -> UInt64 {
    let flight = Flight(stream: stream, transfer: transfer, extents: extents)
    flights[nextSerial] = flight
    inlineCost += flight.inlineCost
    nextSerial += 1
    return nextSerial - 1
  }

  /// Takes the last extents off a chunk that has not left yet, and returns them.
  package mutating func shorten(_ serial: UInt64, by count: Int) -> [Extent] {
    guard var flight = land(serial) else { return [] }
    let removed = Array(flight.extents.suffix(count))
    flight.extents.removeLast(count)
    flights[serial] = flight
    inlineCost += flight.inlineCost
    return removed
  }

  /// Nil for a chunk that was given up for lost and has arrived after all.
  @discardableResult
  package mutating func land(_ serial: UInt64) -> Flight? {
    let flight = flights.removeValue(forKey: serial)
    inlineCost -= flight?.inlineCost ?? 0
    return flight
  }

  /// Gives up the chunks of a stream, the latest first.
  package mutating func lose(_ stream: StreamID) -> [Flight] {
    flights.filter { $0.value.stream == stream }.keys.sorted(by: >).compactMap { land($0) }
  }
}
