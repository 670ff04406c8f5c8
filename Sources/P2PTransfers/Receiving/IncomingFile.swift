import P2PStorage
import P2PSystem
import P2PWire

/// One attempt at a file, and what has been learnt about it, for the `FilePlanner`.
struct FileRequest: Sendable {
  /// How far the search for the same contents under another name has come.
  enum RenameSearch {
    case notSought, absent
    case candidates([LocalCopy])
    case proven(LocalCopy)
    /// A copy has been tried, and has failed.
    case unusable

    var proven: LocalCopy? { if case .proven(let file) = self { file } else { nil } }
  }

  let location: EntryLocation
  let attempt: Attempt
  var info: FileInfo
  /// What of its size has been counted against the receiver's limit.
  var chargedBytes: UInt64 = 0
  /// The file that has its name, if the contents of the two have been compared.
  var compared: (existing: FileStatus, isSame: Bool)?
  /// The last attempt's, which is still locked.
  var predecessor: PartialFile?
  var renamed = RenameSearch.notSought
  /// In a snapshot: what an earlier one has under its path, and whether that is right in all respects.
  var older: LocalCopy?
  var isUnchanged = false
  /// Set once another transfer has been found to hold its name.
  var waitingSince: Instant?

  init(_ location: EntryLocation, _ attempt: Attempt, _ info: FileInfo) {
    (self.location, self.attempt, self.info) = (location, attempt, info)
  }
}

/// A file that is being compared or gathered. A window holds thousands, so what few of them need is boxed.
final class IncomingFile: @unchecked Sendable {
  /// What a worker's turn at it has come to.
  enum Progress { case waiting, moved, done }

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
    /// Set for a file in order, whose size and attributes are known only at its end. It holds this file, so it must
    /// not be left behind.
    var publication: PublishAction?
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
