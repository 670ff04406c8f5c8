import Glibc
import P2PSystem
import P2PWire

@testable import P2PExchange
@testable import P2PStorage
@testable import P2PTransfers

/// One run of the command: a sender and a receiver, until both have ended or one has died.
final class FileRun {
  enum Mishap: Equatable {
    case senderKilled, receiverKilled, powerCut
    case diskError(Int32)
    case sourceError
  }

  /// Is told of each step that a promise is about.
  protocol Watch: AnyObject {
    var hasFailedRead: Bool { get set }
    func checkPublished(_ path: String, _ inode: Inode)
    func checkAcknowledged(_ path: String)
    func checkMoved(_ path: String, _ source: Inode)
  }

  struct Script {
    var weather = SimulatedLink.Weather()
    var mishap: Mishap?
    /// It strikes at the receiver's so-manieth disk call of this kind, or of any.
    var trigger: (call: Program.Call?, count: Int) = (nil, 1)
    var edits = 0

    /// Nothing in it is beyond what a session mends by itself.
    static func calm(_ dice: Dice, rehashesDamage: Bool = false) -> Self {
      Self(weather: .init(accidents: dice.pick([0, 2, 6]), rehashesDamage: rehashesDamage))
    }

    static func troubled(_ dice: Dice, rehashesDamage: Bool = false) -> Self {
      var script = calm(dice, rehashesDamage: rehashesDamage)
      script.edits = dice.pick([0, 0, 0, 1, 2, 8])
      script.mishap = dice.pick([
        nil, .sourceError, .senderKilled, .senderKilled, .receiverKilled, .receiverKilled, .powerCut, .powerCut,
        .diskError(ENOSPC), .diskError(EIO),
      ])
      script.trigger = dice.pick([
        (nil, dice.number(1...250)), (.write, dice.number(1...20)), (.flush, dice.magnitude(upTo: 12)),
        (dice.pick(Program.Call.allCases), dice.magnitude(upTo: 12)),
      ])
      return script
    }
  }

  let link: SimulatedLink
  /// The mishap, once it has struck.
  private(set) var mishap: Mishap?
  private(set) var wasEdited = false
  private(set) var sending: Transfer?
  private(set) var receiving: Transfer?
  private(set) var hasWoundDown = false
  let outcomes = Locked<[Outcome]>([])
  let receiverProgram = Program()
  private let senderProgram = Program()
  private let world: World
  private let audit: any Watch
  private let scheduler: Scheduler
  private var script: Script

  private var dice: Dice { scheduler.dice }

  init(_ script: Script, _ world: World, _ audit: any Watch, _ scheduler: Scheduler) throws {
    (self.script, self.world, self.audit, self.scheduler) = (script, world, audit, scheduler)
    link = SimulatedLink(scheduler, weather: script.weather)
    try startSender()
    for program in [senderProgram, receiverProgram] { program.meanwhile = scheduler.interleave }
    senderProgram.onCall = { [unowned self] in sourceCall($0, on: $1) }
    receiverProgram.onCall = { [unowned self] call, _ in destinationCall(call) }
    receiverProgram.onRename = audit.checkPublished
    senderProgram.onRemove = audit.checkMoved
    scheduler.add("accept", for: self) { [self] in accept() }
  }

  var isOver: Bool { link.isCut || sending?.isOver == true && hasWoundDown && !hasReports }
  private var hasReports: Bool { sending?.tally.withLock(\.reports.isEmpty) == false }

  /// The receiver notices that the sender has gone, or makes way for its next run.
  func loseContact() {
    link.receiver.end(Fault(.lost, "lost contact"))
    if receiving == nil { hasWoundDown = true }
  }

  /// The processes end, and nothing of them is left.
  func exit() {
    (senderProgram.isAlive, receiverProgram.isAlive) = (false, false)
    link.receiver.incoming.close(Fault(.lost, "the process has ended"))
    scheduler.dismiss(self)
    scheduler.dismiss(link)
  }

