/// A chunk's payload that is the same for several receivers. Counted from 0 by their sender.
package typealias PieceID = UInt64

/// What a sender tells a receiver that forwards.
package enum ForwardingOrder: Equatable, Sendable {
  case introduce(Neighbour)
  /// Takes the place of a chunk, and of any earlier order for the piece. `Digest` is that of the payload.
  /// Nobody lacks a piece before `oldest`.
  case fetch(PieceID, from: Int, ChunkHeader, Digest, oldest: PieceID)
  case cancel([PieceID])
  /// No neighbour needs this receiver's pieces any more.
  case release
}

/// What a receiver that forwards tells its sender.
package enum ForwardingReport: Equatable, Sendable {
  package enum Trouble: UInt8, Sendable, Field { case unavailable, altered }

  /// Comes before the acceptance.
  case available(ShelfAccess)
  case holds(PieceID, isForwarded: Bool)
  /// All orders to fetch from that neighbour are dropped.
  case failed(neighbour: Int, Trouble)
}

/// How the sender can let others at the pieces that a receiver holds of one transfer.
package struct ShelfAccess: Equatable, Sendable {
  package let shelf: [UInt8]
  /// Tickets are made with it.
  package let key: [UInt8]
  /// Nil if the receiver listens where the sender has reached it.
  package let port: UInt16?

  package init(shelf: [UInt8], key: [UInt8], port: UInt16?) { (self.shelf, self.key, self.port) = (shelf, key, port) }
}

/// Another receiver of the same files.
package struct Neighbour: Equatable, Sendable {
  package let number: Int
  /// In numbers.
  package let host: String
  package let port: UInt16
  package let ticket: Ticket

  package init(number: Int, host: String, port: UInt16, ticket: Ticket) {
    (self.number, self.host, self.port, self.ticket) = (number, host, port, ticket)
  }
}

/// Lets one receiver at one shelf.
package struct Ticket: Equatable, Sendable {
  package let shelf: [UInt8]
  package let holder: Int
  package let secret: [UInt8]

  package init(shelf: [UInt8], holder: Int, secret: [UInt8]) {
    (self.shelf, self.holder, self.secret) = (shelf, holder, secret)
  }
}

/// What a connection between two neighbours carries.
package enum NeighbourFrame: Equatable, Frame {
  /// Each is sent as soon as it is on the shelf.
  case ask([PieceID])
  /// The payload follows the frame.
  case piece(PieceID, size: Int)
  case idle

  package init(body: UnsafeRawBufferPointer) throws(Fault) { self = try Framing.decode(body) }
  package var encoded: [UInt8] { Framing.encode(self) }
}

extension Extent {
  /// Stands for the bytes of a piece that only others want. No file has this attempt, so a receiver discards them.
  package static func filler(_ count: Int) -> Extent {
    Extent(Attempt(entry: 0, number: Limits.attempts), 0..<UInt64(count))
  }

  package var isFiller: Bool { attempt.number == Limits.attempts }
}

extension FieldReader {
  fileprivate mutating func takeSecret() throws(Fault) -> [UInt8] { Array(try takeBytes(atMost: 32)) }
  fileprivate mutating func takePort() throws(Fault) -> UInt16 { UInt16(try take(in: 0...65_535)) }
}

extension ForwardingOrder: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1:
      self = try .introduce(
        Neighbour(
          number: reader.take(), host: reader.take(), port: reader.takePort(),
          ticket: Ticket(shelf: reader.takeSecret(), holder: reader.take(), secret: reader.takeSecret())))
    case 2: self = try .fetch(reader.take(), from: reader.take(), reader.take(), reader.take(), oldest: reader.take())
    case 3: self = try .cancel(reader.take())
    case 4: self = .release
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .introduce(let neighbour):
      writer.put(tag: 1, neighbour.number, neighbour.host, Int(neighbour.port))
      writer.put(neighbour.ticket.shelf, neighbour.ticket.holder, neighbour.ticket.secret)
    case .fetch(let piece, let neighbour, let header, let digest, let oldest):
      writer.put(tag: 2, piece, neighbour, header, digest, oldest)
    case .cancel(let pieces): writer.put(tag: 3, pieces)
    case .release: writer.put(tag: 4)
    }
  }
}

extension ForwardingReport: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1:
      let (shelf, key, port) = try (reader.takeSecret(), reader.takeSecret(), reader.takePort())
      self = .available(ShelfAccess(shelf: shelf, key: key, port: port == 0 ? nil : port))
    case 2: self = try .holds(reader.take(), isForwarded: reader.take())
    case 3: self = try .failed(neighbour: reader.take(), reader.take())
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .available(let access): writer.put(tag: 1, access.shelf, access.key, Int(access.port ?? 0))
    case .holds(let piece, let isForwarded): writer.put(tag: 2, piece, isForwarded)
    case .failed(let neighbour, let trouble): writer.put(tag: 3, neighbour, trouble)
    }
  }
}

extension NeighbourFrame: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .ask(reader.take())
    case 2: self = try .piece(reader.take(), size: reader.take(in: 0...Limits.chunkSizes.upperBound))
    case 3: self = .idle
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .ask(let pieces): writer.put(tag: 1, pieces)
    case .piece(let piece, let size): writer.put(tag: 2, piece, size)
    case .idle: writer.put(tag: 3)
    }
  }
}

extension Limits {
  /// The cost of the pieces from the oldest that any receiver lacks to the newest. A forwarder keeps as much.
  package static let pieceWindow = 24 << 20
  package static let piecesInWindow = pieceWindow / cost(ofPiece: 0)
  /// The neighbours that a receiver is connected to for one transfer, in each direction, and those that it knows.
  package static let neighbours = (connected: 32, known: 4096)

  /// Roughly the memory that a piece and its description take.
  package static func cost(ofPiece size: Int, extents: Int = 0) -> Int { max(size, 16 << 10) + 64 * extents }
}
