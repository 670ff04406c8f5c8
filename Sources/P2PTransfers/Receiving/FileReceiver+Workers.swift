import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

extension FileReceiver {
  struct Workers {
    let planner: ReceivePlanner
    let publisher: Publisher
    /// Most transfers have no work for these.
    let others: [any DiskWorker]

    var all: [any DiskWorker] { [planner, publisher] + others }
  }

  func makeWorkers(in destination: Destination, _ terms: ReceiveTerms) -> Workers {
    let context = ReceiveContext(terms, in: destination)
    let scanner = BasisScanner(for: checkerSignal)
    return Workers(
      planner: ReceivePlanner(self, context), publisher: Publisher(self, context),
      others: [ContentChecker(self, context, scanner), scanner, OrderedWriter(self, context)])
  }

  /// Opens the destination on the planner's thread. `last` runs once the receiver has let go of all its locks.
  package func start(
    _ terms: ReceiveTerms, timedBy timers: ActivityTimers, open: @escaping @Sendable () throws -> Destination,
    last: @escaping @Sendable () -> Void
  ) {
    let publisher = Locked<Publisher?>(nil)
    transfer.start("plan", timedBy: timers) { [self] timer in
      timer.begin(.disk)
      let workers = makeWorkers(in: try open(), terms)
      publisher.value = workers.publisher
      for worker in workers.others { transfer.startWhenWoken(worker, timedBy: timers) }
      transfer.start(workers.publisher, timedBy: timers)
      try transfer.run(workers.planner, timer)
    } last: { [self] in
      // The locks may only go once nobody can write any more.
      transfer.changes.wait { transfer.threadCount == 1 && state.withLock(\.writers) == 0 ? () : nil }
      publisher.withLock { $0.take() }?.windDown()
      last()
    }
  }
}
