import P2PSystem
import P2PWire

@testable import P2PExchange
@testable import P2PStorage
@testable import P2PTransfers

/// A stream goes through its window over a link that breaks, between a writer and a reader of uneven pace.
final class StreamScenario {
  private let scheduler: Scheduler
  private let link: SimulatedLink
  private let bytes: [UInt8]
  /// What the receiver has from an earlier run.
  private let start: Int
  private var written: Int?
  private var hasEnded = false
  private var receiver: StreamReceiver?
  /// Set if the stream becomes a file, in place of an older one.
  private var disk: SimulatedDisk?

  private var dice: Dice { scheduler.dice }

  init(_ scheduler: Scheduler, rehashesDamage: Bool = false) {
    let dice = scheduler.dice
    self.scheduler = scheduler
    link = SimulatedLink(scheduler, weather: .init(accidents: dice.pick([0, 3, 8]), rehashesDamage: rehashesDamage))
    bytes = dice.bytes(dice.pick([0, 1, 256 << 10, dice.number(0...1_500_000), dice.number(0...1_500_000)]))
    start = dice.chance(0.3) ? dice.number(0...bytes.count) : 0
    if start == 0, !bytes.isEmpty, dice.chance(0.6) { disk = SimulatedDisk() }
    disk?.add(.file, at: "pipe", mode: 0o600, bytes: Array("old".utf8))
    disk?.flush()
  }

  func play() throws {
    let outgoing = link.sender.outgoing
    let sender = try outgoing.offer(Proposal(kind: .stream, names: [Name(known: "pipe")])) {
      StreamSender($0, path: "pipe", work: outgoing.work)
    }!
    scheduler.add("write", for: self) { [self] in try write(to: sender) }
    scheduler.add("read", for: self) { [self] in try disk.map(accept) ?? read() }
    defer { link.receiver.incoming.close(Fault(.lost, "the process has ended")) }
    try scheduler.run { sender.transfer.isOver }
    let summary = try sender.transfer.outcome.result?.get()
    scheduler.expect(summary?.bytes == bytes.count && summary?.files == 1, "wrong ending: \(summary as Any)")
    if let disk {
      disk.losePower(dice)
      let backups = disk.tree.filter { $0.path.hasSuffix("/pipe") }.map(\.inode.bytes)
      scheduler.expect(disk["pipe"]?.bytes.equals(bytes) == true, "wrong bytes: the file is not the stream")
      scheduler.expect(disk["pipe"]?.mode == 0o600 && backups == [Array("old".utf8)], "lost: the old file or its mode")
    }
    try scheduler.verdict()
  }

  private func accept(onto disk: SimulatedDisk) throws -> Bool {
    guard let offer = link.receiver.incoming.nextOffer() else { return false }
    var terms = ReceiveTerms()
    let (receiver, program) = (try PeerSender(of: offer, in: link.receiver).makeReceiver(&terms), Program())
    let destination = try Destination(root: disk.open(for: program), rules: Destination.Rules())
    program.meanwhile = scheduler.interleave
    for worker in receiver.makeWorkers(in: destination, terms).all {
      scheduler.add("receiver's " + worker.name, for: self) { [scheduler] in
        defer { offer.transfer.deliverReports() }
        return try !offer.transfer.isOver && worker.step(now: scheduler.now) {}
      }
    }
    return true
  }

  private func write(to sender: StreamSender) throws -> Bool {
    guard !hasEnded, let offset = try written ?? sender.startingOffset().map(Int.init) else { return false }
    if offset == bytes.count {
      sender.end()
      hasEnded = true
      return true
    }
    guard let count = try sender.write(bytes[offset...].prefix(dice.magnitude(upTo: 1 << 20))) else { return false }
    written = offset + count
    return true
  }

  private func read() throws -> Bool {
    guard let receiver else {
      guard let offer = link.receiver.incoming.nextOffer() else { return false }
      receiver = PeerSender(of: offer, in: link.receiver).acceptInOrder(from: UInt64(start))
      return true
    }
    guard !receiver.transfer.isOver, let available = try receiver.available() else { return false }
    let offset = Int(receiver.offset)
    if available.isEmpty {
      scheduler.expect(offset == bytes.count, "wrong bytes: the stream ends at \(offset) of \(bytes.count)")
      receiver.finish(as: "pipe")
      return true
    }
    // The bytes must stay as they are for as long as the reader has them.
    scheduler.interleave()
    let part = Array(available.part(from: 0, count: min(available.count, dice.magnitude(upTo: 4 << 20))))
    scheduler.expect(Array(bytes[offset...].prefix(part.count)).equals(part), "wrong bytes: at \(offset) of the stream")
    receiver.consume(part.count)
    return true
  }
}
