import P2PStorage
import P2PSystem

/// The promises, as checks of the receiver's disk against all that the sender's has held.
final class Audit: FileRun.Watch {
  private let world: World
  private let scheduler: Scheduler
  /// The earliest version that each acknowledged name may still hold.
  private var acknowledged: [String: Int] = [:]

  /// A file that cannot be read cannot be compared either, and is rightly backed up.
  var hasFailedRead = false
  var hasHadMishap = false
  /// The backups that were made by a rename, and the names of those that a power cut may have torn.
  private var movedAside: [String: Inode] = [:]
  private var mayBeTorn: Set<String> = []

  private var disk: SimulatedDisk { world.destination }

  init(_ world: World, _ scheduler: Scheduler) { (self.world, self.scheduler) = (world, scheduler) }

  /// Holds the worst power cut against a file at the moment when it gets its name.
  func checkPublished(_ path: String, _ inode: Inode) {
    guard Self.holdsAVersion(path) else { return }
    if Self.original(of: path) != path { movedAside[path] = inode }
    scheduler.expect(!versions(of: inode, at: path).isEmpty, "wrong bytes: \(path) is published with them")
    scheduler.expect(inode.flushedBytes.equals(inode.bytes), "unflushed: \(path) is published before it is safe")
  }

  /// On this disk it can tear a rename that a failed run has left unflushed.
  func notePowerCut() {
    guard hasHadMishap else { return }
    mayBeTorn.formUnion(movedAside.filter { disk.flushed($0.key) !== $0.value }.keys.map(Self.original))
  }

  /// Holds the worst power cut against an entry at the moment when it is acknowledged.
  func checkAcknowledged(_ path: String) {
    guard let inode = disk[path], disk.flushed(path) === inode, inode.flushedBytes.equals(inode.bytes) else {
      return scheduler.expect(false, "unflushed: \(path) is acknowledged before it is safe")
    }
    if inode.kind != .folder { acknowledged[path] = versions(of: inode, at: path).first }
  }

  /// Holds the worst power cut against a source at the moment when it is removed.
  func checkMoved(_ path: String, _ source: Inode) {
    let copy = disk.flushed(path)
    let hasAttributes = !world.sync.archives || copy?.extendedAttributes == source.extendedAttributes
    scheduler.expect(
      copy === disk[path] && copy?.flushedBytes.equals(source.bytes) == true && hasAttributes,
      "lost: \(path) is removed without a safe copy")
    scheduler.note("removal")
  }

  private var sourceHoldsFile: Bool { world.source.tree.contains { $0.inode.kind != .folder } }

  /// A mirror keeps what is excluded, with the way to it, and everything while its source holds no file.
  private func mustStay(_ path: String) -> Bool {
    world.surplus.contains { $0.hasSuffix(World.excluded) && ($0 == path || $0.hasPrefix(path + "/")) }
      || !sourceHoldsFile && !world.hasLostSource
  }

  /// True at any moment.
  func checkNothingIsWrongOrLost() {
    for path in world.surplus where mustStay(path) { scheduler.expect(disk[path] != nil, "lost: \(path) is deleted") }
    var copies: [String: [Inode]] = [:]
    for (path, inode) in disk.tree where inode.kind != .folder && Self.holdsAVersion(path) {
      scheduler.expect(!versions(of: inode, at: path).isEmpty, "wrong bytes: \(path) holds them")
      copies[Self.original(of: path), default: []].append(inode)
    }
    for (path, earliest) in acknowledged where !world.sync.deletes || world.source[path] != nil {
      // Where there are no hard links, a newer version's arrival moves the file to its backup's name first.
      let heirs = disk.hasHardLinks ? [disk[path]].compactMap { $0 } : copies[path] ?? []
      let isThere = heirs.contains { versions(of: $0, at: path).last ?? -1 >= earliest }
      scheduler.expect(isThere, "lost: \(path) was acknowledged")
    }
    for (path, old) in world.originals where world.rules.onConflict == .backup && !mayBeTorn.contains(path) {
      let isKept = copies[path]?.contains { $0.kind == old.kind && $0.bytes.equals(old.bytes) } == true
      scheduler.expect(isKept, "lost: what the receiver had as \(path) has no backup")
    }
    for (path, inodes) in copies where inodes.count > 1 && !hasFailedRead {
      for inode in inodes {
        let twins = Set(inodes.filter { $0.kind == inode.kind && $0.bytes.equals(inode.bytes) }.map(\.number))
        scheduler.expect(twins.count <= versions(of: inode, at: path).count, "twins: \(path) is backed up needlessly")
      }
    }
  }

  /// True after a run in which nothing went wrong or changed, and after any power cut that follows it.
  func checkTreeIsExact() {
    for path in world.surplus where sourceHoldsFile && !mustStay(path) {
      scheduler.expect(disk[path] == nil && disk.flushed(path) == nil, "inexact: \(path) is not deleted")
    }
    guard !world.sync.removesSources else {
      return scheduler.expect(!sourceHoldsFile, "inexact: \(world.source.tree.map(\.path)) are not moved")
    }
    if world.sync.archives { checkArchiveIsExact() }
    for (path, wanted) in world.source.tree {
      guard let copy = disk.flushed(path), copy === disk[path], copy.kind == wanted.kind,
        copy.flushedBytes.equals(wanted.bytes), copy.bytes.equals(wanted.bytes)
      else { return scheduler.expect(false, "inexact: \(path) is missing or differs") }
      scheduler.expect(
        copy.attributes == wanted.attributes && copy.flushedAttributes == wanted.attributes,
        "inexact: \(path) has \(copy.attributes), flushed \(copy.flushedAttributes), for \(wanted.attributes)")
    }
  }

  private func checkArchiveIsExact() {
    let files = world.source.tree.filter { $0.inode.kind == .file }
    for (path, wanted) in files {
      scheduler.expect(disk[path]?.extendedAttributes == wanted.extendedAttributes, "inexact: \(path)'s attributes")
      guard disk.hasHardLinks, wanted.links > 1 || disk[path]?.links != 1 else { continue }
      let names = files.filter { disk[$0.path] === disk[path] }.map(\.path)
      scheduler.expect(names == files.filter { $0.inode === wanted }.map(\.path), "inexact: \(names) are one file")
      if names.count > 1 { scheduler.note("hard link") }
    }
  }

  /// A mirror of a source that holds no file says so, and is not complete.
  var mayBeIncomplete: Bool { world.sync.deletes && !sourceHoldsFile }

  /// A part of a file that the sender no longer has is left for the user to discard.
  func checkStageIsGone() throws {
    if world.hasLostSource || world.sync.removesSources, disk[Name.stage.description] != nil {
      _ = try Leftover.all(in: disk.open(), discarding: true)
    }
    let left = disk.tree.map(\.path).filter { $0.split(separator: "/").contains("\(Name.stage)") }
    scheduler.expect(left.isEmpty, "left behind: \(left)")
  }

  /// Which of a name's versions these bytes are.
  private func versions(of inode: Inode, at path: String) -> [Int] {
    let history = world.history[Self.original(of: path)] ?? []
    return history.indices.filter { history[$0].kind == inode.kind && history[$0].bytes.equals(inode.bytes) }
  }

  private static func holdsAVersion(_ path: String) -> Bool {
    !path.hasPrefix("\(Name.stage)/") && path != "\(Name.backupFolder)/.gitignore"
  }

  private static func original(of path: String) -> String {
    path.hasPrefix("\(Name.backupFolder)/") ? path.split(separator: "/").dropFirst(2).joined(separator: "/") : path
  }
}
