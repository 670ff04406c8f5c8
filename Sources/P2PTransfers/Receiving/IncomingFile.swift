import P2PStorage
import P2PSystem
import P2PWire

/// An entry's place in the transfer and under the receiver's folder.
struct EntryLocation: Sendable {
  let id: EntryID
  let weight: UInt64
  let folder: OpenFolder
  let name: Name

  var path: BytePath { folder.target.path(of: name) }
}

/// A folder whose entries are not all settled.
final class OpenFolder: @unchecked Sendable {
  let target: TargetFolder
  /// Nil for the receiver's folder itself.
  let location: EntryLocation?
  let attributes: Attributes?
  /// Why neither it nor anything in it can arrive.
  let refusal: Outcome?
  /// Only the `ReceivePlanner` counts these.
  var announcedEntries = 0
  /// Only the `Publisher` touches these.
  var settledEntries = 0
  var finalEntries: Int?
  var wasWritten = false

  init(_ target: TargetFolder, location: EntryLocation? = nil, attributes: Attributes? = nil, refusal: Outcome? = nil) {
    (self.target, self.location, self.attributes, self.refusal) = (target, location, attributes, refusal)
  }
}

/// One attempt at a file, for the `ReceivePlanner` to decide on.
struct FileRequest: Sendable {
  let location: EntryLocation
  let attempt: Attempt
  let info: FileInfo
  /// What of its size has yet to be counted against the receiver's limit.
  var unchargedBytes: UInt64
  /// The file that has its name, if the contents of the two have been compared.
  var compared: (existing: FileStatus, isSame: Bool)?
  /// The last attempt's, which is still locked.
  var predecessor: PartialFile?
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

typealias Checkpoint = (incoming: IncomingFile, records: [Manifest.Record])

/// What is left to do for an entry: the `Publisher`'s part.
enum PublishAction {
  case file(IncomingFile, isFinished: Bool, isSame: Bool, resumedBytes: UInt64)
  case link(EntryLocation, StagedFile, over: FileStatus?)
  /// The right contents are there already.
  case present(EntryLocation, FileStatus, Attributes)
  case decided(EntryLocation, Outcome, size: UInt64, partial: PartialFile? = nil)
  case endOfFolder(OpenFolder, entries: Int)

  var weight: UInt64 {
    switch self {
    case .file(let incoming, _, _, _): incoming.location.weight
    case .link(let location, _, _), .present(let location, _, _), .decided(let location, _, _, _): location.weight
    case .endOfFolder(let folder, _): folder.location?.weight ?? 0
    }
  }
}
