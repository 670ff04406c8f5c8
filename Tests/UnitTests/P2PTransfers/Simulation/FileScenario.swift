import P2PSystem
import P2PWire

@testable import P2PExchange

/// A tree is sent again and again while things go wrong, and then once more.
struct FileScenario {
  private let scheduler: Scheduler
  private let world: World
  private let audit: Audit
  private let rehashesDamage: Bool
  /// A receiver whose sender was killed, and that has not noticed yet.
  private var lingering: FileRun?

  private var dice: Dice { scheduler.dice }

  init(_ scheduler: Scheduler, ignoresDataFlush: Bool = false, rehashesDamage: Bool = false) {
    (self.scheduler, self.rehashesDamage) = (scheduler, rehashesDamage)
    world = World(scheduler.dice)
    world.destination.ignoresDataFlush = ignoresDataFlush
    audit = Audit(world, scheduler)
  }

  mutating func play() throws {
    for _ in 0..<dice.number(1...4) {
      try run(.troubled(dice, rehashesDamage: rehashesDamage))
      guard lingering == nil else { continue }
      if dice.chance(0.15) { try cutPower() }
      if dice.chance(0.3), world.damageStage() { scheduler.note("damaged stage") }
      if dice.chance(0.15) { world.edit(stealthily: true) }
    }
    try endLingering()
    if dice.chance(0.2) { world.unpackNextRelease() }
    try run(calmScript())
    try cutPower()
    audit.checkTreeIsExact()
    if dice.chance(0.2) { scheduler.expect(try run(calmScript()) == 0, "wasteful: a finished tree is sent again") }
    try scheduler.verdict()
  }

  private func calmScript() -> FileRun.Script { .calm(dice, rehashesDamage: rehashesDamage) }

  /// Returns how many bytes of contents were sent.
  @discardableResult
  private mutating func run(_ script: FileRun.Script) throws -> Int {
    // Linux tells every process of a failed write-back; the simulated disk tells only the one that flushes.
    if case .diskError = script.mishap { try endLingering() }
    let run = try FileRun(script, world, audit, scheduler)
    let (earlier, displacement) = (lingering, scheduler.now + Limits.silence * dice.fraction())
    try scheduler.run {
      if scheduler.now > displacement { earlier?.loseContact() }
      return run.isOver
    }
    scheduler.note("run")
    if let mishap = run.mishap {
      scheduler.note("\(mishap)")
      audit.hasHadMishap = true
    }
    if earlier != nil { scheduler.note("two receivers") }
    switch run.mishap {
    case .senderKilled:
      try endLingering()
      lingering = run
      if dice.chance(0.6) { try endLingering() }
    case .receiverKilled, .powerCut:
      run.exit()
      lingering.take()?.exit()
      if run.mishap == .powerCut { try cutPower() }
    default:
      run.exit()
      try endLingering()
      try checkEnding(of: run, wasAlone: earlier == nil)
    }
    audit.checkNothingIsWrongOrLost()
    try scheduler.verdict()
    return run.link.bytesSent
  }

  private func checkEnding(of run: FileRun, wasAlone: Bool) throws {
    switch (run.sending?.outcome.result, run.receiving?.outcome.result, run.mishap) {
    case (.success(let summary), .success, let mishap):
      if summary.resumedBytes > 0 { scheduler.note("resume") }
      guard mishap == nil, wasAlone else { return }
      if summary.isComplete { try audit.checkStageIsGone() }
      guard !run.wasEdited else { return }
      if summary.deleted > 0 { scheduler.note("deletion") }
      let isComplete = run.sending?.countsSoFar.isComplete == true
      scheduler.expect(isComplete || audit.mayBeIncomplete, "incomplete: \(run.outcomes.value)")
      audit.checkTreeIsExact()
    case (.failure(let told as Fault), .failure(let cause as Fault), .diskError(let code)):
      scheduler.expect(told == cause && cause.text.hasSuffix("\(SystemError(code))"), "wrong cause: \(told), \(cause)")
    case (.failure(let told as Fault), _, .sourceError):
      scheduler.expect(told.code == .source, "wrong cause: \(told)")
    case (let sent, let received, let mishap):
      scheduler.expect(false, "wrong ending: \(sent as Any), \(received as Any) after \(mishap as Any)")
    }
  }

  private mutating func endLingering() throws {
    guard let run = lingering.take() else { return }
    run.loseContact()
    try scheduler.run { run.hasWoundDown }
    run.exit()
  }

  private func cutPower() throws {
    audit.notePowerCut()
    world.destination.losePower(dice)
    audit.checkNothingIsWrongOrLost()
    try scheduler.verdict()
  }
}
