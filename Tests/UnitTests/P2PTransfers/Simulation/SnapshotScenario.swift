import P2PCodec
import P2PSystem
import P2PWire

@testable import P2PExchange
@testable import P2PStorage

/// Snapshots of a changing tree are begun again and again while things go wrong. The last is then verified.
final class SnapshotScenario: FileRun.Watch {
  private struct Item: Equatable {
    let kind: FileStatus.Kind
    let contents: Int
    let attributes: Attributes

    var withGroupAsOthers: Self {
      Self(kind: kind, contents: contents, attributes: attributes.with(mode: attributes.mode.groupAsOthers))
    }
  }

  var hasFailedRead = false
  private let scheduler: Scheduler
  private let world: World
  private let kept: Int?
  /// What each dated folder held when it got its name, the oldest first.
  private var snapshots: [(name: String, items: [String: Item])] = []

  private var dice: Dice { scheduler.dice }
  private var disk: SimulatedDisk { world.destination }

  init(_ scheduler: Scheduler) {
    (self.scheduler, kept) = (scheduler, scheduler.dice.pick([nil, 1, 2]))
    world = World(scheduler.dice, keeping: kept.map { KeepRules(last: $0) })
  }

  func play() throws {
    for _ in 0..<dice.number(2...5) {
      try run(dice.chance(0.3) ? .calm(dice) : .troubled(dice))
      if dice.chance(0.2) { try cutPower() }
      for _ in 0..<dice.number(0...2) { world.edit() }
    }
    try run(.calm(dice))
    try cutPower()
    try verify()
  }

  private func run(_ script: FileRun.Script) throws {
    let run = try FileRun(script, world, self, scheduler)
    try scheduler.run { run.isOver }
    if run.mishap == .senderKilled {
      run.loseContact()
      try scheduler.run { run.hasWoundDown }
    }
    run.exit()
    run.mishap.map { scheduler.note("\($0)") }
    if run.mishap == .powerCut { try cutPower() }
    checkHistory()
    guard case .success(let summary) = run.sending?.outcome.result, let name = summary.snapshot?.description else {
      scheduler.expect(run.mishap != nil || run.wasEdited, "wrong ending: \(run.sending?.outcome.result as Any)")
      return try scheduler.verdict()
    }
    if summary.resumedBytes > 0 { scheduler.note("resume") }
    if summary.deleted > 0 { scheduler.note("pruning") }
    if summary.unchanged > 0 { scheduler.note("shared file") }
    scheduler.expect(disk.flushed("latest")?.bytes == Array(name.utf8), "unflushed: latest is not \(name)")
    let (copies, sources) = (items(in: disk[name]), items(in: world.source.root))
    // Where an ACL could not be read, the group gets only what everybody has.
    let isExact =
      copies.count == sources.count
      && sources.allSatisfy { copies[$0] == $1 || run.mishap == .sourceError && copies[$0] == $1.withGroupAsOthers }
    scheduler.expect(disk.flushed(name) != nil && (run.wasEdited || isExact), "inexact: \(name) is not its source")
    try scheduler.verdict()
  }

  private func verify() throws {
    (world.sync.aim, world.sync.deletes) = (.verification, true)
    let files = disk.tree.filter { $0.path.hasPrefix(snapshots.last!.name) && $0.inode.kind == .file }.map(\.inode)
    let rotten = dice.chance(0.5) ? files.last { !$0.bytes.isEmpty } : nil
    if let rotten {
      let offset = dice.number(0...rotten.bytes.count - 1)
      rotten.write([rotten.bytes[offset] ^ 1], at: offset)
      scheduler.note("rot")
    }
    let before = items(in: disk.root)
    let run = try FileRun(.calm(dice), world, self, scheduler)
    try scheduler.run { run.isOver }
    run.exit()
    let summary = try run.sending?.outcome.result?.get()
    scheduler.expect(summary?.differences == files.count { $0 === rotten }, "wrong verdict: \(run.outcomes.value)")
    scheduler.expect(items(in: disk.root) == before, "changed: a verification has written")
    try scheduler.verdict()
  }

  private func cutPower() throws {
    disk.losePower(dice)
    // The last may not have been flushed, and so not told of.
    if let last = snapshots.last, disk[last.name] == nil, disk["latest"]?.bytes != Array(last.name.utf8) {
      snapshots.removeLast()
    }
    checkHistory()
    try scheduler.verdict()
  }

  private func checkHistory() {
    for (index, (name, held)) in snapshots.enumerated() {
      guard disk[name] == nil else {
        scheduler.expect(items(in: disk[name]) == held, "changed: \(name) is not what it was")
        continue
      }
      scheduler.expect(index < snapshots.count - (kept ?? .max), "lost: \(name) is pruned")
    }
  }

  private func items(in folder: Inode?) -> [String: Item] {
    let all = folder.map(SimulatedDisk.tree(under:)) ?? []
    return Dictionary(
      uniqueKeysWithValues: all.map { path, inode in
        let contents = inode.bytes.withUnsafeBytes { Checksum(of: $0).hashValue }
        return (path, Item(kind: inode.kind, contents: contents, attributes: inode.attributes))
      })
  }

  /// Holds the worst power cut against a folder at the moment when it gets its date.
  func checkPublished(_ name: String, _ folder: Inode) {
    guard !name.contains("/"), SnapshotDate(Name(known: name)) != nil else { return }
    snapshots.append((name, items(in: folder)))
    for (path, inode) in SimulatedDisk.tree(under: folder) {
      let isSafe = disk.flushed(path, under: folder) === inode && inode.flushedBytes.equals(inode.bytes)
      scheduler.expect(isSafe && inode.flushedAttributes == inode.attributes, "unflushed: \(path) in \(name)")
      let isRight = inode.kind == .folder || world.history[path]?.contains { $0.bytes.equals(inode.bytes) } == true
      scheduler.expect(isRight, "wrong bytes: \(path) in \(name)")
    }
    for (path, _) in world.source.tree { scheduler.expect(disk["\(name)/\(path)"] != nil, "lost: \(path) in \(name)") }
  }

  /// In a snapshot only the whole is promised.
  func checkAcknowledged(_: String) {}
  func checkMoved(_ path: String, _: Inode) { scheduler.expect(false, "lost: \(path) is removed") }
}
