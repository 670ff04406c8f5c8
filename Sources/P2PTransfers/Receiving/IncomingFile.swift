import P2PStorage
import P2PSystem
import P2PWire

/// One attempt at a file, for the `ReceivePlanner` to decide on.
struct FileRequest: Sendable {
  /// How far the search for the same contents under another name has come.
  enum TwinSearch {
    case notBegun, failed
    case candidate(Twin)
    case proven(Twin)
  }

  let location: EntryLocation
  let attempt: Attempt
  var info: FileInfo
  /// What of its size has yet to be counted against the receiver's limit.
  var unchargedBytes: UInt64
  var record: SourceHistory.Record?
  /// The file that has its name, if the contents of the two have been compared.
  var compared: (existing: FileStatus, isSame: Bool)?
  /// The last attempt's, which is still locked.
  var predecessor: PartialFile?
  var twin = TwinSearch.notBegun
}

/// A file that is being compared or gathered.
final class IncomingFile: @unchecked Sendable {
  let request: FileRequest
  let existing: FileStatus?
  /// Nil while it is only compared.
  let file: StagedFile?
  let partial: PartialFile?

  /// Reached only through the subscript of `FileReceiver.State`, and so only under the receiver's lock.
  fileprivate var state: State

  struct State {
    var receiveState: FileReceiveState
    /// It has the contents of `existing`, which therefore needs no backup.
    var isSameAsExisting: Bool
    /// One write has made the whole file, with its mode and time.
    var isFinished = false
    /// Written, and not yet flushed and noted in the manifest.
    var records: [Manifest.Record] = []
    var resumedBytes: UInt64 = 0
    /// The `ContentChecker` wants to hear of each chunk.
    var isWatched = false
    /// What the sender has told of its contents.
    var digest: Digest?
    var blockPages = Queue<(blocks: [Block], isLast: Bool)>()
    /// How many more blocks the sender may send.
    var allowedBlocks = 0
  }

  init(_ request: FileRequest, existing: FileStatus?, file: StagedFile? = nil, partial: PartialFile? = nil) {
    (self.request, self.existing, self.file, self.partial) = (request, existing, file, partial)
    let receiveState = FileReceiveState(request.attempt, size: request.info.size)
    state = State(receiveState: receiveState, isSameAsExisting: request.compared?.isSame == true)
  }

  var location: EntryLocation { request.location }
  var attempt: Attempt { request.attempt }
  var info: FileInfo { request.info }

  /// All that no earlier run has left.
  var missingAtStart: RangeSet {
    var missing = RangeSet(0..<info.size)
    for range in partial?.kept.ranges ?? [] { missing.remove(range) }
    return missing
  }
}

extension FileReceiver.State {
  /// Changes in place: a setter would copy the file's arrays for each chunk.
  subscript(file: IncomingFile) -> IncomingFile.State {
    _read { yield file.state }
    _modify { yield &file.state }
  }
}

extension FileStatus {
  var contentSize: UInt64 { kind == .file ? size : 0 }
}

typealias Checkpoint = (incoming: IncomingFile, records: [Manifest.Record])

/// What is left to do for an entry: the `Publisher`'s part. The large cases are rare, and boxed to keep queues small.
enum PublishAction {
  case file(IncomingFile, isFinished: Bool, isSame: Bool, resumedBytes: UInt64)
  /// Made whole in the stage without the sender's help. In a dry run nothing is.
  indirect case staged(EntryLocation, StagedFile?, over: FileStatus?, isSame: Bool, size: UInt64)
  /// It is there already, and right in all respects.
  case present(EntryLocation, size: UInt64)
  /// As `present`, but only a comparison has shown that, which need not be repeated.
  indirect case confirmed(EntryLocation, FileStatus)
  /// The right contents are there already, under other attributes.
  indirect case outdated(EntryLocation, FileStatus, Attributes)
  indirect case furtherName(LinkGroup.Member, of: LinkGroup)
  /// By the sender.
  case omitted(EntryLocation, Outcome)
  case note(weight: UInt64)
  indirect case decided(EntryLocation, Outcome, size: UInt64, partial: PartialFile? = nil)
  case endOfFolder(OpenFolder, entries: Int)

  /// Without `attributes` nothing is to be corrected.
  static func keep(_ existing: FileStatus, at location: EntryLocation, giving attributes: Attributes?) -> Self {
    attributes.map { .outdated(location, existing, $0) } ?? .present(location, size: existing.contentSize)
  }

  var weight: UInt64 {
    switch self {
    case .file(let incoming, _, _, _): incoming.location.weight
    case .note(let weight): weight
    case .furtherName(let member, _): member.location.weight
    case .staged(let location, _, _, _, _), .omitted(let location, _): location.weight
    case .present(let location, _), .outdated(let location, _, _), .decided(let location, _, _, _): location.weight
    case .confirmed(let location, _): location.weight
    case .endOfFolder(let folder, _): folder.location?.weight ?? 0
    }
  }
}
