import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// Tells whether a source may differ from a copy that has its size and time. Archives such as npm's give every version
/// of a file one time.
final class ChangeCheck {
  private let provenCopies: ProvenCopies
  private let history: SourceHistory
  private let destination: Destination
  /// Stands for the folder that runs of the same command go into.
  private let place: Checksum?
  private let isSnapshot: Bool
  /// How far this machine's clock is ahead of the sender's.
  private let clockOffset: Duration
  /// The source that the entries now come from, until its record has been looked up.
  private var run: SourceHistory.Run?
  private var record: SourceHistory.Record?
  private var recorded: [SourceHistory.Run] = []
  private let start = Timestamp.now

  init(in destination: Destination, snapshot: NewSnapshot?, clockOffset: Duration) {
    (place, isSnapshot) = (snapshot?.place ?? destination.root.key, snapshot != nil)
    (self.destination, self.clockOffset) = (destination, clockOffset)
    let cache = SlotCache(isDryRun: destination.rules.isDryRun)
    (provenCopies, history) = (ProvenCopies(in: cache), SourceHistory(in: cache))
  }

  func begin(_ run: SourceHistory.Run) { (self.run, record) = (run, nil) }

  /// For each file in the order of the entries, also for one that has no copy yet. Only a time in whole seconds can be
  /// an archive's, so other files need no record, except in a snapshot, which nobody will look at for a long time.
  func record(for file: FileInfo) -> SourceHistory.Record? {
    guard file.attributes.modified.nanoseconds == 0 || isSnapshot else { return nil }
    if var run = run.take(), let root = place {
      run.place = Checksum(of: root.bytes + run.place.bytes)
      record = history.begin(run)
      if recorded.count < 1 << 15 { recorded.append(run) }
    }
    return record
  }

  /// Once every entry has arrived.
  func complete() { for run in recorded { history.complete(run, start: start) } }

  /// The copy's change time says when it was made or last compared, unless a name that the source lacks, such as a
  /// snapshot's, has moved it. A `chmod` moves it too, which only the record can show.
  /// For a file of a snapshot, the caller knows when it was right.
  func mayDiffer(_ request: FileRequest, from copy: FileStatus, rightAt time: Timestamp? = nil) -> Bool {
    guard let changed = request.info.changed else { return false }
    if request.info.attributes.modified.isFixedByPackers { return !provenCopies.contains(copy, of: request.info) }
    let known = time ?? (request.location.hasAllNames(of: copy) ? copy.changed : copy.born)
    let record = request.location.history
    if record?.mayBeAnothers(since: known) == true { return true }
    return changed - min(known, record?.lastStart ?? known) + clockOffset >= .zero
  }

  /// For a copy that a comparison has shown to be equal. Returns whether its change time must be moved to remember that.
  func noteEqual(_ copy: FileStatus, to request: FileRequest) -> Bool {
    guard request.info.attributes.modified.isFixedByPackers else {
      return request.location.hasAllNames(of: copy) && mayDiffer(request, from: copy)
    }
    provenCopies.add(copy, of: request.info)
    return false
  }

  /// Remembers of which version a file is, once `publish` has given it its name and so moved its change time.
  func notePublishing(_ ready: ReadyFile, by publish: () throws -> Outcome) rethrows -> Outcome {
    guard let source = ready.incoming?.info, source.attributes.modified.isFixedByPackers, let place = ready.file?.place,
      let staged = try? place.folder.status(of: place.path)
    else { return try publish() }
    let outcome = try publish()
    if let copy = try? destination.lookUp(ready.location.name, in: ready.location.folder.target),
      copy.isSameFile(as: staged)
    {
      provenCopies.add(copy, of: source)
    }
    return outcome
  }
}
