import P2PSystem

/// What a relay and its users say to each other, inside TLS of their own. After `joined` that TLS ends, and the relay
/// passes on bytes.
package enum RelayFrame: Equatable, Frame {
  /// A user's receiver and sharer have one room, and a door each.
  package enum Door: UInt8, CaseIterable, Field, Sendable {
    case receiver = 1
    case sharer
  }

  /// A number and no text, so that a relay has no say in what a user is told.
  package enum Refusal: UInt8, Field, Sendable {
    case wrongToken = 1
    case nobodyWaits, unanswered, full
    /// The same listener has come again.
    case replaced
  }

  /// From a listener. Its room follows from `salt` and the key of its certificate.
  case wait(proof: [UInt8], salt: [UInt8], doors: [Door])
  case waiting(proof: [UInt8])
  /// From a waiting listener, and back.
  case ping
  /// From a client.
  case visit(room: String, Door)
  /// To the listener, which answers on a new connection.
  case call(ticket: [UInt8], visitor: SocketAddress)
  case answer(ticket: [UInt8])
  /// To both. `seen` is the address of the one that is told.
  case joined(salt: [UInt8], seen: SocketAddress)
  case refused(Refusal)

  package static let largest = 256
  package static let saltSize = 16
  package static let defaultPort: UInt16 = 7880
  package static let pingInterval = Duration.seconds(10)

  package init(body: UnsafeRawBufferPointer) throws(Fault) { self = try Framing.decode(body) }
  package var encoded: [UInt8] { Framing.encode(self) }
}

extension RelayFrame: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    func salt() throws(Fault) -> [UInt8] { Array(try reader.takeRaw(Self.saltSize)) }
    switch try reader.take(UInt8.self) {
    case 1: self = try .wait(proof: reader.take(), salt: salt(), doors: reader.take())
    case 2: self = try .waiting(proof: reader.take())
    case 3: self = .ping
    case 4: self = try .visit(room: reader.take(), reader.take())
    case 5: self = try .call(ticket: reader.take(), visitor: reader.take())
    case 6: self = try .answer(ticket: reader.take())
    case 7: self = try .joined(salt: salt(), seen: reader.take())
    case 8: self = try .refused(reader.take())
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .wait(let proof, let salt, let doors):
      writer.put(tag: 1, proof)
      writer.bytes += salt
      writer.put(doors)
    case .waiting(let proof): writer.put(tag: 2, proof)
    case .ping: writer.put(tag: 3)
    case .visit(let room, let door): writer.put(tag: 4, room, door)
    case .call(let ticket, let visitor): writer.put(tag: 5, ticket, visitor)
    case .answer(let ticket): writer.put(tag: 6, ticket)
    case .joined(let salt, let seen):
      writer.bytes += [7] + salt
      writer.put(seen)
    case .refused(let refusal): writer.put(tag: 8, refusal)
    }
  }
}
