/// What the control connection carries. All but heartbeats and transients are counted, and sent again after
/// a reconnect.
package enum ControlFrame: Equatable, Frame {
  case heartbeat(Heartbeat)
  case toReceiver(TransferID, SenderMessage)
  case toSender(TransferID, ReceiverMessage)
  /// A chunk that goes without a data stream.
  case chunk(ChunkHeader, payload: [UInt8])
  /// The serials of chunks that need not be sent again. They may not be on the disk yet.
  case received([UInt64])
  /// The listener has data to send, and only the dialler can open streams.
  case needStreams(Int)
  case streamLost(StreamID)
  case message([UInt8])
  /// The total cost of the messages that the application has taken.
  case messagesRead(UInt64)
  case goodbye(Fault?)
  case toSharer(RequestID, ReaderMessage)
  case toReader(RequestID, SharerMessage)
  /// From the listener.
  case addresses(Announcement)
  case toForwarder(TransferID, ForwardingOrder)
  case fromForwarder(TransferID, ForwardingReport)
  case transient(Transient)
  /// From a dialler that lets the listener send to it: the room that it has whenever it waits at a relay.
  case room(String)

  package init(body: UnsafeRawBufferPointer) throws(Fault) { self = try Framing.decode(body) }
  package var encoded: [UInt8] { Framing.encode(self) }
}

package struct Heartbeat: Equatable, Sendable {
  package var framesReceived: UInt64
  /// How long the oldest unfinished disk call has taken, which tells a slow disk from a dead link.
  package var diskStall: Duration
  /// Where this end's receiving threads have spent their time.
  package var load: Load
  /// Whose disk call that is.
  package var stalledTransfer: StalledTransfer?

  package struct StalledTransfer: Equatable, Sendable {
    package let id: TransferID
    /// Whether the end that reports the stall sends that transfer.
    package let isOutgoing: Bool

    package init(id: TransferID, isOutgoing: Bool) { (self.id, self.isOutgoing) = (id, isOutgoing) }
  }

  package init(framesReceived: UInt64, diskStall: Duration, load: Load) {
    (self.framesReceived, self.diskStall, self.load) = (framesReceived, diskStall, load)
  }
}

extension Heartbeat: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(framesReceived: reader.take(), diskStall: reader.take(), load: Load())
    (load[.link], load[.disk], load[.processor]) = try (reader.take(), reader.take(), reader.take())
    guard reader.remaining > 0, try reader.take(UInt8.self) == 1 else { return }
    stalledTransfer = try StalledTransfer(id: reader.take(), isOutgoing: reader.take())
  }

  func write(to writer: inout FieldWriter) {
    writer.put(framesReceived, diskStall, load[.link], load[.disk], load[.processor])
    if let stalledTransfer { writer.put(tag: 1, stalledTransfer.id, stalledTransfer.isOutgoing) }
  }
}

extension ControlFrame: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .heartbeat(reader.take())
    case 2: self = try .toReceiver(reader.take(), reader.take())
    case 3: self = try .toSender(reader.take(), reader.take())
    case 4:
      let header = try reader.take(ChunkHeader.self)
      try demand(header.plainSize <= Limits.inlineChunk, else: "a chunk on the control connection is too large")
      self = .chunk(header, payload: Array(try reader.takeRaw(header.wireSize)))
    case 5: self = try .received(reader.take())
    case 6: self = try .needStreams(reader.take(in: 0...Limits.streams))
    case 7: self = try .streamLost(reader.take())
    case 8: self = .message(Array(try reader.takeBytes(atMost: Limits.message)))
    case 9: self = try .messagesRead(reader.take())
    case 10: self = try .goodbye(reader.take())
    case 11: self = try .toSharer(reader.take(), reader.take())
    case 12: self = try .toReader(reader.take(), reader.take())
    case 15: self = try .addresses(reader.take())
    case 18: self = try .toForwarder(reader.take(), reader.take())
    case 19: self = try .fromForwarder(reader.take(), reader.take())
    case 21: self = try .transient(reader.take())
    case 22: self = try .room(reader.take())
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .heartbeat(let heartbeat): writer.put(tag: 1, heartbeat)
    case .toReceiver(let transfer, let message): writer.put(tag: 2, transfer, message)
    case .toSender(let transfer, let message): writer.put(tag: 3, transfer, message)
    case .chunk(let header, let payload):
      writer.put(tag: 4, header)
      writer.bytes += payload
    case .received(let serials): writer.put(tag: 5, serials)
    case .needStreams(let count): writer.put(tag: 6, count)
    case .streamLost(let stream): writer.put(tag: 7, stream)
    case .message(let bytes):
      writer.put(tag: 8)
      writer.putBytes(bytes)
    case .messagesRead(let cost): writer.put(tag: 9, cost)
    case .goodbye(let fault): writer.put(tag: 10, fault)
    case .toSharer(let request, let message): writer.put(tag: 11, request, message)
    case .toReader(let request, let message): writer.put(tag: 12, request, message)
    case .addresses(let announcement): writer.put(tag: 15, announcement)
    case .toForwarder(let transfer, let order): writer.put(tag: 18, transfer, order)
    case .fromForwarder(let transfer, let report): writer.put(tag: 19, transfer, report)
    case .transient(let frame): writer.put(tag: 21, frame)
    case .room(let room): writer.put(tag: 22, room)
    }
  }
}
