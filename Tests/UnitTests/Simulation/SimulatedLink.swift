import P2PCodec
import P2PSystem
import P2PWire

@testable import PeerTransfer

/// Joins two exchanges as a session's connections would: one for control, and some data streams that break.
final class SimulatedLink {
  struct Weather {
    /// How often a stream or the whole link may break, or a chunk be damaged.
    var accidents = 0
    /// A defect for the simulation to catch: the damage comes before the checksum is taken.
    var rehashesDamage = false
  }

  /// One direction of the control connection.
  private final class Lane {
    let from: Exchange
    let to: Exchange
    var bytes: [UInt8] = []
    var reader = FrameReader(limit: Limits.frame)

    init(from: Exchange, to: Exchange) { (self.from, self.to) = (from, to) }
  }

  /// The two ends learn of a break at different times, and what was under way may arrive long after either.
  private final class Stream {
    let id: StreamID
    var chunks: [(frame: [UInt8], payload: [UInt8])] = []
    var isBroken = false
    var senderKnows = false
    var receiverKnows = false

    init(id: StreamID) { self.id = id }
  }

  let sender = Exchange()
  let receiver = Exchange()
  /// Nothing gets through any more, because one end has died.
  var isCut = false
  private(set) var bytesSent = 0
  private let scheduler: Scheduler
  private var weather: Weather
  private var lanes: [Lane] = []
  private var streams: [Stream] = []
  private let compressor = Compressor()
  private let watch = Stopwatch()

  private var dice: Dice { scheduler.dice }

  init(_ scheduler: Scheduler, weather: Weather) {
    (self.scheduler, self.weather) = (scheduler, weather)
    lanes = [Lane(from: sender, to: receiver), Lane(from: receiver, to: sender)]
    for lane in lanes { add("control") { [self] in try transmit(on: lane) || deliver(on: lane) } }
    let count = dice.pick([0, 1, 2, 3, 4])
    for index in 0..<count { addStream(index) }
    guard count == 0 || dice.chance(0.3) else { return }
    let (buffer, decompressor) = (Buffer(size: Limits.inlineChunk), Decompressor())
    add("send inline") { [self] in
      guard sender.outgoing.flights.inlineCost < 2 * Limits.inlineChunk,
        let job = sender.outgoing.take(bytes: Limits.inlineChunk, for: nil)
      else { return false }
      if let (header, payload) = pack(job, in: buffer) { sender.outbox.post(.chunk(header, payload: payload)) }
      return true
    }
    add("receive inline") { [self] in receiver.incoming.storeInline(using: decompressor, watch) }
  }

  private func add(_ role: String, step: @escaping () throws -> Bool) {
    scheduler.add(role, for: self) { [self] in try !isCut && step() }
  }

  private func hasAccident(_ probability: Double, _ event: String) -> Bool {
    guard weather.accidents > 0, dice.chance(probability) else { return false }
    weather.accidents -= 1
    scheduler.note(event)
    return true
  }

  private func transmit(on lane: Lane) throws -> Bool {
    lane.from.incoming.reportReceived()
    guard let frame = lane.from.outbox.state.withLock({ $0.log.nextToSend() }) else { return false }
    lane.bytes += frame
    if dice.chance(0.2) {
      let heartbeat = Heartbeat(framesReceived: lane.from.framesReceived, diskStall: 0, load: Load())
      lane.bytes += ControlFrame.heartbeat(heartbeat).encoded
    }
    if hasAccident(0.02, "reconnect") { try reconnect() } else if dice.chance(0.5) { _ = try deliver(on: lane) }
    return true
  }

  private func deliver(on lane: Lane) throws -> Bool {
    guard !lane.bytes.isEmpty else { return false }
    let (bytes, end) = (lane.bytes, dice.chance(0.7) ? lane.bytes.count : dice.number(1...lane.bytes.count))
    var start = 0
    func read(into room: UnsafeMutableRawBufferPointer) -> Int {
      let count = min(room.count, end - start)
      bytes.withUnsafeBytes { room.copyMemory(from: $0.part(from: start, count: count)) }
      start += count
      return count
    }
    lane.bytes = Array(bytes[end...])
    while let frame = try lane.reader.next(ControlFrame.self, reading: read) {
      switch frame {
      case .streamLost(let id): streams[Int(id)].senderKnows = true
      case .toReceiver(_, .revise): scheduler.note("revision")
      case .toReceiver(_, .commit(_, .some)): scheduler.note("commit of a grown file")
      case .toReceiver(_, .blocks): scheduler.note("delta")
      default: break
      }
      try lane.to.handle(frame)
    }
    return true
  }

