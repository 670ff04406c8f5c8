import P2PCodec
import P2PSystem
import P2PWire

/// One transfer's way from an empty, hidden folder to a dated one.
///
/// Each run starts empty, and only reads the last snapshot and what unfinished runs have left. So a snapshot holds
/// nothing that its own run has not been told of, and nothing in an older one is ever changed.
package final class NewSnapshot: @unchecked Sendable {
  package struct Terms: Sendable {
    /// The folders, under the receiver's, that lead to the snapshots.
    package var way: [Name] = []
    package var keepRules: KeepRules?
    /// The first few of the sources, unless only their contents are sent.
    package var names: [Name] = []
    /// As in `Proposal`.
    package var sourceKeys: [Checksum] = []
    /// Whether they may turn out empty where the last snapshot has files, as a disk that is not mounted does.
    package var allowsEmpty = false

    package init() {}
  }

  /// A tree that is only read. Its files were those of their source at `start`, or later.
  package typealias Earlier = (tree: Destination, start: Timestamp)

  package let terms: Terms
  // `begin` sets these before any other thread sees them.
  /// The last snapshot comes first.
  package private(set) var earlier: [Earlier] = []
  /// Tells this series from the others of this machine.
  package private(set) var place: Checksum?
  /// The time that the new folder is to have.
  package let modified = Locked<Timestamp?>(nil)
  private var history: SnapshotHistory?
  private var date = SnapshotDate(.now)
  private var last: (any Handle)?
  /// Nil in a dry run.
  private var run: (series: SnapshotSeries, number: Int, folder: any Handle)?
  private let clock: () -> Timestamp

  /// Each costs a look for every new file.
  private static let mostUnfinished = 8

  package init(_ terms: Terms, clock: @escaping () -> Timestamp = { .now }) {
    (self.terms, self.clock) = (terms, clock)
  }

  package var clones: Bool { run?.series.clones == true }
  package var hasWaitingWriter: Bool { run?.series.hasWaitingWriter == true }

  /// Returns where the transfer is to go. `outer` is the receiver's folder. `leave` must follow.
  package func begin(in outer: Destination, _ noteProgress: () throws -> Void = {}) throws -> Destination {
    let (isDryRun, home) = (outer.rules.isDryRun, try enterWay(in: outer))
    var rules = outer.rules
    (rules.onConflict, rules.backupFolder, rules.flushes, rules.setsModes) = (.overwrite, nil, true, true)
    guard !home.isNew || !isDryRun else {
      return try Destination(root: outer.folders.root, isMissing: true, rules: rules)
    }
    let folder = try outer.open(home)
    let series = isDryRun ? nil : try SnapshotSeries(in: folder, noteProgress)
    do {
      history = try SnapshotHistory(in: folder, before: terms.sourceKeys)
      (place, date) = (home.key, try freeDate(in: folder))
      if let newest = history?.last(before: date) {
        last = try? folder.open(newest.name.path, .folder(following: false))
        try last.map { try compare(with: $0, begunBy: newest.time) }
      }
      guard let series else { return try Destination(root: folder, isMissing: true, rules: rules) }
      return try Destination(root: startRun(in: series, noteProgress), isNew: true, rules: rules)
    } catch {
      run = nil
      series?.leave()
      throw error
    }
  }

  private func enterWay(in outer: Destination) throws -> TargetFolder {
    try terms.way.reduce(outer.root) { parent, name in
      guard SnapshotDate(name) == nil, name != .latestSnapshot, name != .snapshotSources else {
        throw Fault(.declined, "nothing can be added to the snapshot \"\(name)\"")
      }
      if let outer = try? outer.open(parent), outer.holdsSnapshots,
        outer.holdsFile(at: name.path, countingSnapshots: false)
      {
        throw Fault(
          .declined, "\"\(parent.path(of: name))\" may be a snapshot that has been renamed, so nothing is added to it",
          hint: "Name a new or empty folder.")
      }
      do {
        let folder = try outer.enter(name, in: parent, nil)
        if !outer.rules.isDryRun { try outer.open(parent).flush() }
        return folder
      } catch let failure as EntryFailure {
        guard case .failed(let reason) = failure.outcome else { throw failure }
        throw Fault(.destination, "\"\(parent.path(of: name))\" cannot hold snapshots: \(reason)")
      }
    }
  }

  /// Waits for a second that has no snapshot yet. A later name would let a flood of them run ahead of the calendar.
  private func freeDate(in folder: any Handle) throws -> SnapshotDate {
    for _ in 0..<100 {
      if case let date = SnapshotDate(clock()), try folder.status(of: date.name.path) == nil { return date }
      Machine.sleep(.milliseconds(50))
    }
    throw Fault(.destination, "there are snapshots for the present time already", hint: "Check the receiver's clock.")
  }

  private func compare(with folder: any Handle, begunBy time: Timestamp) throws {
    var rules = Destination.Rules()
    rules.isDryRun = true
    earlier.append((try Destination(root: folder, rules: rules), min(time, try folder.status().born)))
  }

  /// The partial files of the run before move into the new one, where they resume.
  private func startRun(in series: SnapshotSeries, _ noteProgress: () throws -> Void) throws -> any Handle {
    let runs = try series.unfinishedRuns()
    let number = (runs.first ?? 0) + 1
    try series.unfinished.makeFolder(BytePath("\(number)"), mode: 0o777)
    let folder = try series.unfinished.open(BytePath("\(number)"), .folder(following: false))
    var kept = 0
    for name in runs.map({ Name(known: "\($0)") }) {
      let tree = try series.unfinished.open(name.path, .folder(following: false))
      try? tree.rename(Name.stage.path, to: Name.stage.path, in: folder, replacing: false)
      if tree.holdsFile(at: "."), kept.takeNext() < Self.mostUnfinished {
        try compare(with: tree, begunBy: date.time)
      } else {
        try series.unfinished.removeTree(name, noteProgress)
      }
    }
    for handle in [series.unfinished, series.folder] { try handle.flush() }
    run = (series, number, folder)
    return folder
  }

  package func note(top name: Name) { history?.note(top: name) }

  /// Once every entry has arrived and is flushed, and the transfer has left its stage. Returns the new name, and what
  /// has become of older snapshots.
  package func finish(_ noteProgress: () throws -> Void) throws -> (name: Name, results: [LateResult]) {
    let (own, others) = (terms.keepRules == nil ? nil : history?.own) ?? ([], 0)
    let expired = terms.keepRules?.expired(among: own, newest: date) ?? []
    let reason = "the snapshots of other sources (\(others)) are neither counted nor removed"
    var results = others > 0 ? [LateResult(".", .skipped(reason))] : []
    guard let (series, number, folder) = run, let history else {
      return (date.name, results + expired.map { LateResult($0.name.path, .deleted) })
    }
    let guarded = terms.allowsEmpty ? [] : terms.names.map(\.path) + ["."]
    if let empty = guarded.first(where: { !folder.holdsFile(at: $0) && last?.holdsFile(at: $0) == true }) {
      throw Fault(
        .source, "\(empty == "." ? "the source" : "\"\(empty)\"") holds no file, unlike in the last snapshot",
        hint: Hint.allowEmptySnapshot)
    }
    do {
      try folder.removeTree(Name.stage, noteProgress)
      try modified.value.map(folder.setModified)
      try folder.flush()
      try series.name(run: number, date, after: history)
    } catch { throw Fault(writing: "the snapshot \"\(date.name)\"", error) }
    results += expired.map { date in
      do { try series.retire(date) } catch {
        return LateResult(date.name.path, .failed("the receiver cannot remove this snapshot: \(error)"))
      }
      return LateResult(date.name.path, .deleted)
    }
    do { try series.clear(noteProgress) } catch let error as SystemError {
      results.append(LateResult(Name.unfinishedSnapshots.path, .failed("the receiver cannot remove it: \(error)")))
    }
    return (date.name, results)
  }

  package func leave() { run?.series.leave() }
}

extension LocalCopy {
  /// Gives it a further name in a folder that nobody sees yet. Returns false if it cannot have one.
  package func link(as newName: Name, in target: TargetFolder, of other: Destination) -> Bool {
    (try? home.hardLink(name.path, as: newName.path, in: other.open(target))) != nil
  }
}
