/// Additions to the protocol, a bit each. An end uses only those that both have named.
package struct Features: OptionSet, Sendable, Field {
  /// The seven of release 1.1. An end without them is refused.
  package static let required = Features(rawValue: 0x7F)
  package static let safeguards = Features(rawValue: 1 << 7)
  /// Snapshots, verifications, and fetches that remove their sources.
  package static let backups = Features(rawValue: 1 << 8)
  /// Transfers that are rounds of a run which follows changes.
  package static let rounds = Features(rawValue: 1 << 9)
  /// After a code, each end says whether to pair both ways.
  package static let bothWays = Features(rawValue: 1 << 10)
  /// Meetings at a relay, and the dialler's own room.
  package static let relays = Features(rawValue: 1 << 11)
  package static let supported: Features = [.required, .safeguards, .backups, .rounds, .bothWays, .relays]

  package let rawValue: UInt64

  package init(rawValue: UInt64) { self.rawValue = rawValue }
  init(from reader: inout FieldReader) throws(Fault) { rawValue = try reader.takeNumber() }
  func write(to writer: inout FieldWriter) { writer.putNumber(rawValue) }
}

package typealias StreamID = UInt64

/// The frames that open every connection, until the dialler is admitted or refused.
package enum Handshake: Equatable, Frame {
  case hello(Features, Claim)
  /// The listener's half of CPace. If `admits`, a right tag is all that it asks for, and no `admitted` follows.
  case challenge(Features, share: [UInt8], tag: [UInt8], admits: Bool)
  /// `tag` is empty for a pinned key.
  case introduction(tag: [UInt8], name: String, context: [UInt8])
  /// The listener is waiting for a person.
  case waiting
  /// With the URL of the listener's room, if it waits at a relay.
  case admitted(Features, name: String, relay: String? = nil)
  case joined(proof: [UInt8], framesReceived: UInt64)
  case refused(Fault, isPairingOpen: Bool)
  /// The listener's half of an invitation: first the hash of its random number, then the number.
  case commitment([UInt8])
  case disclosure([UInt8])
  /// The person at this end has compared the digits, and says yes.
  case agreed
  /// Whether this end wants the code to pair both ways.
  case bothWays(Bool)
  /// The listener's answer to a `Purpose.meeting`, after `joined`.
  case ways(DirectWays)

  /// Why the dialler should be let in.
  package enum Claim: Equatable, Sendable {
    /// It does not know the listener's key, and asks only whether a code would be taken.
    case stranger
    case pinnedKey
    case sharedKey(share: [UInt8])
    case code(share: [UInt8])
    case member(session: [UInt8], proof: [UInt8], Purpose)
    /// Another receiver of a transfer, with a `Ticket` from its sender.
    case neighbour(shelf: [UInt8], holder: Int, proof: [UInt8])
    /// It is a stranger, and asks to compare digits.
    case invitation
  }

  /// What a further connection of a session is for.
  package enum Purpose: Equatable, Sendable {
    case control(framesReceived: UInt64)
    case stream(StreamID, diallerSends: Bool)
    /// Through a relay, to find a way past it.
    case meeting(DirectWays)
  }

  package init(body: UnsafeRawBufferPointer) throws(Fault) { self = try Framing.decode(body) }
  package var encoded: [UInt8] { Framing.encode(self) }
}

extension Handshake: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .hello(reader.take(), reader.take())
    case 2: self = try .challenge(reader.take(), share: reader.take(), tag: reader.take(), admits: reader.take())
    case 3: self = try .introduction(tag: reader.take(), name: reader.take(), context: reader.take())
    case 4: self = .waiting
    case 5:
      let (features, name) = try (reader.take(Features.self), reader.take(String.self))
      let hasRelay = reader.remaining > 0 ? try reader.take(UInt8.self) == 1 : false
      self = .admitted(features, name: name, relay: hasRelay ? try reader.take(String.self) : nil)
    case 6: self = try .joined(proof: reader.take(), framesReceived: reader.take())
    case 7: self = try .refused(reader.take(), isPairingOpen: reader.take())
    case 10: self = try .commitment(reader.take())
    case 11: self = try .disclosure(reader.take())
    case 12: self = .agreed
    case 13: self = try .bothWays(reader.take())
    case 14: self = try .ways(reader.take())
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .hello(let features, let claim): writer.put(tag: 1, features, claim)
    case .challenge(let features, let share, let tag, let admits): writer.put(tag: 2, features, share, tag, admits)
    case .introduction(let tag, let name, let context): writer.put(tag: 3, tag, name, context)
    case .waiting: writer.put(tag: 4)
    case .admitted(let features, let name, let relay):
      writer.put(tag: 5, features, name)
      if let relay { writer.put(tag: 1, relay) }
    case .joined(let proof, let count): writer.put(tag: 6, proof, count)
    case .refused(let fault, let isPairingOpen): writer.put(tag: 7, fault, isPairingOpen)
    case .commitment(let hash): writer.put(tag: 10, hash)
    case .disclosure(let number): writer.put(tag: 11, number)
    case .agreed: writer.put(tag: 12)
    case .bothWays(let agrees): writer.put(tag: 13, agrees)
    case .ways(let ways): writer.put(tag: 14, ways)
    }
  }
}

extension Handshake.Claim: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = .stranger
    case 2: self = .pinnedKey
    case 3: self = try .sharedKey(share: reader.take())
    case 4: self = try .code(share: reader.take())
    case 5: self = try .member(session: reader.take(), proof: reader.take(), reader.take())
    case 6: self = try .neighbour(shelf: reader.take(), holder: reader.take(), proof: reader.take())
    case 7: self = .invitation
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .stranger: writer.put(tag: 1)
    case .pinnedKey: writer.put(tag: 2)
    case .sharedKey(let share): writer.put(tag: 3, share)
    case .code(let share): writer.put(tag: 4, share)
    case .member(let session, let proof, let purpose): writer.put(tag: 5, session, proof, purpose)
    case .neighbour(let shelf, let holder, let proof): writer.put(tag: 6, shelf, holder, proof)
    case .invitation: writer.put(tag: 7)
    }
  }
}

extension Handshake.Purpose: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .control(framesReceived: reader.take())
    case 2: self = try .stream(reader.take(), diallerSends: reader.take())
    case 3: self = try .meeting(reader.take())
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .control(let count): writer.put(tag: 1, count)
    case .stream(let id, let diallerSends): writer.put(tag: 2, id, diallerSends)
    case .meeting(let ways): writer.put(tag: 3, ways)
    }
  }
}