  private func reconnect() throws {
    for lane in lanes {
      (lane.bytes, lane.reader) = ([], FrameReader(limit: Limits.frame))
      try lane.from.outbox.state.withLock { try $0.log.rewind(to: lane.to.framesReceived) }
    }
    for stream in streams where !stream.isBroken { sever(stream, senderKnows: true) }
  }

  private func sever(_ stream: Stream, senderKnows: Bool) {
    (stream.isBroken, stream.senderKnows) = (true, senderKnows)
    stream.chunks.removeLast(dice.number(0...stream.chunks.count))
  }

  /// One stream at a time, and the next in its place whenever it has broken.
  private func addStream(_ index: Int) {
    let (buffer, decompressor) = (Buffer(size: Limits.chunkSizes.upperBound), Decompressor())
    let sizes = dice.pick([[64 << 10], [256 << 10], [64 << 10, 100_000, 128 << 10, 1 << 20]])
    var own: [Stream] = []
    add("send \(index)") { [self] in
      guard let stream = own.last, !stream.senderKnows else {
        if let old = own.last { sender.outgoing.lose(old.id) }
        streams.append(Stream(id: StreamID(streams.count)))
        own.append(streams[streams.count - 1])
        return true
      }
      guard stream.chunks.count < 3, let job = sender.outgoing.take(bytes: dice.pick(sizes), for: stream.id) else {
        return false
      }
      if let chunk = pack(job, in: buffer) { send(chunk, on: stream) }
      return true
    }
    add("receive \(index)") { [self] in
      let ready = own.filter { !$0.receiverKnows && ($0.isBroken || !$0.chunks.isEmpty) }
      if !ready.isEmpty { try receive(from: dice.pick(ready), using: decompressor) }
      return !ready.isEmpty
    }
  }

  private func pack(_ job: Outgoing.Job, in buffer: Buffer) -> (header: ChunkHeader, payload: [UInt8])? {
    let extents = job.sender.read(job.extents, into: buffer.bytes)
    guard !extents.isEmpty else {
      sender.outgoing.cancel(job)
      return nil
    }
    let plain = buffer.prefix(extents.reduce(0) { $0 + $1.payloadSize })
    if weather.rehashesDamage, !plain.isEmpty, hasAccident(0.1, "damage") { plain[plain.count / 2] ^= 1 }
    var header = ChunkHeader(
      serial: job.serial, transfer: job.sender.transfer.id, extents: extents, checksum: Checksum(of: plain.readOnly),
      wireSize: plain.count)
    if dice.chance(0.2) { header.wireSize = compressor.compress(plain, level: dice.pick([-5, 1])) }
    bytesSent += plain.count
    return (header, Array(buffer.prefix(header.wireSize)))
  }

  private func send(_ chunk: (header: ChunkHeader, payload: [UInt8]), on stream: Stream) {
    guard !stream.isBroken else { return }
    var payload = chunk.payload
    if !payload.isEmpty, hasAccident(0.05, "damage") {
      payload[dice.number(0...payload.count - 1)] ^= 1 << dice.number(0...7)
    }
    stream.chunks.append((DataFrame.chunk(chunk.header).encoded, payload))
    if hasAccident(0.1, "broken stream") { sever(stream, senderKnows: dice.chance(0.6)) }
  }

  private func receive(from stream: Stream, using decompressor: Decompressor) throws {
    if !stream.chunks.isEmpty {
      let (frame, payload) = stream.chunks.removeFirst()
      guard case .chunk(let header) = try frame.withUnsafeBytes({ try DataFrame(body: $0.part(from: 4)) }) else {
        throw Scheduler.Failure(description: "a chunk's header has become another frame")
      }
      if stream.senderKnows { scheduler.note("late chunk") }
      do {
        return try payload.withUnsafeBytes { try receiver.incoming.store($0, as: header, using: decompressor, watch) }
      } catch is Incoming.Damaged {}
    }
    (stream.isBroken, stream.receiverKnows, stream.chunks) = (true, true, [])
    receiver.outbox.post(.streamLost(stream.id))
  }
}
