import P2PCodec
import P2PSystem
import P2PWire

@testable import P2PExchange

/// Joins two exchanges as a session's connections would: one for control, and some data streams that break.
final class SimulatedLink {
  struct Weather {
    /// How often a stream or the whole link may break, or a chunk be damaged.
    var accidents = 0
    /// A defect for the simulation to catch: the damage comes before the checksum is taken.
    var rehashesDamage = false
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

  let sender: SessionCore
  let receiver: SessionCore
  /// Nothing gets through any more, because one end has died.
  var isCut = false
  private(set) var bytesSent = 0
  private let scheduler: Scheduler
  private var weather: Weather
  private var streams: [Stream] = []
  private let compressor = Compressor()
  private let timer = ActivityTimer()

  private var dice: Dice { scheduler.dice }

  init(_ scheduler: Scheduler, weather: Weather) {
    (self.scheduler, self.weather) = (scheduler, weather)
    let control = SimulatedControl(scheduler)
    (sender, receiver) = (control.dialler, control.listener)
    control.breaks = { [unowned self] in hasAccident(0.02, "reconnect") }
    control.onFrame = { [unowned self] in note($0) }
    control.onLoss = { [unowned self] in
      for stream in streams where !stream.isBroken { sever(stream, senderKnows: true) }
    }
    for (role, step) in control.steps { add(role, step: step) }
    let count = dice.pick([0, 1, 2, 3, 4])
    for index in 0..<count { addStream(index) }
    guard count == 0 || dice.chance(0.3) else { return }
    let (buffer, decompressor) = (Buffer(size: Limits.inlineChunk), Decompressor())
    add("send inline") { [self] in
      guard sender.outgoing.unacked.inlineCost < 2 * Limits.inlineChunk,
        let job = sender.outgoing.take(bytes: Limits.inlineChunk, for: nil)
      else { return false }
      if let (header, payload) = pack(job, in: buffer) { sender.control.post(.chunk(header, payload: payload)) }
      return true
    }
    add("receive inline") { [self] in receiver.incoming.storeInline(using: decompressor, timer) }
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

  private func note(_ frame: ControlFrame) {
    switch frame {
    case .streamLost(let id): streams[Int(id)].senderKnows = true
    case .toReceiver(_, .revise): scheduler.note("revision")
    case .toReceiver(_, .commit(_, .some)): scheduler.note("commit of a grown file")
    case .toReceiver(_, .blocks): scheduler.note("delta")
    default: break
    }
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
        if let old = own.last { sender.streamLost(old.id) }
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

  private func pack(_ job: OutgoingTransfers.Job, in buffer: Buffer) -> (header: ChunkHeader, payload: [UInt8])? {
    let extents = job.sender.read(job.extents, into: buffer.bytes)
    guard !extents.isEmpty else {
      sender.outgoing.cancel(job.serial)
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
        return try payload.withUnsafeBytes { try receiver.incoming.store($0, as: header, using: decompressor, timer) }
      } catch is IncomingTransfers.Damaged {}
    }
    (stream.isBroken, stream.receiverKnows, stream.chunks) = (true, true, [])
    receiver.control.post(.streamLost(stream.id))
  }
}
