import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Starts the threads that take an accepted offer into a folder.
package struct ReceiveOperation: Sendable {
  let offer: PendingOffer
  let core: SessionCore
  let timers: ActivityTimers
  let receives: ActiveReceives
  let sizeLimit: SizeLimit?

  package init(
    _ offer: PendingOffer, in core: SessionCore, timers: ActivityTimers, receives: ActiveReceives, sizeLimit: SizeLimit?
  ) {
    (self.offer, self.core, self.timers, self.receives, self.sizeLimit) = (offer, core, timers, receives, sizeLimit)
  }

  private var transfer: Transfer { offer.transfer }

  package static func open(_ folder: BytePath, rules: Destination.Rules, sibling: Destination? = nil) throws
    -> Destination
  {
    let here = LinuxHandle.workingFolder
    do {
      if rules.isDryRun, try here.status(of: folder, following: true) == nil {
        return try Destination(root: here.open("/", .folder(following: true)), isMissing: true, rules: rules)
      }
      return try Destination(root: here.makeFolders(folder, mode: 0o777), rules: rules, sibling: sibling)
    } catch {
      throw Fault(writing: "to \"\(folder)\"", error)
    }
  }

  /// `rules` may look at the disk.
  package func start(
    into folder: BytePath, terms: ReceiveTerms, rules: @escaping @Sendable () throws -> Destination.Rules
  ) {
    let proposal = offer.proposal
    let clockOffset = proposal.time.map { Timestamp.now - $0 } ?? .zero
    let canResume = proposal.kind != .stream || proposal.version != nil
    receives.add(transfer, of: core, canResume: canResume)
    let isHandedOver = Locked(false)
    transfer.start("receive", timedBy: timers) { timer in
      timer.begin(.disk)
      let destination = try Self.open(folder, rules: rules())
      if canResume { yieldWhileAway(to: destination) }
      guard proposal.kind != .stream else {
        return try StreamFileWriter(
          transfer: transfer, proposal: proposal, destination: destination, incoming: core.incoming,
          sizeLimit: sizeLimit, features: core.features, displaceAbsent: displaceAbsent
        ).run(timer)
      }
      var terms = terms
      (terms.features, terms.clockOffset) = (core.features, clockOffset)
      startWorkers(destination, terms)
      isHandedOver.value = true
    } last: {
      if !isHandedOver.value { receives.remove(transfer) }
    }
  }

  @Sendable private func displaceAbsent() { receives.displaceThoseAway(for: core) }

  /// Another receiver on the same folder is in no `ActiveReceives` of this one, and asks for a lock through the stage.
  private func yieldWhileAway(to destination: Destination) {
    transfer.start("yield", timedBy: timers) { _ in
      while try transfer.outcome.wait(until: .now + .milliseconds(250)) == nil {
        if !core.isConnected, destination.hasWaitingWriter { throw Fault.displacedWhileAway }
      }
    }
  }

  private func startWorkers(_ destination: Destination, _ terms: ReceiveTerms) {
    var terms = terms
    let names = offer.proposal.names.filter { name in
      terms.expectation.map { (try? $0.admit(name, isFolder: true))?.isWholeFolder == true } != false
    }
    terms.tops = names.map { offer.proposal.folder + [$0] }
    let mirror = Mirror(terms, in: destination)
    let receiver = FileReceiver(transfer, incoming: core.incoming)
    let planner = ReceivePlanner(
      receiver, destination: destination, mirror: mirror, comparesContents: offer.proposal.comparesContents,
      sizeLimit: sizeLimit,
      displaceAbsent: displaceAbsent)
    let publisher = Publisher(receiver, destination: destination, mirror: mirror)
    // The locks may only go once nobody can write any more.
    let (workers, ended) = (4, Locked(0))
    @Sendable func last() {
      guard ended.withLock({ $0.takeNext() }) == workers - 1 else { return }
      transfer.changes.wait { receiver.state.withLock(\.writers) == 0 ? () : nil }
      publisher.windDown()
      receives.remove(transfer)
    }
    transfer.start("plan", planner, timedBy: timers, last: last)
    transfer.start("check", ContentChecker(receiver, destination: destination), timedBy: timers, last: last)
    transfer.start("scan", BasisScanner(receiver), timedBy: timers, last: last)
    transfer.start("publish", publisher, timedBy: timers, reports: true, last: last)
  }
}
