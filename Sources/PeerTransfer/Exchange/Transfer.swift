import P2PSystem
import P2PWire

/// What every transfer has, at either end: its line to the peer, its counts and its one outcome.
final class Transfer: Sendable {
  enum End: String { case sender, receiver }

  struct Tally {
    var summary = Counts()
    /// Bytes that have crossed the link, or are holes.
    var moved: UInt64 = 0
    /// Bytes that the receiver had already.
    var spared: UInt64 = 0
    var filesSettled = 0
    var total: (bytes: UInt64, files: UInt64)?
    /// It has more to send than the control connection should carry.
    var needsStreams = false
    /// When the receiver said yes. Until then a person may be deciding, which is no time of the transfer's.
    var start: Seconds?
    /// Not yet given to the application.
    var reports: [SettledEntry] = []
  }

  let id: TransferID
  let end: End
  let tally = Locked(Tally())
  /// Rings when one of the transfer's own threads may have something to do.
  let bell = Bell()
  let outcome = Promise<Counts>()
  /// How many of its own threads are running.
  let threads = Locked(0)
  let observer = Locked(Observer())
  /// Held during each call of the observer, so that the calls come one at a time.
  let callbackTurn = Locked(())
  private let outbox: Outbox

  init(id: TransferID, end: End, outbox: Outbox) {
    self.id = id
    self.end = end
    self.outbox = outbox
  }

  var isOver: Bool { outcome.result != nil }

  /// Throws once the transfer is over, to stop work that nobody waits for any more.
  func proceed() throws {
    guard let result = outcome.result else { return }
    _ = try result.get()
    throw CancellationError()
  }

  func noteAcceptance() { tally.withLock { $0.start = $0.start ?? Machine.now } }

  func tellReceiver(_ message: SenderMessage) { outbox.post(.toReceiver(id, message)) }
  func tellSender(_ message: ReceiverMessage) { outbox.post(.toSender(id, message)) }

  func count(_ outcome: Outcome, size: UInt64, isFolder: Bool = false, path: @escaping @Sendable () -> BytePath) {
    let entry = SettledEntry(outcome: outcome, size: size, isFolder: isFolder, path: path)
    tally.withLock { tally in
      tally.summary.add(entry)
      if !isFolder { tally.filesSettled += 1 }
      if outcome != .passed { tally.reports.append(entry) }
    }
  }

  /// The receiver's word that all is settled. It is the only way to success, at either end.
  func finish(isDurable: Bool, resumedBytes: UInt64, keptTimes: Bool = true) {
    var summary = tally.withLock { tally in
      tally.summary.duration = .seconds(tally.start.map { Machine.now - $0 } ?? 0)
      return tally.summary
    }
    summary.isDurable = isDurable
    summary.keptTimes = keptTimes
    summary.resumedBytes = Int(resumedBytes)
    outcome.resolve(.success(summary)) {
      if end == .receiver {
        tellSender(.finished(isDurable: isDurable, resumedBytes: resumedBytes, keptTimes: keptTimes))
      }
    }
    bell.ring()
  }

  /// Ends the transfer for a cause at this end. The peer hears of it before anything else that follows from it.
  func abort(_ error: any Error) {
    let fault =
      error is CancellationError ? Fault(.cancelled, "the \(end) cancelled the transfer") : Fault(error, at: end)
    outcome.resolve(.failure(fault)) {
      if end == .sender { tellReceiver(.abort(fault)) } else { tellSender(.abort(fault)) }
    }
    bell.ring()
  }

  /// Ends the transfer for a cause that the peer knows, or cannot be told.
  func fail(_ fault: Fault) {
    outcome.resolve(.failure(fault))
    bell.ring()
  }
}

/// The sending half of a transfer, as the session's threads see it. Only `read` may wait, and only for a disk.
protocol Sending: AnyObject, Sendable {
  var transfer: Transfer { get }
  /// What it lacks when it has nothing to give.
  var awaited: Limiter { get }

  func handle(_ message: ReceiverMessage) throws
  /// The sender that takes over when the receiver wants the transfer as one stream.
  func inOrder() throws -> any Sending
  /// The extents of the next chunk, or none.
  func take(bytes: Int) -> [Extent]
  /// Fills the buffer, and returns the extents that it holds: all but those whose file has changed.
  func read(_ extents: [Extent], into buffer: UnsafeMutableRawBufferPointer) -> [Extent]
  func putBack(_ extents: [Extent])
}

/// The receiving half of a transfer. Only `store` may wait, and only for a disk.
protocol Receiving: AnyObject, Sendable {
  var transfer: Transfer { get }

  func handle(_ message: SenderMessage) throws
  /// Takes a chunk that has passed its check. The watch hears of each file, so that many slow ones make no stall.
  func store(_ bytes: UnsafeRawBufferPointer, as header: ChunkHeader, _ watch: Stopwatch) throws
}

/// A transfer's work on the disk, in steps that never wait for the peer or for each other.
///
/// In use each chore has a thread. In the simulation one thread takes the steps of all, in any order.
protocol Chore: AnyObject, Sendable {
  /// Returns false if there was nothing to do. A long step calls `proceed` between its disk calls.
  func step(now: Seconds, proceed: @escaping () throws -> Void) throws -> Bool
}

extension UInt64 {
  /// For sums of a peer's numbers, which must not trap.
  mutating func increase(by amount: UInt64) { self = Swift.min(self + amount, Limits.number) }
}
