import P2PStorage
import P2PSystem
import P2PWire

/// An entry's place in the transfer and under the receiver's folder.
struct Slot: Sendable {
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
  let slot: Slot?
  let attributes: Attributes?
  /// Why neither it nor anything in it can arrive.
  let refusal: Outcome?
  /// Only the `Planner` counts these.
  var announcedEntries = 0
  /// Only the `Publisher` touches these.
  var settledEntries = 0
  var finalEntries: Int?
  var wasWritten = false

  init(_ target: TargetFolder, slot: Slot? = nil, attributes: Attributes? = nil, refusal: Outcome? = nil) {
    self.target = target
    self.slot = slot
    self.attributes = attributes
    self.refusal = refusal
  }
}

/// One attempt at a file, for the `Planner` to decide on.
struct FileRequest: Sendable {
  let slot: Slot
  let attempt: Attempt
  let info: FileInfo
  /// What of its size has yet to be counted against the receiver's limit.
  var unchargedBytes: UInt64
  /// The file that has its name, if the contents of the two have been compared.
  var compared: (existing: FileStatus, isSame: Bool)?
  /// The last attempt's, which is still locked.
  var predecessor: PartialFile?
}

/// A file that is being compared or gathered. The `FileReceiver`'s lock guards what can change.
final class Arrival: @unchecked Sendable {
  let request: FileRequest
  let existing: FileStatus?
  /// Nil while it is only compared.
  let file: StagedFile?
  let partial: PartialFile?

  var assembly: Assembly
  /// One write has made the whole file, with its mode and time.
  var isFinished = false
  /// Written, and not yet flushed and noted in the manifest.
  var records: [Manifest.Record] = []
  /// It has the contents of `existing`, which therefore needs no backup.
  var isSameAsExisting: Bool
  var resumedBytes: UInt64 = 0
  /// The `Examiner` wants to hear of each chunk.
  var isWatched = false
  /// What the sender has told of its contents.
  var digest: Digest?
  var description = Description()

  struct Description {
    var pages = Queue<(blocks: [Block], isLast: Bool)>()
    /// How many more blocks the sender may send.
    var allowance = 0
  }

  init(_ request: FileRequest, existing: FileStatus?, file: StagedFile? = nil, partial: PartialFile? = nil) {
    self.request = request
    self.existing = existing
    self.file = file
    self.partial = partial
    isSameAsExisting = request.compared?.isSame == true
    assembly = Assembly(request.attempt, size: request.info.size)
  }

  var slot: Slot { request.slot }
  var attempt: Attempt { request.attempt }
  var info: FileInfo { request.info }
}

/// What is left to do for an entry: the `Publisher`'s part.
enum Conclusion {
  case file(Arrival)
  case link(Slot, StagedFile, over: FileStatus?)
  /// The right contents are there already.
  case present(Slot, FileStatus, Attributes)
  case decided(Slot, Outcome, size: UInt64, partial: PartialFile? = nil)
  case endOfFolder(OpenFolder, entries: Int)

  var weight: UInt64 {
    switch self {
    case .file(let arrival): arrival.slot.weight
    case .link(let slot, _, _), .present(let slot, _, _), .decided(let slot, _, _, _): slot.weight
    case .endOfFolder(let folder, _): folder.slot?.weight ?? 0
    }
  }
}
