import P2PSystem

/// What the receiver of a transfer tells its sender.
package enum ReceiverMessage: Equatable, Sendable {
  /// The total weight of entries that the sender may have announced. The first of these accepts an offer of files.
  case credit(UInt64)
  /// Accepts a stream, or one file as a stream.
  case acceptInOrder(from: UInt64, window: Int)
  case want([Extent])
  case ask(Attempt, Question)
  /// These entries are on the disk under their names, or never will be.
  case settled([Settlement])
  /// So many bytes in all were there already, and need not be sent.
  case alreadyPresent(UInt64)
  /// The stream has been read up to here, which frees as much window and replay buffer.
  case consumed(UInt64)
  case finished(Receipt)
  case abort(Fault)
  case late([LateResult])
  /// Comes before `finished`. `reusedBytes` were found under other names.
  case remarks(reusedBytes: UInt64, notKept: NotKept)
  /// Is there such a name beside this entry's source? The receiver has put one beside the entry's copy, and keeps it
  /// there until it has the answer. Needs `Features.safeguards`.
  case lookFor(Name, beside: EntryID)
  /// Comes before `finished`: all of the transfer is in the snapshot of this name. Needs `Features.backups`.
  case snapshot(Name)
}

package struct Receipt: Equatable, Sendable, Field {
  package let isDurable: Bool
  package let resumedBytes: UInt64
  /// Only a last byte of 1 says that they were not.
  package let keptTimes: Bool

  package init(isDurable: Bool, resumedBytes: UInt64 = 0, keptTimes: Bool = true) {
    (self.isDurable, self.resumedBytes, self.keptTimes) = (isDurable, resumedBytes, keptTimes)
  }

  init(from reader: inout FieldReader) throws(Fault) {
    (isDurable, resumedBytes) = try (reader.take(), reader.take())
    keptTimes = reader.remaining > 0 ? try reader.take(UInt8.self) != 1 : true
  }

  func write(to writer: inout FieldWriter) {
    writer.put(isDurable, resumedBytes)
    if !keptTimes { writer.put(UInt8(1)) }
  }
}

package enum Question: Equatable, Sendable {
  /// All of the file has arrived. Is it still the same?
  case commit
  /// The copy lacks the digest that the commit gave.
  case retry
  case digest
  /// The blocks of this range, none but the last shorter than 2^`scale` bytes.
  case blocks(Range<UInt64>, scale: Int)
}

package struct Settlement: Equatable, Sendable, Field {
  package var entry: EntryID
  package var outcome: Outcome

  package init(_ entry: EntryID, _ outcome: Outcome) { (self.entry, self.outcome) = (entry, outcome) }

  init(from reader: inout FieldReader) throws(Fault) { try self.init(reader.take(), reader.take()) }
  func write(to writer: inout FieldWriter) { writer.put(entry, outcome) }
}

extension Question: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = .commit
    case 2: self = .retry
    case 3: self = .digest
    case 4:
      let (range, scale) = try (reader.take(Range<UInt64>.self), reader.take(in: 10...48))
      try demand(range.count >> scale <= Limits.blocksInFile / 2, else: "too many blocks were asked for")
      self = .blocks(range, scale: scale)
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .commit: writer.put(tag: 1)
    case .retry: writer.put(tag: 2)
    case .digest: writer.put(tag: 3)
    case .blocks(let range, let scale): writer.put(tag: 4, range, scale)
    }
  }
}

extension ReceiverMessage: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .credit(reader.take())
    case 2:
      self = try .acceptInOrder(from: reader.take(), window: reader.take(in: Limits.chunkSizes.lowerBound...1 << 30))
    case 3: self = try .want(reader.take())
    case 4: self = try .ask(reader.take(), reader.take())
    case 5: self = try .settled(reader.take())
    case 6: self = try .alreadyPresent(reader.take())
    case 7: self = try .consumed(reader.take())
    case 8: self = try .finished(reader.take())
    case 9: self = try .abort(reader.take())
    case 10: self = try .late(reader.take())
    case 11: self = try .remarks(reusedBytes: reader.take(), notKept: reader.take())
    case 12: self = try .lookFor(reader.take(), beside: reader.take())
    case 13: self = try .snapshot(reader.take())
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .credit(let weight): writer.put(tag: 1, weight)
    case .acceptInOrder(let offset, let window): writer.put(tag: 2, offset, window)
    case .want(let extents): writer.put(tag: 3, extents)
    case .ask(let attempt, let question): writer.put(tag: 4, attempt, question)
    case .settled(let settlements): writer.put(tag: 5, settlements)
    case .alreadyPresent(let bytes): writer.put(tag: 6, bytes)
    case .consumed(let offset): writer.put(tag: 7, offset)
    case .finished(let receipt): writer.put(tag: 8, receipt)
    case .abort(let fault): writer.put(tag: 9, fault)
    case .late(let results): writer.put(tag: 10, results)
    case .remarks(let reusedBytes, let notKept): writer.put(tag: 11, reusedBytes, notKept)
    case .lookFor(let name, let entry): writer.put(tag: 12, name, entry)
    case .snapshot(let name): writer.put(tag: 13, name)
    }
  }
}
