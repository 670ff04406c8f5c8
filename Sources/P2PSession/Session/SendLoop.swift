import P2PCodec
import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// One data stream at the sending end. It takes its next chunk only when the socket has accepted the last.
struct SendLoop {
  let stream: DataStream
  let connection: Connection
  let session: Session
  let timer: ActivityTimer

  private var outgoing: OutgoingTransfers { session.core.outgoing }

  /// Ends only by throwing. What the stream had taken then goes back to the others.
  func run() throws {
    defer { session.core.streamLost(stream.id) }
    connection.tls.widenForWriting()
    var unsentLimit = 0
    var packer = ChunkPacker(session, timer)
    while true {
      timer.begin(.idle)
      let slowShare: Int? = if case .slow(let bytes) = stream.pace.value { bytes } else { nil }
      if case let limit = min(session.tuning.unsentLimit, slowShare ?? .max), limit != unsentLimit {
        unsentLimit = limit
        connection.socket.limitUnsentBytes(to: limit)
      }
      let size = session.tuning.fixedChunkSize ?? min(packer.chunkSize, slowShare ?? .max)
      guard let job = try nextJob(bytes: size) else {
        try send(.idle)
        continue
      }
      guard let (header, payload) = packer.pack(job) else { continue }
      let path = connection.socket.pathStatus
      try send(.chunk(header), payload)
      // A slow link is always full, and must not raise the compression that the fast one has to wait for.
      let queue: LevelChooser.Queue = path.bytesUnsent == 0 ? .empty : path.isPeerFull ? .refused : .filled
      packer.noteSent(header, finding: slowShare == nil ? queue : nil)
    }
  }

  /// Nil when it is time to show that the stream is alive.
  private func nextJob(bytes: Int) throws -> OutgoingTransfers.Job? {
    try outgoing.work.wait(until: .now + Limits.heartbeatInterval) {
      guard session.streams.contains(stream.id) else { throw CancellationError() }
      let job = stream.pace.value == .resting ? nil : outgoing.take(bytes: bytes, for: stream.id)
      stream.isIdle.value = job == nil
      return job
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
      if let rateLimiter = session.tuning.rateLimiter {
        allowed = min(allowed, rateLimiter.slice)
        timer.begin(.rateLimit)
        Machine.sleep(rateLimiter.charge(allowed) - Instant.now)
        timer.begin(.processor)
      }
      while true {
        allowed -= try connection.tls.flush(atMost: allowed)
        guard allowed > 0 else { break }
        timer.begin(.link)
        _ = connection.socket.wait(until: .writable, by: .never)
        timer.begin(.processor)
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
  let timer: ActivityTimer

  private var outgoing: OutgoingTransfers { session.core.outgoing }

  func run() throws {
    var packer = ChunkPacker(session, timer)
    // The control connection is not paced, so under a rate limit its chunks must be small enough not to be bursts.
    let largest = min(Limits.inlineChunk, session.tuning.rateLimiter.map { max(8 * $0.slice, 4096) } ?? .max)
    while let job = try outgoing.work.wait(for: { try nextJob(bytes: min(packer.chunkSize, largest)) }) {
      guard let (header, payload) = packer.pack(job) else { continue }
      let resumption = session.tuning.rateLimiter?.time(after: payload.count)
      session.core.control.post(.chunk(header, payload: Array(payload)))
      if let resumption {
        timer.begin(.rateLimit)
        _ = try session.core.ending.wait(until: resumption)
      }
      packer.noteSent(header, finding: 2 * outgoing.unacked.inlineCost < session.tuning.inlineWindow ? .empty : .filled)
    }
  }

  private func nextJob(bytes: Int) throws -> OutgoingTransfers.Job? {
    guard session.core.ending.result == nil, !timer.isReplaced else { throw CancellationError() }
    guard !session.streams.canSend else {
      timer.begin(nil)
      return nil
    }
    let hasRoom = outgoing.unacked.inlineCost < session.tuning.inlineWindow
    timer.begin(hasRoom ? .idle : .link)
    return hasRoom ? outgoing.take(bytes: bytes, for: nil) : nil
  }
}
