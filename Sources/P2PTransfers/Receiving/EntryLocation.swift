import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// An entry's place in the transfer and under the receiver's folder. A class, since every queue passes it on.
final class EntryLocation: SettledEntry.Subject {
  private let destination: Destination
  let id: EntryID
  let weight: UInt64
  let folder: OpenFolder
  let name: Name
  let extras: EntryExtras?
  let history: SourceHistory.Record?
  let ordered: OrderedFile?

  init(
    id: EntryID, weight: UInt64, folder: OpenFolder, name: Name, extras: EntryExtras?, history: SourceHistory.Record?,
    ordered: OrderedFile?, in destination: Destination
  ) {
    (self.history, self.ordered, self.destination) = (history, ordered, destination)
    (self.id, self.weight, self.folder, self.name, self.extras) = (id, weight, folder, name, extras)
  }

  var path: BytePath { folder.target.path(of: name) }
  var archiveMetadata: ArchiveMetadata? { extras?.archiveMetadata }
  var sourcePath: BytePath? { nil }

  func read(after outcome: Outcome, _ body: (any ReadableFile) throws -> Void) throws {
    let name = if case .renamed(let other, _) = outcome { other } else { name }
    if case .differs(let difference, _) = outcome, difference != .attributes { throw SystemError.notFound }
    guard let status = try destination.lookUp(name, in: folder.target) else { throw SystemError.notFound }
    if status.kind == .file { try body(destination.open(existing: name, in: folder.target)) }
  }

  /// What has the name now. Throws if the entry must leave that alone.
  func inspect(in context: ReceiveContext, modified: Timestamp?, forFolder: Bool = false) throws -> FileStatus? {
    try folder.throwIfRefused()
    guard let existing = try context.destination.inspect(name, in: folder.target, forFolder: forFolder) else {
      return nil
    }
    try checkIsNotSource(existing)
    if context.terms.sync.keepsNewer, existing.kind == .file, let modified, existing.modified > modified {
      throw EntryFailure(outcome: .newerAtReceiver)
    }
    return existing
  }

  func checkIsNotSource(_ file: FileStatus?) throws {
    if let origin = extras?.origin, origin == file?.versionKey { throw EntryFailure(CopyProof.isSource) }
  }

  /// False if the copy may have a name that the source lacks, as a backup or a snapshot gives it.
  func hasAllNames(of copy: FileStatus) -> Bool { copy.links == 1 || extras?.hardLinkGroup != nil }

  func checkReplaceable(_ existing: FileStatus?, in destination: Destination) throws {
    let objection = Decision.objection(toReplacing: existing, isMirrored: folder.listing != nil, destination.rules)
    if let objection { throw EntryFailure(outcome: objection) }
  }

  func stage(over existing: FileStatus?, in destination: Destination, noteProgress: () throws -> Void) throws -> Stage {
    guard existing?.kind != .folder else { return try destination.lateStage(for: folder.target) }
    return try destination.stage(for: folder.target, noteProgress: noteProgress)
  }

  /// Whether what has the right contents has all else right too.
  func isExact(_ existing: FileStatus, _ attributes: Attributes, in destination: Destination) throws -> Bool {
    try isExact(existing, attributes) { try destination.open(folder.target).metadata(of: name.path) }
  }

  func isExact(_ file: FileStatus, _ attributes: Attributes, metadata: () throws -> any Metadata) rethrows -> Bool {
    guard file.modified == attributes.modified else { return false }
    guard let archiveMetadata else { return (file.mode ^ attributes.mode) & 0o1777 == 0 }
    return archiveMetadata.isOn(try metadata(), file, mode: attributes.mode)
  }
}

/// A folder whose entries are not all settled.
final class OpenFolder: @unchecked Sendable {
  let target: TargetFolder
  /// Nil for the receiver's folder itself.
  let location: EntryLocation?
  let attributes: Attributes?
  /// Why neither it nor anything in it can arrive.
  let refusal: Outcome?
  /// The refusal is told once, and not for each entry.
  var isHeldBack = false
  /// Set before the first entry in it, if it is mirrored and was there already.
  var listing: SourceListing?
  /// In a snapshot, set before the first entry in it: the same folder in each of the earlier trees.
  var earlier: [TargetFolder] = []
  /// Only the `ReceivePlanner` touches these.
  var announcedEntries = 0
  var expectation: Expectation?
  var patternBytes = 0
  /// It is being sent, and is not only the way to what is.
  var isInsideTop = false
  /// The name that its source has, if that is another.
  var original: Name?
  var separation: CopyProof.Verdict?

  /// The `ReceivePlanner` sets these before the folder's end, and the `Publisher` reads them after it.
  var sourceHoldsFile = false
  var wasTouched = false
  /// Only the `Publisher` touches these.
  var settledEntries = 0
  var finalEntries: Int?
  var wasWritten = false
  var holdsDifference = false
  var extraEntries = EmptySources.Tally()

  init(_ target: TargetFolder, location: EntryLocation? = nil, attributes: Attributes? = nil, refusal: Outcome? = nil) {
    (self.target, self.location, self.attributes, self.refusal) = (target, location, attributes, refusal)
  }

  /// For an entry in it.
  func throwIfRefused() throws { if let refusal { throw EntryFailure(outcome: isHeldBack ? .passed : refusal) } }
}
