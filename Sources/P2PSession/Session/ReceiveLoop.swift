import P2PCodec
import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// One data stream at the receiving end. It reads its next chunk only when it has written the last.
struct ReceiveLoop {
  let id: StreamID
  let connection: Connection
  let session: Session
  let timer: ActivityTimer

  /// The sender may not notice when it ends, so it is told over the control connection.
  func run() throws {
    defer { session.core.control.post(.streamLost(id)) }
    let readAhead = MemoryBudget.shared.readAhead.lease()
    if readAhead.amount >= 256 << 10 { connection.tls.widenForReading() }
    var frames = FrameReader(limit: Limits.frame)
    while !timer.isReplaced {
      guard let frame = try frames.next(DataFrame.self, reading: { try connection.read(into: $0, timer) }),
        case .chunk(let header) = frame
      else {
        continue
      }
      try MemoryBudget.shared.withWorkspace {
        timer.begin(.link)
        try connection.socket.waitForBytes(
          connection.tls.bytesMissing(toRead: header.wireSize), silence: Limits.silence)
        timer.begin(.processor)
      } _: { workspace in
        let payload = workspace.buffer.prefix(header.wireSize)
        try connection.fill(payload, timer)
        try session.core.incoming.store(payload.readOnly, as: header, using: workspace.decompressor, timer)
      }
      connection.count(in: session.traffic)
      withExtendedLifetime(readAhead) {}
    }
  }

}

/// Writes the chunks that come over the control connection.
struct InlineReceiveLoop {
  let session: Session
  let timer: ActivityTimer

  func run() throws {
    let (incoming, decompressor) = (session.core.incoming, Decompressor())
    func look() throws -> Void? {
      guard session.core.ending.result == nil, !timer.isReplaced else { throw CancellationError() }
      timer.begin(session.streams.canReceive ? nil : .link)
      return incoming.storeInline(using: decompressor, timer) ? () : nil
    }
    while true { try incoming.inlineWork.wait(until: .now + Limits.heartbeatInterval, for: look) }
  }
}
