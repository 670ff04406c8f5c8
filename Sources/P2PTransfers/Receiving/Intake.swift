import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Starts the threads that take an accepted offer into a folder.
package struct Intake: Sendable {
  package let knock: PendingOffer
  package let exchange: Exchange
  let watches: Stopwatches
  package let writers: Writers
  let allowance: Allowance?

  private var transfer: Transfer { knock.transfer }

  package static func open(_ folder: BytePath, rules: Destination.Rules) throws -> Destination {
    let here = LinuxHandle.workingFolder
    do {
      if rules.isDryRun, try here.status(of: folder, following: true) == nil {
        return try Destination(missingBelow: here.open("/", .folder(following: true)), rules: rules)
      }
      return try Destination(root: here.makeFolders(folder, mode: 0o777), rules: rules)
    } catch {
      throw Fault(writing: "to \"\(folder)\"", error)
    }
  }

  /// `rules` may look at the disk.
  package func start(into folder: BytePath, rules: @escaping @Sendable () -> Destination.Rules) {
    let proposal = knock.proposal
    let canResume = proposal.kind != .stream || proposal.version != nil
    writers.add(transfer, of: exchange, canResume: canResume)
    let isHandedOver = Locked(false)
    transfer.start("receive", timedBy: watches) { watch in
      watch.lap(.disk)
      let destination = try Self.open(folder, rules: rules())
      if canResume { yieldWhileAway(to: destination) }
      guard proposal.kind != .stream else {
        return try StreamSink(
          transfer: transfer, proposal: proposal, destination: destination, incoming: exchange.incoming,
          allowance: allowance, mayBecomeFree: mayBecomeFree
        ).run(watch)
      }
      startChores(destination)
      isHandedOver.value = true
    } last: {
      if !isHandedOver.value { writers.remove(transfer) }
    }
  }

  @Sendable private func mayBecomeFree() -> Bool { writers.displaceThoseAway(for: exchange) }

  /// Another receiver on the same folder is in no `Writers` of this one, and asks for a lock through the stage.
  private func yieldWhileAway(to destination: Destination) {
    transfer.start("yield", timedBy: watches) { _ in
      while try transfer.outcome.wait(until: Machine.now + 0.25) == nil {
        if !exchange.isConnected, destination.hasWaitingWriter { throw Fault.displacedWhileAway }
      }
    }
  }

  private func startChores(_ destination: Destination) {
    let receiver = FileReceiver(transfer, incoming: exchange.incoming)
    let planner = Planner(
      receiver, destination: destination, comparesContents: knock.proposal.comparesContents, allowance: allowance,
      mayBecomeFree: mayBecomeFree)
    let publisher = Publisher(receiver, destination: destination)
    // The locks may only go once nobody can write any more.
    let running = Locked(3)
    @Sendable func last() {
      let isLast = running.withLock { running in
        running -= 1
        return running == 0
      }
      guard isLast else { return }
      transfer.bell.wait { receiver.state.withLock(\.writers) == 0 ? () : nil }
      publisher.windDown()
      writers.remove(transfer)
    }
    transfer.start("plan", planner, timedBy: watches, last: last)
    transfer.start("examine", Examiner(receiver, destination: destination), timedBy: watches, last: last)
    transfer.start("publish", publisher, timedBy: watches, reports: true, last: last)
  }
}
