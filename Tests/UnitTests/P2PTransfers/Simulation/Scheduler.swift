import P2PSystem
import TestSupport

/// Takes the steps of all that would be threads, on one thread, in an order and at times that the dice decide.
final class Scheduler {
  struct Failure: Error, CustomStringConvertible {
    let description: String
  }

  private final class Worker {
    let role: String
    let owner: ObjectIdentifier
    let step: () throws -> Bool
    var wakes = Instant.longAgo

    init(_ role: String, owner: ObjectIdentifier, step: @escaping () throws -> Bool) {
      (self.role, self.owner, self.step) = (role, owner, step)
    }
  }

  let dice: Dice
  private(set) var now = Instant.at(0)
  /// How often each thing worth seeing has happened.
  private(set) var events: [String: Int] = [:]
  private var failure: Failure?
  private var workers: [Worker] = []
  /// The roles whose steps are under way, each inside a disk call of the one before.
  private var busy: [String] = []
  private let pace: Duration
  private let stalls: Double
  private let overlap: Double

  init(seed: UInt64) {
    dice = Dice(seed: seed)
    (pace, stalls, overlap) = (
      .milliseconds(dice.pick([1, 20, 100])), dice.pick([0, 0.02, 0.1]), dice.pick([0, 0.1, 0.4])
    )
  }

  /// A step returns false if it had nothing to do. Workers with the same role never overlap.
  func add(_ role: String, for owner: AnyObject, step: @escaping () throws -> Bool) {
    workers.append(Worker(role, owner: ObjectIdentifier(owner), step: step))
  }

  func dismiss(_ owner: AnyObject) { workers.removeAll { $0.owner == ObjectIdentifier(owner) } }
  func dismissAll() { workers = [] }
  func isBusy(_ role: String) -> Bool { busy.contains(role) }
  func note(_ event: String) { events[event, default: 0] += 1 }

  /// Lets time pass for a worker that only waits.
  func skip(_ duration: Duration) -> Bool {
    now += duration
    return true
  }

  /// Never throws, since it may be called deep inside the code under test, which would catch that.
  func expect(_ condition: Bool, _ problem: @autoclosure () -> String) {
    if !condition, failure == nil { failure = Failure(description: problem()) }
  }

  func verdict() throws { if let failure { throw failure } }

  func run(until isDone: () -> Bool) throws {
    var (steps, lastWork) = (0, now)
    while !isDone() {
      if step() { (steps, lastWork) = (steps + 1, now) } else { now += .milliseconds(200) }
      expect(now - lastWork < .seconds(30), "stuck: nothing has happened for 30 s")
      expect(steps < 100_000, "stuck: the work never ends")
      try verdict()
    }
    try verdict()
  }

  /// Lets other workers get ahead of the one that calls this.
  func interleave() {
    guard (1...3).contains(busy.count), dice.chance(overlap / Double(busy.count)) else { return }
    for _ in 0..<dice.magnitude(upTo: 12) { _ = step() }
  }

  private func step() -> Bool {
    let workers = workers
    var (index, left) = (dice.number(0...workers.count), workers.count)
    while left > 0 {
      (index, left) = ((index + 1) % workers.count, left - 1)
      let worker = workers[index]
      guard worker.wakes <= now, busy.isEmpty || !isBusy(worker.role) else { continue }
      busy.append(worker.role)
      defer { busy.removeLast() }
      do {
        guard try worker.step() else { continue }
      } catch {
        expect(false, "\(worker.role): \(error)")
      }
      now += pace * dice.fraction()
      if dice.chance(stalls) { worker.wakes = now + min(pace * 100, .seconds(2)) * dice.fraction() }
      return true
    }
    return false
  }
}
