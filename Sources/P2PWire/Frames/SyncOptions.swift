import P2PSystem

/// What a transfer asks of its receiver besides taking files.
package struct SyncOptions: Equatable, Sendable, Field {
  /// Entries have `Extras` with their `Ownership`, and may be special files.
  package var archives = false
  package var deletes = false
  /// With more than this to delete, nothing is.
  package var mostDeletions: Int?
  package var keepsNewer = false
  /// The sender removes what is acknowledged, so the receiver must flush.
  package var removesSources = false
  /// It travels apart from the rest, and only if it is no copy.
  package var aim = Aim.copy

  package init() {}

  package var isPlain: Bool { self == SyncOptions() }
  package var hasExtras: Bool { archives || removesSources || aim == .verification }

  init(from reader: inout FieldReader) throws(Fault) {
    (archives, deletes, mostDeletions) = try (reader.take(), reader.take(), reader.take())
    (keepsNewer, removesSources) = try (reader.take(), reader.take())
  }

  func write(to writer: inout FieldWriter) { writer.put(archives, deletes, mostDeletions, keepsNewer, removesSources) }
}

/// What a sender says, among its entries, of the folder that was opened last.
package enum FolderNote: Equatable, Sendable, Field {
  /// All that the source has in it and under it follows. The patterns see it as a path of its last `depth` names.
  case top(depth: Int)
  /// More of the patterns for all tops, or of the folder's own `.gitignore`. Each ends in a NUL.
  case patterns([UInt8], isIgnoreFile: Bool)
  /// Some of its names may be missing from the entries.
  case unlisted
  /// The source has this name too.
  case leftOut(Name)
  /// The folder's patterns since the last such note are from further out, and see it as `path`. They are what a sharer
  /// hides if `areHidden`, and otherwise git's. This and what follows need `Features.safeguards`.
  case seenAs(path: BytePath, areHidden: Bool)
  /// The next entry is a folder that the source has under this name, which is the one that patterns see.
  case original(Name)
  /// As `leftOut`, but it is no sign that the source holds a file.
  case leftOutFolder(Name)
  /// What follows is a source that the user has named. `place` stands for its path at the receiver, and `identity`
  /// differs when another folder or file is sent there. `selection` differs when other rules choose what is sent of it.
  case source(place: Checksum, identity: Checksum, selection: Checksum)
  /// It gets the contents of a source that has these. Needs `Features.backups`.
  case contents(of: Attributes)
  /// Only what has changed in it follows, so the receiver should have it already. This and the next need `Features.rounds`.
  case changesOnly
  /// What comes under one path has had the other. Both start at the receiver's folder.
  case renamed(old: BytePath, new: BytePath)

  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .top(depth: reader.take(in: 0...Limits.depth))
    case 2: self = try .patterns(Array(reader.takeBytes(atMost: Limits.entryExtension)), isIgnoreFile: reader.take())
    case 3: self = .unlisted
    case 4: self = try .leftOut(reader.take())
    case 5:
      self = try .seenAs(path: BytePath(reader.takeBytes(atMost: Limits.entryExtension)), areHidden: reader.take())
    case 6: self = try .original(reader.take())
    case 7: self = try .leftOutFolder(reader.take())
    case 8: self = try .source(place: reader.take(), identity: reader.take(), selection: reader.take())
    case 9: self = try .contents(of: reader.take())
    case 10: self = .changesOnly
    case 11:
      self = try .renamed(
        old: BytePath(reader.takeBytes(atMost: Limits.renamedPath)),
        new: BytePath(reader.takeBytes(atMost: Limits.renamedPath)))
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .top(let depth): writer.put(tag: 1, depth)
    case .patterns(let text, let isIgnoreFile): writer.put(tag: 2, text, isIgnoreFile)
    case .unlisted: writer.put(tag: 3)
    case .leftOut(let name): writer.put(tag: 4, name)
    case .seenAs(let path, let areHidden): writer.put(tag: 5, path, areHidden)
    case .original(let name): writer.put(tag: 6, name)
    case .leftOutFolder(let name): writer.put(tag: 7, name)
    case .source(let place, let identity, let selection): writer.put(tag: 8, place, identity, selection)
    case .contents(let attributes): writer.put(tag: 9, attributes)
    case .changesOnly: writer.put(tag: 10)
    case .renamed(let old, let new): writer.put(tag: 11, old, new)
    }
  }
}

/// What has become of a path after all entries were settled: it is deleted, or has taken the place of a folder.
package struct LateResult: Equatable, Sendable, Field {
  package let path: BytePath
  package let outcome: Outcome
  package let size: UInt64

  package init(_ path: BytePath, _ outcome: Outcome, size: UInt64 = 0) {
    (self.path, self.outcome, self.size) = (path, outcome, size)
  }

  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(reader.take(), reader.take(), size: reader.take())
  }
  func write(to writer: inout FieldWriter) { writer.put(path, outcome, size) }
}

/// The kinds of things that a transfer has lost on some entry.
package struct NotKept: OptionSet, Sendable, Field {
  package static let owners = NotKept(rawValue: 1 << 0)
  package static let groups = NotKept(rawValue: 1 << 1)
  package static let specialBits = NotKept(rawValue: 1 << 2)
  package static let devices = NotKept(rawValue: 1 << 3)
  package static let accessLists = NotKept(rawValue: 1 << 4)
  package static let attributes = NotKept(rawValue: 1 << 5)
  package static let hardLinks = NotKept(rawValue: 1 << 6)
  package static let specialFiles = NotKept(rawValue: 1 << 7)
  package static let folderModes = NotKept(rawValue: 1 << 8)
  package static let widerModes = NotKept(rawValue: 1 << 9)

  package let rawValue: UInt64

  package init(rawValue: UInt64) { self.rawValue = rawValue }
  init(from reader: inout FieldReader) throws(Fault) { rawValue = try reader.takeNumber() }
  func write(to writer: inout FieldWriter) { writer.putNumber(rawValue) }
}
