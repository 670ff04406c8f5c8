import P2PSystem
import P2PWire

/// A folder of snapshots, while one transfer has the right to change it.
///
///     2026-12-30T023000Z/           whole and flushed, and never changed again
///     latest                        a link to the last that was made
///     .snapshot-sources             as in `SnapshotHistory`
///     .p2pcp-unfinished/N/          what the Nth run since then has brought
///     .p2pcp-unfinished/DATE/       a snapshot that is being removed
final class SnapshotSeries: Sendable {
  let folder: any Handle
  let unfinished: any Handle
  /// Whether files can share blocks there. If not, they can have several names.
  let clones: Bool
  private let stage: Stage

  private static let patience = Duration.seconds(30)

  init(in folder: any Handle, _ noteProgress: () throws -> Void) throws {
    guard [nil, .link].contains(try folder.status(of: Name.latestSnapshot.path)?.kind) else {
      throw Fault(.destination, "the folder for snapshots has a \"latest\" that is not a link", hint: "Rename it.")
    }
    (self.folder, stage) = (folder, try Stage(in: folder, temporaryFolders: 1))
    do {
      try Self.takeTurn(in: stage, noteProgress)
      clones = try Self.canClone(in: stage)
      try folder.makeFolder(Name.unfinishedSnapshots.path, mode: 0o700)
      unfinished = try folder.open(Name.unfinishedSnapshots.path, .folder(following: false))
    } catch {
      try? stage.leave()
      throw error
    }
  }

  private static func takeTurn(in stage: Stage, _ noteProgress: () throws -> Void) throws {
    let deadline = Instant.now + patience
    while try !stage.claim(Stage.Key(Name.unfinishedSnapshots.path)) {
      guard Instant.now < deadline else {
        throw Fault(.destination, "another snapshot is being made in that folder", hint: "Wait until it has ended.")
      }
      stage.announceWaiting()
      try noteProgress()
      Machine.sleep(.milliseconds(50))
    }
  }

  private static func canClone(in stage: Stage) throws -> Bool {
    let (original, clone, link) = (stage.temporaryFile(), stage.temporaryFile(), stage.temporaryFile())
    let file = try original.folder.open(original.path, .create(mode: 0o600))
    try file.write([1], at: 0)
    if try clone.folder.open(clone.path, .create(mode: 0o600)).clone(file) { return true }
    do { try original.folder.hardLink(original.path, as: link.path, in: link.folder) } catch {
      guard stage.traits.lacksFeature(error) else { throw error }
      throw Fault(
        .destination, "the receiver's file system has neither hard links nor reflinks, so it cannot hold snapshots",
        hint: "Use a file system such as ext4, XFS or btrfs, or make a plain copy.")
    }
    return false
  }

  var hasWaitingWriter: Bool { stage.hasWaitingWriter }

  /// The numbers of the runs that have not finished, the last first.
  func unfinishedRuns() throws -> [Int] {
    var runs: [Int] = []
    try unfinished.forEachName { if let run = UInt32($0.description) { runs.append(Int(run)) } }
    return runs.sorted(by: >)
  }

  /// For a run whose files are all flushed.
  func name(run: Int, _ date: SnapshotDate, after history: SnapshotHistory) throws {
    let (sources, link) = (stage.temporaryFile(), stage.temporaryFile())
    let file = try sources.folder.open(sources.path, .create(mode: 0o644))
    try file.write(history.text(adding: date), at: 0)
    try file.flush()
    try sources.folder.rename(sources.path, to: Name.snapshotSources.path, in: folder, replacing: true)
    try link.folder.makeLink(link.path, to: date.name.path)
    // A link cannot be flushed by itself.
    try folder.flushVolume()
    try unfinished.rename(BytePath("\(run)"), to: date.name.path, in: folder, replacing: false)
    try folder.flush()
    try link.folder.rename(link.path, to: Name.latestSnapshot.path, in: folder, replacing: true)
    try folder.flush()
  }

  /// It loses its name first, so that no dated folder is ever half there.
  func retire(_ date: SnapshotDate) throws {
    let edit = try FolderEdit(date.name, in: folder, needing: 0o700)
    do { try folder.rename(date.name.path, to: date.name.path, in: unfinished, replacing: false) } catch {
      edit.lock()
      throw error
    }
  }

  /// Removes the unfinished runs and the retired snapshots.
  func clear(_ noteProgress: () throws -> Void) throws {
    try folder.flush()
    try unfinished.forEachName { try unfinished.removeTree($0, noteProgress) }
  }

  func leave() {
    try? folder.remove(Name.unfinishedSnapshots.path, isFolder: true)
    try? stage.leave()
  }
}
