import P2PSystem

/// What the sender of a transfer tells its receiver.
package enum SenderMessage: Equatable, Sendable {
  case offer(Proposal)
  case entries([Entry])
  case endOfEntries
  /// For the progress bar only.
  case total(bytes: UInt64, files: UInt64)
  /// The file was the same after its last read. If it had only grown, the receiver's copy must have this digest.
  case commit(Attempt, Digest?)
  /// The file has changed, and this is the next attempt.
  case revise(Attempt, FileInfo)
  case withdraw(EntryID, Outcome)
  case digest(Attempt, Digest)
  case blocks(Attempt, [Block], isLast: Bool)
  case endOfStream(size: UInt64)
  case bottleneck(BottleneckKind)
  case abort(Fault)
  /// The answer to `lookFor`.
  case lookedFor(isAbsent: Bool)
}

/// What a transfer will bring, as far as the sender knows before it starts.
package struct Proposal: Equatable, Sendable {
  package enum Kind: UInt8, Sendable, Field {
    case files
    /// Files, but only one, which the receiver may therefore ask for in order.
    case file
    case stream
  }

  package static let namesShown = 8

  package var kind: Kind
  /// The first few top-level names; for a stream, its one name.
  package var names: [Name]
  package var count: Int
  package var size: UInt64?
  package var isDryRun = false
  package var comparesContents = false
  /// Where a stream goes, under the receiver's folder. Files name their folders in their entries.
  package var folder: [Name] = []
  package var modified: Timestamp?
  /// Present if the stream can start again at any offset, for as long as this stays the same.
  package var version: Checksum?
  /// The application's own.
  package var context: [UInt8] = []
  /// The request that it answers, if it is a fetch.
  package var request: RequestID?
  package var sync = SyncOptions()
  package var safeguards = Safeguards()
  /// The sender's clock at the time of the offer. `safeguards` travel only with it.
  package var time: Timestamp?
  /// For the first few sources: the same whenever that machine sends that path. Needs `Features.backups`.
  package var sourceKeys: [Checksum] = []
  /// Set for a round of a run that follows changes, and the same for all its rounds. Needs `Features.rounds`.
  package var run: Checksum?

  package var streamPath: BytePath { BytePath(folder + names) }

  package init(kind: Kind, names: [Name], count: Int = 1, size: UInt64? = nil) {
    self.kind = kind
    self.names = Array(names.prefix(Self.namesShown))
    (self.count, self.size) = (count, size)
  }
}

/// A run of a file that was cut by its contents, so that an insertion moves only the cuts around it.
package struct Block: Equatable, Sendable, Field {
  package var range: Range<UInt64>
  package var digest: Digest

  package init(range: Range<UInt64>, digest: Digest) { (self.range, self.digest) = (range, digest) }

  init(from reader: inout FieldReader) throws(Fault) { try self.init(range: reader.take(), digest: reader.take()) }
  func write(to writer: inout FieldWriter) { writer.put(range, digest) }
}

extension Proposal: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(kind: reader.take(), names: reader.take(), count: reader.take(), size: reader.take())
    (isDryRun, comparesContents) = try (reader.take(), reader.take())
    (folder, modified, version) = try (reader.take(), reader.take(), reader.take())
    try demand(kind == .files || names.count == 1, else: "an offer has no name")
    try demand(folder.count <= Limits.depth, else: "a path is more than \(Limits.depth) folders deep")
  }

  func write(to writer: inout FieldWriter) {
    writer.put(kind, names, count, size, isDryRun, comparesContents, folder, modified, version)
  }
}

extension SenderMessage: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = try .offer(reader.take())
    case 2: self = try .entries(reader.take())
    case 3: self = .endOfEntries
    case 4: self = try .total(bytes: reader.take(), files: reader.take())
    case 5: self = try .commit(reader.take(), reader.take())
    case 6: self = try .revise(reader.take(), reader.take())
    case 7: self = try .withdraw(reader.take(), Outcome(omissionFrom: &reader))
    case 8: self = try .digest(reader.take(), reader.take())
    case 9: self = try .blocks(reader.take(), reader.take(), isLast: reader.take())
    case 10: self = try .endOfStream(size: reader.take())
    case 11: self = try .bottleneck(reader.take())
    case 12: self = try .abort(reader.take())
    case let tag where [13, 25, 27, 28].contains(tag):
      var proposal = try reader.take(Proposal.self)
      (proposal.request, proposal.sync) = try (reader.take(), reader.take())
      proposal.context = Array(try reader.takeBytes(atMost: Limits.context))
      if tag >= 25 { (proposal.time, proposal.safeguards) = try (reader.take(Timestamp.self), reader.take()) }
      if tag == 27 { (proposal.sync.aim, proposal.sourceKeys) = try (reader.take(), reader.take()) }
      if tag == 28 { proposal.run = try reader.take(Checksum.self) }
      try demand(proposal.sourceKeys.count <= Proposal.namesShown, else: "an offer has too many keys")
      self = .offer(proposal)
    case 23:
      let context = Array(try reader.takeBytes(atMost: Limits.context))
      var proposal = try reader.take(Proposal.self)
      proposal.context = context
      self = .offer(proposal)
    case 24: self = try .lookedFor(isAbsent: reader.take())
    case 26:
      var (attempt, info) = try (reader.take(Attempt.self), reader.take(FileInfo.self))
      (info.changed, info.isAnotherFile) = try (reader.take(), reader.take())
      self = .revise(attempt, info)
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .offer(let proposal) where proposal.request != nil || !proposal.sync.isPlain || proposal.time != nil:
      let isCopy = proposal.sync.aim == .copy && proposal.sourceKeys.isEmpty
      let tag: UInt8 = proposal.time == nil ? 13 : proposal.run != nil ? 28 : isCopy ? 25 : 27
      writer.put(tag: tag, proposal, proposal.request, proposal.sync, proposal.context)
      if let time = proposal.time { writer.put(time, proposal.safeguards) }
      if tag == 27 { writer.put(proposal.sync.aim, proposal.sourceKeys) }
      if tag == 28, let run = proposal.run { writer.put(run) }
    case .offer(let proposal) where !proposal.context.isEmpty: writer.put(tag: 23, proposal.context, proposal)
    case .offer(let proposal): writer.put(tag: 1, proposal)
    case .entries(let entries): writer.put(tag: 2, entries)
    case .endOfEntries: writer.put(tag: 3)
    case .total(let bytes, let files): writer.put(tag: 4, bytes, files)
    case .commit(let attempt, let digest): writer.put(tag: 5, attempt, digest)
    case .revise(let attempt, let info) where info.changed == nil: writer.put(tag: 6, attempt, info)
    case .revise(let attempt, let info): writer.put(tag: 26, attempt, info, info.changed, info.isAnotherFile)
    case .withdraw(let entry, let outcome): writer.put(tag: 7, entry, outcome)
    case .digest(let attempt, let digest): writer.put(tag: 8, attempt, digest)
    case .blocks(let attempt, let blocks, let isLast): writer.put(tag: 9, attempt, blocks, isLast)
    case .endOfStream(let size): writer.put(tag: 10, size)
    case .bottleneck(let bottleneck): writer.put(tag: 11, bottleneck)
    case .abort(let fault): writer.put(tag: 12, fault)
    case .lookedFor(let isAbsent): writer.put(tag: 24, isAbsent)
    }
  }
}