  private func startSender() throws {
    let root = world.source.open(for: senderProgram)
    var plan = Walk.Plan(sources: [try Source(BytePath(World.top), as: nil, followsLinks: false, from: root)])
    (plan.sync, plan.features, plan.options.namesAccounts) = (world.sync, .supported, false)
    plan.excludes = Excludes(lines: [BytePath(World.excluded)])
    let removal =
      world.sync.removesSources ? SourceRemoval(peers: 1, isDryRun: false, hasMinimumAge: false).join() : nil
    let folders = FolderCache(root: root, followsLinks: false, hidden: nil, ownRemovals: removal?.ownRemovals)
    let outgoing = link.sender.outgoing
    let sender = try outgoing.offer(plan.proposal) {
      FileSender($0, folders: folders, work: outgoing.work, removal: removal)
    }!
    sending = sender.transfer
    sender.transfer.observer.withLock { $0.onEntry = { [outcomes] entry in outcomes.value.append(entry.outcome) } }
    scheduler.add("walk", for: self) { [self] in
      guard senderProgram.isAlive, hasReports else { return false }
      sender.transfer.deliverReports()
      return true
    }
    add(EntrySender(sender, plan: plan, clock: { [scheduler] in scheduler.now }), sender.transfer, senderProgram)
    add(DigestSender(sender), sender.transfer, senderProgram)
  }

  private func accept() -> Bool {
    guard let offer = link.receiver.incoming.nextOffer() else { return false }
    let (transfer, receiver) = (
      offer.transfer, FileReceiver(offer.transfer, from: PeerSender(of: offer, in: link.receiver))
    )
    link.receiver.incoming.install(receiver)
    receiving = transfer
    do {
      var terms = ReceiveTerms()
      (terms.sync, terms.features, terms.tops) = (world.sync, .supported, [[Name(known: World.top)]])
      terms.comparesContents = world.sync.removesSources || dice.chance(0.1)
      let destination = try world.openDestination(for: receiverProgram, &terms)
      let workers = receiver.makeWorkers(in: destination, terms)
      for worker in workers.all { add(worker, transfer, receiverProgram) }
      scheduler.add("publish", for: self) { [self, snapshot = terms.snapshot] in
        guard transfer.isOver, !hasWoundDown, !["plan", "check", "scan"].contains(where: scheduler.isBusy),
          receiver.state.withLock(\.writers) == 0
        else { return false }
        workers.publisher.windDown()
        snapshot?.leave()
        hasWoundDown = true
        return true
      }
    } catch {
      transfer.abort(Fault(writing: "to its folder", error))
      hasWoundDown = true
    }
    return true
  }

  /// Like its thread, a worker that has found nothing to do sleeps until it is woken or its timer is due.
  private func add(_ worker: any DiskWorker, _ transfer: Transfer, _ program: Program) {
    var idleAt: UInt64?
    scheduler.add(worker.name, for: self) { [self] in
      let seen = worker.signal.changes.count
      guard program.isAlive, !transfer.isOver, seen != idleAt || worker.timerInterval < .forever else { return false }
      defer { if worker is Publisher, program.isAlive { checkAcknowledgements(of: transfer) } }
      do {
        idleAt = try worker.step(now: scheduler.now, noteProgress: transfer.throwIfOver) ? nil : seen
        return idleAt == nil
      } catch {
        transfer.abort(error)
      }
      return true
    }
  }

  private func checkAcknowledgements(of transfer: Transfer) {
    let reports = transfer.tally.withLock { tally in
      defer { tally.reports = [] }
      return tally.reports
    }
    for report in reports.joined() {
      switch report.outcome {
      case .replaced:
        scheduler.note("backup")
        fallthrough
      case .transferred, .unchanged, .corrected: audit.checkAcknowledged("\(report.path)")
      default: break
      }
    }
  }

  /// A source that is appended to again and again.
  private var log: (file: Inode, appends: Int)?

  private func sourceCall(_ call: Program.Call, on inode: Inode) -> Int32? {
    // No call removes a file only if it is still the same.
    guard call != .remove else { return nil }
    if script.edits > 0, dice.chance(inode.kind == .file ? 0.08 : 0.01) {
      (script.edits, wasEdited) = (script.edits - 1, true)
      if dice.chance(0.3) { log = (inode, dice.number(2...8)) } else { world.edit(inode) }
    }
    if let (file, appends) = log, file === inode, appends > 0, dice.chance(0.3) {
      log = (file, appends - 1)
      world.append(to: file)
    }
    guard script.mishap == .sourceError, mishap == nil, dice.chance(0.03) else { return nil }
    mishap = .sourceError
    return EIO
  }

  private func destinationCall(_ call: Program.Call) -> Int32? {
    guard let planned = script.mishap, planned != .sourceError, script.trigger.call ?? call == call else { return nil }
    script.trigger.count -= 1
    guard script.trigger.count == 0 else { return nil }
    mishap = planned
    if case .diskError(let code) = planned {
      if call != .write, call != .flush { audit.hasFailedRead = true }
      return code
    }
    (link.isCut, senderProgram.isAlive, receiverProgram.isAlive) = (true, false, planned == .senderKilled)
    // A write can be torn by the death of its process.
    return planned != .senderKilled && call == .write ? EIO : nil
  }
}
