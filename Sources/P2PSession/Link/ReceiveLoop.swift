import Glibc
import P2PCodec
import P2PExchange
import P2PSystem
import P2PWire

/// One data stream at the receiving end. It reads its next chunk only when it has written the last.
struct ReceiveLoop {
  let id: StreamID
  let connection: Connection
  let session: Session
  let watch: Stopwatch

  /// The sender may not notice when it ends, so it is told over the control connection.
  func run() throws {
    defer { session.exchange.outbox.post(.streamLost(id)) }
    let readAhead = Budget.shared.readAhead.ticket()
    if readAhead.amount >= 256 << 10 { connection.tls.widenForReading() }
    var frames = FrameReader(limit: Limits.frame)
    while !watch.isReplaced {
      guard let frame = try frames.next(DataFrame.self, reading: read), case .chunk(let header) = frame else {
        continue
      }
      try Budget.shared.withWorkspace {
        watch.lap(.link)
        try connection.socket.waitForBytes(
          connection.tls.bytesMissing(toRead: header.wireSize), silence: Limits.silence)
        watch.lap(.processor)
      } _: { workspace in
        let payload = workspace.buffer.prefix(header.wireSize)
        try fill(payload)
        try session.exchange.incoming.store(payload.readOnly, as: header, using: workspace.decompressor, watch)
      }
      connection.count(in: session.traffic)
      withExtendedLifetime(readAhead) {}
    }
  }

  private func fill(_ buffer: UnsafeMutableRawBufferPointer) throws {
    var filled = 0
    while filled < buffer.count { filled += try read(into: buffer.part(from: filled)) }
  }

  /// Only time spent waiting here counts as silence, so a slow disk is never taken for a dead stream.
  private func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    while true {
      if case let count = try connection.tls.read(into: buffer), count > 0 { return count }
      watch.lap(.link)
      guard connection.socket.wait(until: .readable, by: Machine.now + Limits.silence) else {
        throw SystemError(ETIMEDOUT)
      }
      watch.lap(.processor)
    }
  }
}

/// Writes the chunks that come over the control connection.
struct InlineReceiveLoop {
  let session: Session
  let watch: Stopwatch

  func run() throws {
    let (incoming, decompressor) = (session.exchange.incoming, Decompressor())
    func look() throws -> Void? {
      guard session.exchange.ending.result == nil, !watch.isReplaced else { throw CancellationError() }
      watch.lap(session.streams.canReceive ? nil : .link)
      return incoming.storeInline(using: decompressor, watch) ? () : nil
    }
    while true { try incoming.inlineWork.wait(until: Machine.now + Limits.heartbeatInterval, for: look) }
  }
}
