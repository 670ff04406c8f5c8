import P2PCodec
import P2PSystem
import P2PWire

/// What a proper peer might say to a `FuzzedExchange`, for mutations to start from. Each completes one transfer.
enum Conversations {
  static var all: [[ControlFrame]] {
    [sendingATree, mirroringATree, sendingALargeFile, sendingAStream, takingTheTree, takingTheStream]
  }

  private static let time = Timestamp(seconds: 5)
  private static let (a, b) = (Name(known: "a"), Name(known: "b"))

  private static var sendingATree: [ControlFrame] {
    let entries: [Entry] = [
      .folder(a, Attributes(mode: 0o755, modified: time)), .file(a, info(3)), .link(b, target: "..", modified: time),
      .endOfFolder, .file(Name(known: "old"), info(6)), .file(b, info(9)), .omitted(Name(known: "c"), .skipped("no")),
    ]
    let second = Attempt(entry: 3, number: 1)
    return [
      .toReceiver(0, .offer(Proposal(kind: .files, names: [a, b], count: 4))), .toReceiver(0, .entries(entries)),
      .toReceiver(0, .total(bytes: 18, files: 5)), .toReceiver(0, .endOfEntries),
      chunk(Extent(Attempt(entry: 1), 0..<3, .sealed), Extent(Attempt(entry: 3), 0..<2)),
      .toReceiver(0, .revise(second, info(4))), chunk(Extent(second, 2..<4)), chunk(Extent(second, 0..<2)),
      .toReceiver(0, .bottleneck(.network)), .toReceiver(0, .commit(second, nil)),
      .toReceiver(0, .withdraw(4, .skipped("gone"))),
    ]
  }

  private static var mirroringATree: [ControlFrame] {
    let top = Name(known: "m")
    var proposal = Proposal(kind: .files, names: [top])
    (proposal.sync.archives, proposal.sync.deletes, proposal.sync.mostDeletions) = (true, true, 9)
    var extras = Extras()
    extras.ownership = Ownership(owner: 300, group: 5, mode: 0o644)
    let owned = extras.block
    extras.hardLinkGroup = Extras.HardLinkGroup(key: Checksum(of: [1] as [UInt8]), count: 2)
    let entries: [Entry] = [
      .extended(.folder(top, Attributes(mode: 0o755, modified: time)), block: owned), .note(.top(depth: 1)),
      .note(.patterns(Array("*.o\0".utf8), isIgnoreFile: false)), .note(.leftOut(Name(known: "c"))),
      .extended(.file(a, info(3)), block: extras.block), .extended(.file(b, info(3)), block: extras.block),
      .endOfFolder,
    ]
    return [
      .toReceiver(0, .offer(proposal)), .toReceiver(0, .entries(entries)), .toReceiver(0, .endOfEntries),
      chunk(Extent(Attempt(entry: 1), 0..<3, .sealed)),
    ]
  }

  private static var sendingALargeFile: [ControlFrame] {
    let (size, attempt) = (Limits.largeFile + 1, Attempt(entry: 0))
    return [
      .toReceiver(0, .offer(Proposal(kind: .file, names: [a], size: size))),
      .toReceiver(0, .entries([.file(a, info(size))])), .toReceiver(0, .endOfEntries),
      chunk(Extent(attempt, 0..<3)), chunk(Extent(attempt, 3..<size, .hole)), .toReceiver(0, .commit(attempt, nil)),
    ]
  }

  private static var sendingAStream: [ControlFrame] {
    [
      .toReceiver(0, .offer(Proposal(kind: .stream, names: [a]))), chunk(Extent(Attempt(entry: 0), 3..<6)),
      .message([1, 2]), chunk(Extent(Attempt(entry: 0), 0..<4)), .toReceiver(0, .endOfStream(size: 6)), .goodbye(nil),
    ]
  }

  private static var takingTheTree: [ControlFrame] {
    let attempt = Attempt(entry: 1)
    return [
      .toSender(0, .credit(2048)), .toSender(0, .ask(attempt, .digest)),
      .toSender(0, .ask(attempt, .blocks(0..<3, scale: 10))), .toSender(0, .alreadyPresent(1)),
      .toSender(0, .want([Extent(attempt, 1..<3)])), .streamLost(0), .received([1]),
      .toSender(0, .ask(attempt, .commit)),
      .toSender(0, .settled([Settlement(1, .replaced(backup: BackupPlace(b))), Settlement(0, .passed)])),
      .toSender(0, .finished(Receipt(isDurable: true, resumedBytes: 1))),
    ]
  }

  private static var takingTheStream: [ControlFrame] {
    [
      .heartbeat(Heartbeat(framesReceived: 0, diskStall: .milliseconds(500), load: Load())),
      .toSender(1, .acceptInOrder(from: 1, window: 1 << 16)), .received([0]), .toSender(1, .consumed(4)),
      .messagesRead(0), .toSender(1, .settled([Settlement(0, .transferred)])),
      .toSender(1, .finished(Receipt(isDurable: true, resumedBytes: 1))),
    ]
  }

  private static func info(_ size: UInt64) -> FileInfo {
    let isLarge = size > Limits.largeFile
    return FileInfo(
      attributes: Attributes(mode: 0o644, modified: time), size: size,
      version: isLarge ? Checksum(of: [1] as [UInt8]) : nil, isSparse: isLarge)
  }

  private static func chunk(_ extents: Extent...) -> ControlFrame {
    let payload = [UInt8](repeating: 7, count: extents.reduce(0) { $0 + $1.payloadSize })
    let header = ChunkHeader(
      serial: 0, transfer: 0, extents: extents, checksum: Checksum(of: payload), wireSize: payload.count)
    return .chunk(header, payload: payload)
  }
}
