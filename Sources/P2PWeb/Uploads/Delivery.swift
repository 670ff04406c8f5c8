import P2PExchange
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// An accepted `WebTransfer` as the sender of one `FileReceiver`, which all its uploads share.
final class Delivery: SendingEnd {
  private struct State {
    /// Nil once nothing more may be announced.
    var receiver: FileReceiver?
    var nextID: EntryID = 0
    var weight: UInt64 = 0
    var credit = Limits.initialCredit
    var unsettled: [EntryID: @Sendable (Outcome) -> Void] = [:]
    /// The uploads that have arrived or are under way.
    var reserved: (bytes: UInt64, files: Int) = (0, 0)
    /// The versions of the tus uploads that have arrived, and those whose clients have yet to learn how they have ended:
    /// no more than were announced.
    var arrivals: Set<Checksum> = []
    var unconfirmed: [Checksum: Upload] = [:]
    var hasLeftDisk = false
  }

  let web: WebTransfer
  /// A batch ends when the page says so. Any other delivery ends with its one upload.
  let isBatch: Bool
  private let table: UploadTable
  private let sizeLimit: SizeLimit?
  private let state = Locked(State())

  private var transfer: Transfer { web.transfer }

  init(_ web: WebTransfer, isBatch: Bool, to inbox: Inbox, in table: UploadTable, timedBy timers: ActivityTimers) throws
  {
    (self.web, self.isBatch, self.table) = (web, isBatch, table)
    sizeLimit = inbox.sizeLimit.map { SizeLimit(limit: $0, spentBySession: Locked(0)) }
    try sizeLimit?.reach(web.subject.size ?? 0)
    let receiver = FileReceiver(web.transfer, from: self)
    state.withLock { $0.receiver = receiver }
    receiver.start(ReceiveTerms(), timedBy: timers) {
      try inbox.open(forPage: isBatch)
    } last: { [self] in
      state.withLock { ($0.receiver, $0.unsettled, $0.unconfirmed, $0.hasLeftDisk) = (nil, [:], [:], true) }
      transfer.changes.notify()
    }
  }

  /// Throws once the transfer is over, as it is when the disk has not answered in time.
  func wait<Found>(for look: () throws -> Found?) throws -> Found {
    try transfer.changes.wait {
      if let found = try look() { return found }
      try transfer.throwIfOver()
      web.noteHeard()
      return nil
    } every: {
      WebLimits.tick
    }!
  }

  /// Announces a file, or without a `plan` makes a folder that no file would bring. `onSettled` must not wait.
  @discardableResult
  func announce(_ names: [Name], _ plan: OrderedFile.Plan?, onSettled: @escaping @Sendable (Outcome) -> Void) throws
    -> OrderedFile?
  {
    let entries = plan?.entries ?? Entry.enclosing([], in: names[...])
    let weight = entries.reduce(0) { $0 + $1.weight }
    return try wait {
      try state.withLock { state -> OrderedFile?? in
        guard let receiver = state.receiver else { throw Fault(.lost, "that batch has ended") }
        guard state.weight + weight <= state.credit else { return nil }
        let file = plan.map { OrderedFile($0, for: receiver) { [transfer] _, _ in transfer.changes.notify() } }
        (state.weight, state.nextID) = (state.weight + weight, state.nextID + EntryID(names.count))
        state.unsettled[state.nextID - 1] = onSettled
        try receiver.announce(entries, file)
        if !isBatch { try receiver.handle(.endOfEntries) }
        return .some(file)
      }
    }
  }

  /// A client that has its answer finds no stage in the folder, unless a batch goes on or the disk is stuck.
  func waitToLeaveDisk() {
    let hasLeft = { [state] in state.withLock { $0.hasLeftDisk ? () : nil } }
    if (try? wait(for: hasLeft)) == nil { transfer.changes.wait(until: .now + .seconds(1), for: hasLeft) }
  }

  /// A file that the page has announced and never sent leaves the transfer incomplete.
  func endBatch() {
    try? state.withLock { $0.receiver.take() }?.handle(.endOfEntries)
    waitToLeaveDisk()
  }

  /// What was accepted is what was announced, and so no more may come.
  func reserve(_ bytes: UInt64, files: Int) throws {
    try state.withLock { state in
      let total = (bytes: state.reserved.bytes + bytes, files: state.reserved.files + files)
      try sizeLimit?.reach(total.bytes)
      guard total.bytes <= web.subject.size ?? Limits.number, total.files <= web.subject.files else {
        throw EntryFailure("it is more than the browser has announced")
      }
      state.reserved = total
    }
  }

  func release(fileOf bytes: UInt64) {
    state.withLock { $0.reserved = ($0.reserved.bytes - bytes, $0.reserved.files - 1) }
  }

  func noteArrival(of version: Checksum) { state.withLock { $0.arrivals.insert(version) } }

  func noteUnconfirmed(_ upload: Upload, as version: Checksum) {
    state.withLock { if !$0.hasLeftDisk { $0.unconfirmed[version] = upload } }
  }

  /// Waits for an upload of which all has come. A failure is thrown once, so that the next try can start again.
  func hasReceived(_ version: Checksum) throws -> Bool {
    if let upload = state.withLock({ $0.unconfirmed[version] }) {
      defer { state.withLock { $0.unconfirmed[version] = nil } }
      _ = try upload.progress()
    }
    return state.withLock { $0.arrivals.contains(version) }
  }

  // What the receiver tells and asks.

  func tell(_ message: ReceiverMessage) {
    switch message {
    case .credit(let credit): state.withLock { $0.credit = credit }
    case .settled(let settlements):
      for settlement in settlements {
        guard let onSettled = state.withLock({ $0.unsettled.removeValue(forKey: settlement.entry) }) else { continue }
        if settlement.outcome.hasArrived { web.noteArrival() }
        onSettled(settlement.outcome)
      }
    default: return
    }
    transfer.changes.notify()
  }

  var isBackedUp: Bool { false }
  var isAway: Bool { table.uploads(of: self).contains(where: \.isAway) }

  func giveWay() {
    for upload in table.uploads(of: self) where upload.isAway {
      upload.interrupt("the browser was away when another transfer began")
    }
  }

  func finish(_ receipt: Receipt) {
    if isBatch, transfer.tally.withLock(\.filesSettled) < web.subject.files {
      transfer.tally.withLock { $0.summary.isComplete = false }
      web.noteGivenUp()
    }
    web.complete(receipt)
    state.withLock { $0.hasLeftDisk = true }
    transfer.changes.notify()
  }
}
