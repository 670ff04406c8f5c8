import P2PStorage
import P2PSystem
import P2PWire

/// Programs save, rename and delete in a tree while rounds mirror it. Events are lost, rounds fail and break off, and
/// others overtake them. A round stands for a transfer: it reads its paths one by one, and writes each a while later.
final class WatchScenario {
  private typealias Path = PendingChanges.Path
  /// Versions count up. An editor's file is `torn` from its truncation to its close.
  private typealias Tree = [Path: Int]
  private static let torn = -1

  private final class Transfer {
    let round: PendingChanges.Round
    var unread: [Path]
    var unwritten: (path: Path, version: Int?)?

    init(_ round: PendingChanges.Round) {
      (self.round, unread) = (round, WatchScenario.paths.filter { round.scope[$0] != nil })
    }
  }

  private static let folders: [Path] = [[], [Name(known: "x")], [Name(known: "y")]]
  private static let paths = folders.flatMap { folder in ["a", "b", "c"].map { folder + [Name(known: $0)] } }

  private let scheduler: Scheduler
  private var pending: PendingChanges
  private var (source, copy): (Tree, Tree) = ([:], [:])
  /// When each path was last changed.
  private var changed: [Path: Instant] = [:]
  private var saves: [(path: Path, due: Instant)] = []
  private var transfers: [Bool: Transfer] = [:]
  private var editsLeft: Int
  private var lastSynced: Instant?

  private var dice: Dice { scheduler.dice }
  private var now: Instant { scheduler.now }

  init(_ scheduler: Scheduler) {
    (self.scheduler, editsLeft) = (scheduler, scheduler.dice.number(5...60))
    pending = PendingChanges(at: scheduler.now, capacity: scheduler.dice.pick([4, 100]))
  }

  func play() throws {
    scheduler.add("programs", for: self, step: edit)
    scheduler.add("rounds", for: self) { self.transfer(overtaking: false) }
    scheduler.add("overtaking", for: self) { self.transfer(overtaking: true) }
    scheduler.add("pause", for: self) { [self] in
      let pause = pending.nextRound(overtaking: false) - now
      return transfers.isEmpty && pause > .seconds(10) && pause < .seconds(70) && scheduler.skip(.seconds(1))
    }
    try scheduler.run { editsLeft == 0 && saves.isEmpty && pending.count == 0 && transfers.isEmpty }
    scheduler.expect(copy == source, "out of step: \(copy) is not \(source)")
    scheduler.expect(changed.values.allSatisfy { $0 <= lastSynced ?? .longAgo }, "silent: no last synced")
    try scheduler.verdict()
  }

  private func set(_ path: Path, to version: Int?, _ events: PendingChanges.Event...) {
    (source[path], changed[path]) = (version, now)
    guard !dice.chance(0.02) else {
      scheduler.note("overflow")
      return pending.note(.unknown, at: [], now)
    }
    for event in events { pending.note(event, at: path, now) }
  }

  private func edit() -> Bool {
    if let index = saves.firstIndex(where: { $0.due <= now }) {
      let path = saves.remove(at: index).path
      set(path, to: dice.number(0...1 << 30), source[path] == nil ? .created(isFolder: false) : .written, .closed)
      return true
    }
    let free = Self.paths.filter { path in !saves.contains { $0.path == path } }
    guard editsLeft > 0, !free.isEmpty else { return false }
    editsLeft -= 1
    let (path, other) = (dice.pick(free), dice.pick(free))
    switch (dice.number(0...4), source[path]) {
    case (_, nil): set(path, to: editsLeft, .created(isFolder: false), .written, .closed)
    case (0, _): set(path, to: nil, .deleted)
    case (1, let version) where other != path:
      set(path, to: nil, .movedOut)
      set(other, to: version, .movedIn(from: path, isFolder: false))
    case (2, _):
      set(path, to: nil, .movedOut)
      saves.append((path, now + .milliseconds(dice.number(0...500))))
    default:
      set(path, to: Self.torn, .written)
      saves.append((path, now + .milliseconds(dice.magnitude(upTo: 3000))))
    }
    return true
  }

  private func transfer(overtaking: Bool) -> Bool {
    guard let transfer = transfers[overtaking] else {
      guard transfers[true] == nil, let round = pending.beginRound(overtaking: overtaking, now) else { return false }
      transfers[overtaking] = Transfer(round)
      return true
    }
    if dice.chance(0.02) {
      scheduler.note("broken round")
      transfers[overtaking] = nil
      if !overtaking { pending.abandonRound(because: dice.chance(0.5) ? Fault(.lost, "cut") : nil, now) }
    } else if let (path, version) = transfer.unwritten.take() {
      write(version, at: path, overtaking: overtaking)
    } else if let path = transfer.unread.popLast() {
      if mayGo(path, in: transfer.round) { transfer.unwritten = (path, source[path]) }
    } else {
      transfers[overtaking] = nil
      if !overtaking, let time = pending.endRound(now) { checkSynced(until: time) }
    }
    return true
  }

  private func mayGo(_ path: Path, in round: PendingChanges.Round) -> Bool {
    guard source[path] != Self.torn else {
      if !round.overtakes { pending.postpone(path, for: .writer(isEmpty: true), now) }
      return false
    }
    guard source[path] == nil else { return true }
    let (folder, scope) = (Array(path.dropLast()), round.scope[Array(path.dropLast())])
    guard !round.overtakes, scope?.isWhole == true || scope?.isListed == true,
      pending.unsettledNames(in: folder)?.contains(path.last!) == false
    else { return false }
    let isSaving = saves.contains { $0.path == path && now < $0.due }
    // After lost events nothing tells a save from a deletion.
    scheduler.expect(
      !isSaving || round.scope.isWhole || copy[path] == nil, "lost: \(path) is deleted in the middle of a save")
    return true
  }

  private func write(_ version: Int?, at path: Path, overtaking: Bool) {
    guard !dice.chance(0.05) else {
      scheduler.note("failed entry")
      if !overtaking { pending.fail(path, because: Fault(.other, "full"), now) }
      return
    }
    if copy[path] != version { scheduler.note(version == nil ? "deletion" : overtaking ? "overtaking" : "save") }
    copy[path] = version
  }

  private func checkSynced(until time: Instant) {
    scheduler.expect(time >= lastSynced ?? .longAgo && time <= now, "wrong time: synced goes back, or ahead")
    lastSynced = time
    for (path, when) in changed.sorted(by: { $0.value < $1.value }) where when < time {
      scheduler.expect(copy[path] == source[path], "false synced: \(path) is not at the peer")
    }
  }
}
