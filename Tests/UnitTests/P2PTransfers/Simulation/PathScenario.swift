import P2PSystem
import TestSupport

@testable import P2PSession

/// A session's `PathChoice` on a network whose direct ways and relay come and go, and then stay as they are.
struct PathScenario {
  private enum Happening {
    case found(PathChoice.Kind, search: Int)
    case searchEnded(RelayReason?, search: Int)
    case control(PathChoice.Kind?)
    case networkChange
  }

  private let scheduler: Scheduler
  private var dice: Dice { scheduler.dice }
  private var choice = PathChoice()
  private var now = Instant.now
  private var agenda: [(time: Instant, what: Happening)] = []
  private var roundTrip = Duration.zero
  private var working: Set<PathChoice.Kind> = []
  private var hasRelay = true
  /// Nil on the relay.
  private var way: PathChoice.Kind?
  private var isMoving = false
  private var searches: [(start: Instant, ways: Set<PathChoice.Kind>)] = []

  init(_ scheduler: Scheduler) { self.scheduler = scheduler }

  mutating func play() throws {
    roundTrip = .milliseconds(dice.magnitude(upTo: 300))
    let calm = now + .seconds(dice.magnitude(upTo: 3600))
    agenda = (0..<dice.number(0...30)).map { _ in (now + (calm - now) * dice.fraction(), .networkChange) }
    changeNetwork()
    choice.noteControl(isRelayed: true, at: now)
    try run(until: calm)
    hasRelay = true
    let before = searches.count
    try run(until: calm + PathChoice.pauses.longest + .seconds(30))
    try require(way.map(working.contains) ?? working.isEmpty, "it is on \(way as Any), and \(working) work")
    try require(searches.count - before <= 8, "it has searched \(searches.count - before) times on a calm network")
    if way == nil { try require(choice.reason == .blocked, "it stays on the relay for the reason \(choice.reason)") }
    scheduler.note(way.map { "ends \($0)" } ?? "ends on the relay")
  }

  private mutating func run(until end: Instant) throws {
    while now < end {
      switch choice.next(at: now) {
      case .search: try search()
      case .move(let kind): try move(to: kind)
      case .wait(let due):
        try require(due > now, "it waits for a time that has passed")
        now = agenda.map(\.time).reduce(min(due, end), min)
        while let index = agenda.firstIndex(where: { $0.time <= now }) { happen(agenda.remove(at: index).what) }
      }
    }
  }

  private mutating func search() throws {
    try require(way == nil && !isMoving, "it searches while it is not on the relay")
    try require(searches.last.map { now - $0.start >= PathChoice.pauses.first } != false, "it searches too often")
    searches.append((now, hasRelay ? working : []))
    let number = searches.count
    guard hasRelay else { return plan(.searchEnded(nil, search: number), after: roundTrip) }
    if working.contains(.punched) { plan(.found(.punched, search: number), after: roundTrip * 7) }
    if working.contains(.plain) { plan(.found(.plain, search: number), after: roundTrip * (6.5 + 2 * dice.fraction())) }
    plan(.searchEnded(.blocked, search: number), after: roundTrip * 9 + .seconds(3))
  }

  private mutating func move(to kind: PathChoice.Kind) throws {
    try require(way == nil && kind == searches.last?.ways.min(), "it moves to \(kind), which is not the best")
    isMoving = true
    plan(.control(kind), after: roundTrip)
  }

  private mutating func happen(_ what: Happening) {
    switch what {
    case .found(let kind, searches.count): _ = choice.noteFound(kind, at: now)
    case .searchEnded(let obstacle, searches.count): choice.noteSearchEnded(obstacle: obstacle, at: now)
    case .found, .searchEnded: break
    case .control(let kind):
      (way, isMoving) = (kind.flatMap { working.contains($0) ? $0 : nil }, false)
      if way != kind { scheduler.note("failed move") }
      choice.noteControl(isRelayed: way == nil, at: now)
    case .networkChange:
      changeNetwork()
      guard !isMoving, way.map(working.contains) != true else { return }
      if way != nil { scheduler.note("back on the relay") }
      // A reconnect may also find an open port by itself.
      happen(.control(dice.chance(0.2) && working.contains(.plain) ? .plain : nil))
    }
  }

  private mutating func changeNetwork() {
    working = Set([.plain, .punched].filter { _ in dice.chance(0.4) })
    hasRelay = dice.chance(0.8)
  }

  private mutating func plan(_ what: Happening, after delay: Duration) { agenda.append((now + delay, what)) }

  private func require(_ holds: Bool, _ complaint: @autoclosure () -> String) throws {
    guard holds else { throw TestFailure(complaint()) }
  }
}
