import P2PExchange
import P2PSystem
import P2PWire

/// One data stream at the sending end. It takes its next chunk only when the socket has accepted the last.
struct SendLoop {
  let id: StreamID
  let connection: Connection
  let session: Session
  let watch: Stopwatch

  private var outgoing: Outgoing { session.exchange.outgoing }

  /// Ends only by throwing. What the stream had taken then goes back to the others.
  func run() throws {
    defer { session.exchange.streamLost(id) }
    connection.tls.widenForWriting()
    connection.socket.limitUnsentBytes(to: session.tuning.unsentLimit)
    var packer = Packer(session, watch)
    while true {
      watch.lap(.idle)
      guard let job = try nextJob(bytes: packer.chunkSize) else {
        try send(.idle)
        continue
      }
      guard let (header, payload) = packer.pack(job) else { continue }
      let path = connection.socket.pathStatus
      try send(.chunk(header), payload)
      packer.noteSent(header, finding: path.bytesUnsent == 0 ? .empty : path.isPeerFull ? .refused : .filled)
    }
  }

  /// Nil when it is time to show that the stream is alive.
  private func nextJob(bytes: Int) throws -> Outgoing.Job? {
    try outgoing.work.wait(until: Machine.now + Limits.heartbeatInterval) {
      guard session.streams.contains(id) else { throw CancellationError() }
      return outgoing.take(bytes: bytes, for: id)
    }
  }

  private func send(_ frame: DataFrame, _ payload: UnsafeRawBufferPointer = .init(start: nil, count: 0)) throws {
    try frame.encoded.withUnsafeBytes { try connection.write($0, makingRoom: flush) }
    try connection.write(payload, makingRoom: flush)
    try flush()
  }

  /// A full socket may be a slow disk, so this has no deadline. The receiver tells of a stream that has gone silent.
  private func flush() throws {
    while connection.tls.unflushed > 0 {
      var allowed = connection.tls.unflushed
      if let pacer = session.tuning.pacer {
        allowed = min(allowed, pacer.slice)
        watch.lap(.rateLimit)
        Machine.sleep(pacer.charge(allowed) - Machine.now)
        watch.lap(.processor)
      }
      while true {
        allowed -= try connection.tls.flush(atMost: allowed)
        guard allowed > 0 else { break }
        watch.lap(.link)
        _ = connection.socket.wait(until: .writable, by: .infinity)
        watch.lap(.processor)
      }
      connection.count(in: session.traffic)
    }
  }
}

/// Sends chunks over the control connection for as long as no data stream is up.
///
/// That is all of a tiny transfer, the first round trips of a distant one, and everything that goes through a tunnel.
struct InlineSendLoop {
  let session: Session
  let watch: Stopwatch

  private var outgoing: Outgoing { session.exchange.outgoing }

  func run() throws {
    var packer = Packer(session, watch)
    // The control connection is not paced, so under a rate limit its chunks must be small enough not to be bursts.
    let largest = min(Limits.inlineChunk, session.tuning.pacer.map { max(8 * $0.slice, 4096) } ?? .max)
    while let job = try outgoing.work.wait(for: { try nextJob(bytes: min(packer.chunkSize, largest)) }) {
      guard let (header, payload) = packer.pack(job) else { continue }
      let resumption = session.tuning.pacer.map { Machine.now + $0.delay(after: payload.count) }
      session.exchange.outbox.post(.chunk(header, payload: Array(payload)))
      if let resumption {
        watch.lap(.rateLimit)
        _ = try session.exchange.ending.wait(until: resumption)
      }
      packer.noteSent(header, finding: 2 * outgoing.flights.inlineCost < session.tuning.inlineWindow ? .empty : .filled)
    }
  }

  private func nextJob(bytes: Int) throws -> Outgoing.Job? {
    guard session.exchange.ending.result == nil, !watch.isReplaced else { throw CancellationError() }
    guard !session.streams.canSend else {
      watch.lap(nil)
      return nil
    }
    let hasRoom = outgoing.flights.inlineCost < session.tuning.inlineWindow
    watch.lap(hasRoom ? .idle : .link)
    return hasRoom ? outgoing.take(bytes: bytes, for: nil) : nil
  }
}
