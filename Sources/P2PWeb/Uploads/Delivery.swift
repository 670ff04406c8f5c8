import P2PExchange
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// The receiving end of an accepted `WebTransfer`: what all its uploads share.
final class Delivery: Sendable {
  let web: WebTransfer
  /// A batch ends when the page says so. Any other delivery ends with its one upload.
  let isBatch: Bool
  let inbox: Inbox
  private let rules: Destination.Rules
  private let sizeLimit: SizeLimit?
  private let first = Locked<Destination?>(nil)
  /// The uploads that have arrived or are under way.
  private let reserved = Locked<(bytes: UInt64, files: Int)>((0, 0))
  /// The versions of the tus uploads that have arrived: no more than were announced.
  private let arrivals = Locked<Set<Checksum>>([])

  init(_ web: WebTransfer, isBatch: Bool, to inbox: Inbox, rules: Destination.Rules, sizeLimit: Int?) throws {
    (self.web, self.isBatch, self.inbox, self.rules) = (web, isBatch, inbox, rules)
    self.sizeLimit = sizeLimit.map { SizeLimit(limit: $0, spentBySession: Locked(0)) }
    try self.sizeLimit?.reach(web.subject.size ?? 0)
  }

  /// Each upload has its own, and with it its own locks and its own view of the folders.
  func openDestination() throws -> Destination {
    try first.withLock { first in
      let destination = try inbox.open(under: rules, sibling: first)
      first = first ?? destination
      return destination
    }
  }

  /// What was accepted is what was announced, and so no more may come.
  func reserve(_ bytes: UInt64, files: Int) throws {
    try reserved.withLock { reserved in
      let total = (bytes: reserved.bytes + bytes, files: reserved.files + files)
      try sizeLimit?.reach(total.bytes)
      guard total.bytes <= web.subject.size ?? Limits.number, total.files <= web.subject.files else {
        throw EntryFailure("it is more than the browser has announced")
      }
      reserved = total
    }
  }

  func release(fileOf bytes: UInt64) { reserved.withLock { $0 = ($0.bytes - bytes, $0.files - 1) } }

  func noteArrival(of version: Checksum) { arrivals.withLock { _ = $0.insert(version) } }
  func hasReceived(_ version: Checksum) -> Bool { arrivals.withLock { $0.contains(version) } }

  /// Makes a folder that no file would bring.
  func makeFolder(_ names: [Name], _ timer: DiskTimer, for connection: Connection) throws {
    do {
      let isNew = try timer.run(for: connection, in: web) {
        let destination = try openDestination()
        let folder = try names.reduce(destination.root) { try destination.enter($1, in: $0, nil) }
        let write = DurableWrite(to: destination)
        write.add(namesIn: folder)
        try write.commit(timer.noteProgress) {}
        return folder.isNew
      }
      web.noteArrival()
      if isNew { web.settle(BytePath(names), as: .transferred, size: 0, isFolder: true) }
      noteSettled()
    } catch {
      throw fail(BytePath(names), size: 0, because: error)
    }
  }

  /// Reports an error as one entry's, or ends the transfer with it. Returns what to tell the browser.
  func fail(_ path: BytePath, size: UInt64, because error: any Error) -> any Error {
    do {
      let failure = try EntryFailure(error, at: path)
      web.settle(path, as: failure.outcome, size: size)
      noteSettled()
      return failure
    } catch {
      web.refuse(because: error)
      return error
    }
  }

  func noteSettled() { if !isBatch { web.complete(isDurable: rules.flushes) } }

  /// A file that the page has announced and never sent leaves the transfer incomplete.
  func endBatch() {
    if web.transfer.tally.withLock({ $0.filesSettled }) < web.subject.files {
      web.transfer.tally.withLock { $0.summary.isComplete = false }
      web.noteGivenUp()
    }
    web.complete(isDurable: rules.flushes)
  }
}
