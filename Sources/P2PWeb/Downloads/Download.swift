import P2PExchange
import P2PSession
import P2PSystem

/// Holds a stream to the rate limit and to the disk's deadline, and tells its transfer how it is going.
final class Download: ResponseStream {
  private let source: any ResponseStream
  private let connection: HTTPConnection
  private let timer: DiskTimer
  private let web: WebTransfer?
  private let limiter: RateLimiter?
  /// With a limit, a block is sent in slices.
  private let block: Buffer?
  private var unsent = UnsafeRawBufferPointer(start: nil, count: 0)
  /// Nil where the size is unknown.
  private var bytesLeft: UInt64?
  /// Set while the end of the body is kept back.
  private var lastByte: UInt8?
  private let start = Instant.now

  static let leftEarly = "the browser disconnected before the end"

  init(
    _ source: any ResponseStream, size: UInt64? = nil, for connection: HTTPConnection, timer: DiskTimer,
    web: WebTransfer? = nil, limiter: RateLimiter? = nil
  ) {
    (self.source, bytesLeft, self.connection, self.timer) = (source, size, connection, timer)
    (self.web, self.limiter) = (web, limiter)
    block = limiter.map { _ in Buffer(size: WebLimits.block) }
  }

  func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    do {
      try web?.transfer.throwIfOver()
      let count = try web?.waitsForDrop == true ? fillDelayingEnd(buffer) : fillAtPace(buffer)
      web?.noteMoved(count)
      return count
    } catch {
      web?.refuse(because: error)
      throw error
    }
  }

  /// The kernel takes a small body whole, so only a client that is still owed something can be seen to leave early.
  private func fillDelayingEnd(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    if let byte = lastByte.take() {
      try waitForDrop()
      buffer[0] = byte
      return 1
    }
    let count = try fillAtPace(buffer)
    bytesLeft = bytesLeft.map { $0 - UInt64(count) }
    guard count == 0 || bytesLeft == 0 else { return count }
    guard count > 1 else {
      try waitForDrop()
      return count
    }
    lastByte = buffer[count - 1]
    return count - 1
  }

  private func waitForDrop() throws {
    while !connection.socket.hasPeerLeft {
      guard Instant.now < start + WebLimits.dropTime else { return }
      Machine.sleep(.milliseconds(20))
    }
    web?.lose(Self.leftEarly)
    try web?.transfer.throwIfOver()
  }

  private func fillAtPace(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    try limiter.map { try fill(buffer, within: $0) } ?? read(into: buffer)
  }

  private func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    try timer.run(for: connection, in: web) { try source.fill(buffer) }
  }

  private func fill(_ buffer: UnsafeMutableRawBufferPointer, within limiter: RateLimiter) throws -> Int {
    if unsent.isEmpty, let block { unsent = block.prefix(try read(into: block.bytes)).readOnly }
    let count = min(unsent.count, buffer.count, limiter.slice)
    Machine.sleep(limiter.charge(count) - .now)
    buffer.copyMemory(from: unsent.part(from: 0, count: count))
    unsent = unsent.part(from: count)
    return count
  }
}
