import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire
import TestSupport

@testable import P2PExchange
@testable import P2PTransfers

/// One end of a session, on disks in memory, for a peer that may say anything. It accepts every offer, and has itself
/// offered a tree as transfer 0 and a stream as transfer 1. `Tools/fuzz/run` compiles this file too.
final class FuzzedExchange {
  /// The transfers that it has offered, then those that it has accepted.
  private(set) var transfers: [Transfer] = []
  private let exchange = SessionCore(features: .supported)
  private let disk = SimulatedDisk()
  private var steps: [(transfer: Transfer, run: (Instant) throws -> Bool)] = []
  private var publishers: [Publisher] = []
  private var now = Instant.at(0)
  private let (buffer, decompressor, watch) = (Buffer(size: Limits.inlineChunk), Decompressor(), ActivityTimer())
  /// The disk keeps its holes in memory.
  private let allowance = SizeLimit(limit: 4 << 20, spentBySession: Locked(0))

  init() throws {
    for folder in ["tree", "inbox", "inbox/m"] { disk.add(.folder, at: folder, mode: 0o755) }
    for file in ["tree/a", "inbox/old", "inbox/m/surplus"] { disk.add(.file, at: file, bytes: Array("abc".utf8)) }
    let (root, outgoing) = (disk.open(), exchange.outgoing)
    let plan = Walk.Plan(sources: [try Source("tree", as: nil, followsLinks: false, from: root)])
    let files = try outgoing.offer(Proposal(kind: .files, names: plan.sources[0].names)) {
      FileSender($0, folders: FolderCache(root: root), work: outgoing.work)
    }!
    let stream = try outgoing.offer(Proposal(kind: .stream, names: [Name(known: "s")])) {
      StreamSender($0, path: "s", work: outgoing.work)
    }!
    transfers = [files.transfer, stream.transfer]
    add(EntrySender(files, plan: plan, clock: { .at(0) }), to: files.transfer)
    var hasEnded = false
    add(to: stream.transfer) { _ in
      guard !hasEnded, try stream.write([1, 2, 3]) != nil else { return false }
      stream.end()
      hasEnded = true
      return true
    }
  }

  /// Takes the frames up to the first that breaks the protocol. Returns whether this end has always come to rest, has
  /// said only what a peer can read, has changed nothing outside its folder, and has ended every transfer.
  func withstands(_ frames: [ControlFrame]) -> Bool {
    var isSound = comesToRest()
    for frame in frames where exchange.ending.result == nil {
      do { try exchange.handle(Self.withChecksumMended(frame)) } catch { exchange.sayGoodbye(Fault(error)) }
      isSound = isSound && comesToRest()
    }
    exchange.end(nil)
    for publisher in publishers { publisher.windDown() }
    for transfer in transfers { transfer.deliverReports() }
    while let frame = exchange.control.state.withLock({ $0.log.nextToSend() }) {
      isSound = isSound && ControlFrame(whole: frame) != nil
    }
    return isSound && transfers.allSatisfy(\.isOver) && disk["tree/a"]?.bytes == Array("abc".utf8)
      && disk.tree.map(\.path).filter { !$0.hasPrefix("inbox") } == ["tree", "tree/a"]
  }

  /// Does the work of the session's threads, until there is none.
  private func comesToRest() -> Bool {
    for _ in 0..<10_000 {
      now += .seconds(1)
      var hasWorked = accept() || sendChunk() || exchange.incoming.storeInline(using: decompressor, watch)
      for (transfer, run) in steps where !transfer.isOver {
        do { hasWorked = try run(now) || hasWorked } catch { transfer.abort(error) }
      }
      if !hasWorked, exchange.messages.next() == nil { return true }
    }
    return false
  }

  private func accept() -> Bool {
    guard let offer = exchange.incoming.nextOffer() else { return false }
    let transfer = offer.transfer
    transfers.append(transfer)
    do {
      var rules = Destination.Rules()
      rules.isDryRun = offer.proposal.isDryRun
      let destination = try Destination(root: disk.open().open("inbox", .folder(following: false)), rules: rules)
      var terms = ReceiveTerms()
      (terms.sync, terms.sizeLimit) = (offer.proposal.sync, allowance)
      let workers = try PeerSender(of: offer, in: exchange).makeReceiver(&terms).makeWorkers(in: destination, terms)
      publishers.append(workers.publisher)
      for worker in workers.all { add(worker, to: transfer) }
    } catch {
      transfer.abort(error)
    }
    return true
  }

  private func sendChunk() -> Bool {
    guard let job = exchange.outgoing.take(bytes: Limits.inlineChunk, for: 0) else { return false }
    if job.sender.read(job.extents, into: buffer.bytes).isEmpty { exchange.outgoing.cancel(job.serial) }
    return true
  }

  private func add(_ worker: any DiskWorker, to transfer: Transfer) {
    add(to: transfer) { try worker.step(now: $0, noteProgress: transfer.throwIfOver) }
  }

  private func add(to transfer: Transfer, step: @escaping (Instant) throws -> Bool) { steps.append((transfer, step)) }

  /// No mutation guesses a checksum, so without this no changed chunk would be stored.
  private static func withChecksumMended(_ frame: ControlFrame) -> ControlFrame {
    guard case .chunk(var header, let payload) = frame else { return frame }
    header.checksum = Checksum(of: payload)
    return .chunk(header, payload: payload)
  }
}

extension ControlFrame {
  /// Whatever its length field says.
  init?(whole bytes: [UInt8]) {
    guard let frame = bytes.dropFirst(Framing.prefixSize).withUnsafeBytes({ try? ControlFrame(body: $0) }) else {
      return nil
    }
    self = frame
  }

  /// Leaves out the frames that cannot be decoded, so that those after them still count.
  static func all(in input: [UInt8]) -> [ControlFrame] {
    var (frames, rest) = ([ControlFrame](), input[...])
    while !rest.isEmpty {
      let size = Framing.prefixSize + rest.prefix(Framing.prefixSize).reduce(0) { $0 << 8 | Int($1) }
      if let frame = ControlFrame(whole: Array(rest.prefix(size))) { frames.append(frame) }
      rest = rest.dropFirst(size)
    }
    return frames
  }
}
