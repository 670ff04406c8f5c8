import P2PCodec
import P2PExchange
import P2PSystem
import P2PWire

/// Makes one stream's chunks: reads, hashes and compresses them, each in the same buffer.
struct ChunkPacker {
  private let tuning: SendTuning
  private let outgoing: OutgoingTransfers
  private let timer: ActivityTimer
  private let buffer = Buffer(size: Limits.chunkSizes.upperBound)
  private let memory = MemoryBudget.shared.chunks.lease()
  private var automaticSize = 256 << 10
  private var lastLoad = Load()
  /// How many chunks in a row have not shrunk.
  private var denseChunks = 0

  init(_ session: Session, _ timer: ActivityTimer) {
    (tuning, outgoing) = (session.tuning, session.core.outgoing)
    self.timer = timer
  }

  var chunkSize: Int {
    if let size = tuning.fixedChunkSize { return size }
    return min(automaticSize, 1 << (Int.bitWidth - 1 - memory.amount.leadingZeroBitCount))
  }

  /// Nil if all of the job's files have changed, which ends the job. The payload is valid until the next call.
  mutating func pack(_ job: OutgoingTransfers.Job) -> (header: ChunkHeader, payload: UnsafeRawBufferPointer)? {
    timer.assign(to: job.sender.transfer, chunk: job.serial)
    if let packed = job.packed { return adopt(packed, for: job) }
    let (extents, plain) = read(job)
    guard !extents.isEmpty else {
      outgoing.cancel(job.serial)
      return nil
    }
    job.sender.transfer.tally.withLock { $0.summary.carriedBytes += plain.count }
    var header = ChunkHeader(
      serial: job.serial, transfer: job.sender.transfer.id, extents: extents, checksum: Checksum(of: plain.readOnly),
      wireSize: plain.count)
    if let level = tuning.level {
      let budget = MemoryBudget.shared
      // Only a whole chunk shows repeats that lie far apart, so now and then one is tried anyway.
      let isDoubtful = denseChunks % 32 != 0 && extents.count == 1 && tuning.choosesLevel
      header.wireSize = budget.compressors.borrow(oneOf: budget.compressorCount(atLevel: level)) {
        isDoubtful && !$0.shrinksSample(of: plain.readOnly) ? plain.count : $0.compress(plain, level: level)
      }
      denseChunks = header.wireSize < plain.count ? 0 : denseChunks + 1
    }
    return (header, buffer.prefix(header.wireSize).readOnly)
  }

  private func adopt(_ packed: PackedChunk, for job: OutgoingTransfers.Job) -> (ChunkHeader, UnsafeRawBufferPointer) {
    timer.begin(.processor)
    var header = packed.header
    header.serial = job.serial
    job.sender.transfer.tally.withLock { $0.summary.carriedBytes += header.wantedSize }
    packed.payload.withUnsafeBytes(buffer.bytes.copyMemory)
    return (header, buffer.prefix(header.wireSize).readOnly)
  }

  /// A slow volume can take minutes over a chunk's small files, and the stream would pass for dead. So it gets fewer.
  private func read(_ job: OutgoingTransfers.Job) -> ([Extent], UnsafeMutableRawBufferPointer) {
    let deadline = Instant.now + Limits.heartbeatInterval
    var (extents, unread, filled) = ([Extent](), job.extents[...], 0)
    repeat {
      timer.begin(.disk)
      let batch = job.sender.read(Array(unread.prefix(8)), into: buffer.bytes.part(from: filled))
      unread = unread.dropFirst(8)
      extents += batch
      filled += batch.reduce(0) { $0 + $1.payloadSize }
    } while !unread.isEmpty && Instant.now < deadline
    if !unread.isEmpty { outgoing.shorten(job, by: unread.count) }
    timer.begin(.processor)
    return (extents, buffer.prefix(filled))
  }

  /// Tunes the next chunk. `queue` is how full the socket was before this one; if sending blocked, it was full.
  /// Without a `queue`, the level of compression is left alone.
  mutating func noteSent(_ header: ChunkHeader, finding queue: LevelChooser.Queue?) {
    let load = timer.load
    let time = load.since(lastLoad)
    let busy = time.total - time[.idle]
    lastLoad = load
    // A stream that has been without work has an empty queue at any level.
    if let queue, time.share(.idle) < 0.5 {
      let hasWaited = queue != .refused && time.share(.link, .rateLimit) > 0.1
      tuning.note(hasWaited ? .full : queue, for: busy, shrank: header.wireSize < header.plainSize)
    }
    // Large chunks compress best and cost least. Small ones keep a slow link's progress smooth, and lose little to a kill.
    if busy < .milliseconds(80), header.plainSize > automaticSize / 2 {
      automaticSize = min(automaticSize * 2, Limits.chunkSizes.upperBound)
    } else if busy > .milliseconds(400) {
      automaticSize = max(automaticSize / 2, Limits.chunkSizes.lowerBound)
    }
  }
}
