import P2PSystem

/// How an entry ended.
package enum Outcome: Equatable, Sendable {
  case transferred
  /// Transferred, and what had the name before is kept.
  indirect case replaced(backup: BackupPlace)
  case unchanged
  /// Its contents were there already, under another mode, time or other attributes.
  case corrected(String)
  /// Another file has the name, so this one has been stored, or was found, under another.
  case renamed(to: Name, isNew: Bool)
  /// A special or vanished file. No failure.
  case skipped(String)
  /// Another file has the name, and the receiver keeps it.
  case conflict
  case failed(String)
  /// A folder with nothing to report, or an entry whose `LateResult` follows.
  case passed
  /// Only as a `LateResult`.
  case deleted
  /// The sender has removed its source. It tells nobody else.
  case removed
  /// Only in a verification, with the reason.
  case differs(Difference, String)

  /// For a special file of an archive. The summary says so once for all of them.
  package static let notKept = Outcome.skipped("the receiver cannot make such a special file")

  package static let newerAtReceiver = Outcome.skipped("it is newer at the receiver")

  /// The receiver holds the entry.
  package var hasArrived: Bool {
    switch self {
    case .transferred, .replaced, .unchanged, .corrected, .renamed: true
    default: false
    }
  }

  /// As an end with these features can read it.
  package func told(to features: Features) -> Outcome {
    switch self {
    case _ where features.contains(.safeguards): self
    case .replaced(let backup): .replaced(backup: BackupPlace(backup.name))
    case .corrected, .renamed(_, isNew: false): .unchanged
    case .renamed: .transferred
    default: self
    }
  }
}

/// Where a replaced file is kept.
package struct BackupPlace: Equatable, Sendable {
  /// The folder for the time of the transfer.
  package let name: Name
  /// What holds that folder. A relative path starts `depth` names down the entry's own, and the rest of the entry's path
  /// follows `name`. Nil from a receiver without `Features.safeguards`, whose `name` may be the backup's own.
  package let store: BytePath?
  package let depth: Int

  package init(_ name: Name, in store: BytePath? = nil, depth: Int = 0) {
    (self.name, self.store, self.depth) = (name, store, depth)
  }

  /// Relative to the receiver's folder, unless the backups lie outside it.
  package func path(of entry: BytePath) -> BytePath? {
    let names = entry.components
    return store.map {
      (names.prefix(depth) + [$0, name.path] + names.dropFirst(depth)).reduce("") { $0.appending($1) }
    }
  }
}

extension Outcome: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = .transferred
    case 2: self = try .replaced(backup: BackupPlace(reader.take()))
    case 3: self = .unchanged
    case 4: self = try .skipped(reader.take())
    case 5: self = .conflict
    case 6: self = try .failed(reader.take())
    case 7: self = .passed
    case 8: self = .deleted
    case 9:
      let (name, store) = try (reader.take(Name.self), BytePath(reader.takeBytes(atMost: Limits.text)))
      self = try .replaced(backup: BackupPlace(name, in: store, depth: reader.take(in: 0...Limits.depth)))
    case 10: self = try .renamed(to: reader.take(), isNew: reader.take())
    case 11: self = try .corrected(reader.take())
    case 12: self = try .differs(reader.take(), reader.take())
    default: throw reader.unknown(Self.self)
    }
  }

  /// A sender can say that a file is skipped or has failed, but not that it has arrived.
  init(omissionFrom reader: inout FieldReader) throws(Fault) {
    try self.init(from: &reader)
    switch self {
    case .skipped, .failed: break
    default: throw .violation("the sender claims an outcome that only the receiver can know")
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .transferred: writer.put(tag: 1)
    case .replaced(let backup):
      guard let store = backup.store, store.length <= Limits.text else { return writer.put(tag: 2, backup.name) }
      writer.put(tag: 9, backup.name, store, backup.depth)
    case .unchanged: writer.put(tag: 3)
    case .skipped(let reason): writer.put(tag: 4, reason)
    case .conflict: writer.put(tag: 5)
    case .failed(let reason): writer.put(tag: 6, reason)
    case .passed, .removed: writer.put(tag: 7)
    case .deleted: writer.put(tag: 8)
    case .renamed(let name, let isNew): writer.put(tag: 10, name, isNew)
    case .corrected(let what): writer.put(tag: 11, what)
    case .differs(let difference, let reason): writer.put(tag: 12, difference, reason)
    }
  }
}
