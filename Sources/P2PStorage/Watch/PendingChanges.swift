import P2PSystem
import P2PWire

/// What one peer has yet to get, and when each change is due. It does no I/O.
///
/// A round takes all that is due. While a long one is under way, others may overtake it with small files. They delete
/// nothing and settle nothing: the next ordinary round looks at the same paths again.
package struct PendingChanges: Sendable {
  package typealias Path = [Name]

  package enum Event: Equatable, Sendable {
    case written, closed, touched
    case created(isFolder: Bool)
    case movedIn(from: Path?, isFolder: Bool)
    case movedOut, deleted
    /// Anything may have happened to it, or under it.
    case unknown
  }

  /// Why a round has passed over a file.
  package enum Delay: Sendable {
    case writer(isEmpty: Bool)
    /// It has only just become empty, and is likely to be written next.
    case truncation
    case minimumAge(remaining: Duration)
  }

  package struct Round: Sendable {
    package let start: Instant
    package let overtakes: Bool
    package fileprivate(set) var scope = Scope()
    package fileprivate(set) var renames: [(old: Path, new: Path)] = []
    fileprivate var changes: [Path: Change] = [:]
    fileprivate var oldest: Instant

    /// For how long a program has had the file open, as far as is known.
    func timeOpen(_ path: Path) -> Duration { changes[path]?.openSince.map { start - $0 } ?? .zero }
    func timeWaiting(_ path: Path) -> Duration { changes[path].map { start - $0.first } ?? .zero }
  }

  fileprivate struct Change {
    /// When the oldest part of it was seen.
    var first: Instant
    var due: Instant
    var isWhole = false
    var listsFolder = false
    /// Its name has just been made, and no round can have sent it.
    var isNew = false
    var hasLeft = false
    var origin: Path?
    var openSince: Instant?
    var delay: Delay?
    var failure: (count: Int, cause: Fault)?
    var hasOvertaken = false

    var isTooYoung: Bool { if case .minimumAge = delay { true } else { false } }
    /// It will not be due in a moment, so `synced` does not wait for it.
    var isLasting: Bool { openSince != nil || isTooYoung }
  }

  /// The events of one save come within this time.
  private static let settling = Duration.milliseconds(2)
  /// An editor that has renamed a file may flush the next before it takes the name.
  private static let renamePause = Duration.seconds(1)
  private static let deletionPause = Duration.milliseconds(250)
  /// A file that stays open is sent after so long, as it is.
  static let patience = Duration.seconds(4)
  private static let headStart = Duration.milliseconds(30)
  /// More become one look at everything.
  private let capacity: Int

  private var changes: [Path: Change] = [:]
  private var namesByFolder: [Path: Set<Name>] = [:]
  private var running: Round?
  private var lastDeparture = Instant.longAgo
  private var lastWalk: Instant?
  private var lastSynced = Instant.longAgo
  /// Between two walks of everything.
  package var walkInterval = Duration.forever
  /// Some folders give no events, so only such a walk shows that all is in step.
  package var isPolling = false

  package init(at now: Instant, capacity: Int = 20_000) {
    self.capacity = capacity
    changes[[]] = Change(first: now, due: now, isWhole: true)
  }

  /// With those that are under way.
  package var count: Int { changes.values.count { !$0.isTooYoung } + (running?.changes.count ?? 0) }

  /// A first failure is most often a race with another change, and is only tried again.
  package var failure: Fault? {
    [changes, running?.changes ?? [:]].joined().filter { $0.value.failure?.count ?? 0 > 1 }
      .min { $0.key.lexicographicallyPrecedes($1.key) }?.value.failure?.cause
  }

  package mutating func note(_ event: Event, at path: Path, _ now: Instant) {
    var change = changes[path] ?? Change(first: now, due: now)
    let soon = min(now + Self.settling, max(now, change.first + Self.deletionPause))
    switch event {
    case .written:
      if case .writer(isEmpty: true) = change.delay { change.openSince = nil }
      change.openSince = change.openSince ?? now
      change.due = max(change.openSince! + Self.patience, change.failure == nil ? now : change.due)
    case .closed:
      (change.openSince, change.due) = (nil, soon)
    case .touched:
      if change.openSince == nil, !change.hasLeft { change.due = soon }
    case .created(let isFolder), .movedIn(_, let isFolder):
      change.isNew = changes[path] == nil && event == .created(isFolder: isFolder) && running?.scope[path] == nil
      change.origin = if case .movedIn(let old?, _) = event { changes[old]?.origin ?? old } else { nil }
      // A folder replaces a file only where the receiver may delete.
      (change.isWhole, change.listsFolder) = (isFolder, isFolder && change.listsFolder)
      (change.hasLeft, change.openSince, change.due) = (false, nil, soon)
    case .movedOut, .deleted:
      let isTemporary = change.isNew || event == .deleted && change.origin != nil
      if !isTemporary { lastDeparture = now }
      (change.isNew, change.hasLeft, change.listsFolder, change.openSince) = (isTemporary, true, true, nil)
      change.due = isTemporary ? soon : now + (event == .deleted ? Self.deletionPause : Self.renamePause)
    case .unknown:
      change.due = change.isWhole ? min(change.due, now + Self.renamePause) : now + Self.renamePause
      change.isWhole = true
    }
    (change.delay, change.hasOvertaken) = (nil, false)
    store(change, at: path, now)
  }

  /// As after a new connection, since the peer may have lost anything.
  package mutating func walkAgain(_ now: Instant) {
    for path in changes.keys where changes[path]?.failure != nil { changes[path]?.due = now }
    lookAgain(at: [], after: .zero, now)
  }

  /// When `beginRound` may next give one, unless there is an event before.
  package func nextRound(overtaking: Bool) -> Instant {
    guard overtaking else { return changes.values.reduce(nextWalk) { min($0, dueTime(of: $1)) } }
    return changes.reduce(.never) { min($0, overtakingTime(of: $1.value, at: $1.key)) }
  }

  package mutating func beginRound(overtaking: Bool, _ now: Instant) -> Round? {
    guard overtaking || running == nil, nextRound(overtaking: overtaking) <= now else { return nil }
    var round = Round(start: now, overtakes: overtaking, oldest: now)
    for (path, change) in changes where (overtaking ? overtakingTime(of: change, at: path) : dueTime(of: change)) <= now
    {
      (round.changes[path], round.oldest) = (change, min(round.oldest, change.first))
      round.scope.add(path[...], isWhole: change.isWhole, listingItsFolder: change.listsFolder)
      if let old = change.origin, !change.hasLeft { round.renames.append((old, path)) }
    }
    for path in round.changes.keys {
      if overtaking { (changes[path]!.hasOvertaken, changes[path]!.openSince) = (true, nil) } else { remove(path) }
    }
    if !overtaking, nextWalk <= now { round.scope = .whole }
    for (path, change) in changes where change.isNew && round.scope[path] != nil { changes[path]!.isNew = false }
    if !overtaking { running = round }
    return round
  }

  /// The names in a folder that the running round must not delete. Nil if nothing is known of any.
  package func unsettledNames(in folder: Path) -> [Name]? {
    hasLostTrack ? nil : Array(namesByFolder[folder] ?? [])
  }

  package func isOpen(_ path: Path) -> Bool { changes[path]?.openSince != nil }

  /// For the running round.
  package mutating func postpone(_ path: Path, for delay: Delay, _ now: Instant) {
    putBack(path, now) { change, hasNews in
      change.delay = delay
      switch delay {
      case .truncation: change.due = now + .milliseconds(100)
      case .minimumAge(let remaining): change.due = now + remaining
      case .writer:
        // Linux tells of a close just before the file has no writer any more, and of some not at all.
        change.openSince = change.openSince ?? now
        let next = now + min(max(now - change.openSince!, .milliseconds(10)), Self.patience)
        change.due = hasNews ? min(change.due, next) : next
      }
    }
  }

  /// For a folder of which the running round may have missed something.
  package mutating func lookAgain(at path: Path, after pause: Duration, _ now: Instant) {
    putBack(path, now) { change, hasNews in
      (change.isWhole, change.due) = (true, hasNews && change.isWhole ? change.due : max(change.due, now + pause))
    }
  }

  /// For the running round. Returns how often it has failed in a row.
  @discardableResult
  package mutating func fail(_ path: Path, because cause: Fault, _ now: Instant) -> Int {
    // A costly round is tried less often.
    let pause = min((now - (running?.start ?? now)) * 10, .seconds(60))
    let count = ((running?.changes[path] ?? changes[path])?.failure?.count ?? 0) + 1
    putBack(path, now) { change, _ in
      (change.failure, change.isWhole, change.listsFolder) = ((count, cause), true, true)
      let next = now + min(.milliseconds(50 << min(2 * count - 2, 7)), .seconds(5)) + (count > 1 ? pause : .zero)
      change.due = change.hasLeft ? max(change.due, next) : next
    }
    return count
  }

  /// For a round that has broken off. Without a `cause`, that is no fault of its changes.
  package mutating func abandonRound(because cause: Fault?, _ now: Instant) {
    guard let round = running else { return }
    defer { running = nil }
    guard let cause else { return round.changes.keys.forEach { putBack($0, now) { _, _ in } } }
    for path in Set(round.changes.keys).union(round.scope.isWhole ? [[]] : []) { fail(path, because: cause, now) }
    if round.scope.isWhole { lastWalk = now }
  }

  /// Returns the time until which all that was seen is at the peer, unless more is about to follow.
  package mutating func endRound(_ now: Instant) -> Instant? {
    guard let round = running.take() else { return nil }
    if round.scope.isWhole {
      lastWalk = now
      // The round has spared these names, which may have gone without an event.
      for (path, change) in changes where change.first <= round.start { changes[path]!.listsFolder = true }
    }
    let older = changes.values.filter { $0.first <= round.start && !$0.isTooYoung }
    // Where names keep going, some always wait.
    let isChurning = round.changes.values.contains { $0.hasLeft && round.start - $0.first >= Self.patience * 2 }
    guard !changes.values.contains(where: { $0.failure != nil }), isChurning || older.allSatisfy(\.isLasting),
      round.scope.isWhole || !isPolling, !hasLostTrack
    else { return nil }
    // An event is seen a moment after it has happened.
    lastSynced = max(lastSynced, older.reduce(round.start) { min($0, $1.first - .milliseconds(50)) })
    return lastSynced
  }

  private var hasLostTrack: Bool { changes[[]]?.isWhole == true }
  private var nextWalk: Instant { lastWalk.map { $0 + walkInterval } ?? .never }

  /// Names that go one after another go in one round, so that its guards see all of them.
  private func dueTime(of change: Change) -> Instant {
    guard change.hasLeft, !change.isNew else { return change.due }
    return max(change.due, min(lastDeparture + Self.deletionPause, change.first + Self.patience * 2))
  }

  /// Two rounds that write one file at once would each back up the other's version.
  private func overtakingTime(of change: Change, at path: Path) -> Instant {
    guard let running, !path.isEmpty, !change.listsFolder, !change.hasOvertaken else { return .never }
    return max(change.due, running.start + (running.changes[path] == nil ? Self.headStart : .seconds(1)))
  }

  /// Joins what the running round has taken of a path with what has happened to it since.
  private mutating func putBack(_ path: Path, _ now: Instant, _ update: (inout Change, _ hasNews: Bool) -> Void) {
    let (taken, news) = (running?.changes[path], changes[path])
    var change = news ?? taken ?? Change(first: now, due: now)
    (change.first, change.isNew) = (min(change.first, taken?.first ?? running?.oldest ?? now), false)
    if let taken, news != nil {
      (change.isWhole, change.listsFolder) = (change.isWhole || taken.isWhole, change.listsFolder || taken.listsFolder)
    }
    change.failure = news?.failure
    update(&change, news != nil)
    store(change, at: path, now)
  }

  private mutating func store(_ change: Change, at path: Path, _ now: Instant) {
    changes[path] = change
    if let name = path.last { namesByFolder[Array(path.dropLast()), default: []].insert(name) }
    guard changes.count > capacity else { return }
    let first = changes.values.reduce(now) { min($0, $1.first) }
    let due = min(now + Self.renamePause, changes[[]]?.due ?? .never)
    (changes, namesByFolder) = ([[]: Change(first: first, due: due, isWhole: true)], [:])
  }

  private mutating func remove(_ path: Path) {
    changes[path] = nil
    guard let name = path.last, case let folder = Array(path.dropLast()) else { return }
    namesByFolder[folder]?.remove(name)
    if namesByFolder[folder]?.isEmpty == true { namesByFolder[folder] = nil }
  }
}
