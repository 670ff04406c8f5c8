import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire
import TestSupport
import Testing

@testable import P2PExchange
@testable import P2PTransfers

/// The stored transfer is of `disks/a.img`. It keeps bytes 0..<2000 and 3000..<4000, with rubbish between them.
struct UnfinishedTests {
  private static let key = "820c9867b4a78fe622f940e4ac9e8d51"
  private static let (manifest, part) = (".p2pcp/\(key).manifest", ".p2pcp/\(key).part")
  private static let size: UInt64 = 1 << 20 + 1000
  private static let version = Checksum(high: 0x0001_0203_0405_0607, low: 0x0809_0A0B_0C0D_0E0F)

  private let inbox: Scratch
  private let source = noise(Int(size))

  init() throws {
    inbox = try Scratch()
    try inbox.write(Self.manifest, fixtureBytes("Unfinished/\(Self.key).manifest"))
    try inbox.write(Self.part, fixtureBytes("Unfinished/\(Self.key).part"))
  }

  @Test func itIsListed() throws {
    let found = try Leftover.all(in: inbox.open(), discarding: false)
    #expect(found.map(\.path) == ["disks/a.img"] && found.map(\.size) == [Self.size])
    #expect(found.map(\.keptBytes) == [3000])
  }

  @Test func itsManifestIsWhatWouldBeWrittenNow() throws {
    let records = [0, 3000, 1000].map { (start: Int) in
      Manifest.Record(
        range: UInt64(start)..<UInt64(start + 1000), checksum: Checksum(of: Array(source[start..<start + 1000])))
    }
    let file = try inbox.open().open("new", .updateOrCreate(mode: 0o600))
    try Manifest(path: "disks/a.img", size: Self.size, version: Self.version).append(records, to: file)
    #expect(try inbox.read("new") == inbox.read(Self.manifest))
  }

  @Test func itIsResumed() throws {
    #expect(try resume().wanted == [2000..<3000, 4000..<Self.size])
    #expect(try inbox.read("disks/a.img").isSame(as: source) && !inbox.exists(".p2pcp"))
  }

  @Test(arguments: [(part, 3500), (manifest, 115)])
  func damageCostsOnlyTheRangeThatItTouches(file: String, offset: Int) throws {
    var bytes = try inbox.read(file)
    bytes[offset] ^= 1
    try inbox.write(file, bytes)
    #expect(try resume().wanted == [2000..<Self.size])
    #expect(try inbox.read("disks/a.img").isSame(as: source))
  }

  @Test func aDamagedFormatNumberDoesNotPassForANewerOne() throws {
    let file = try inbox.open().open(BytePath(Self.manifest), .update)
    try file.write([2], at: 15)
    #expect(try Manifest(readingFrom: file) == nil)
  }

  @Test func aNewerManifestIsRefusedAndLeftUntouched() throws {
    try inbox.write(Self.manifest, fixtureBytes("Unfinished/newer.manifest"))
    let before = try [Self.manifest, Self.part].map(inbox.read)
    let (wanted, outcomes) = try resume()
    #expect(wanted.isEmpty && !inbox.exists("disks/a.img"))
    #expect(outcomes.contains { if case .failed(let reason) = $0 { reason.contains("a newer p2pcp") } else { false } })
    #expect(throws: Fault.self) { try Leftover.all(in: inbox.open(), discarding: true) }
    #expect(try [Self.manifest, Self.part].map(inbox.read) == before)
  }

  /// Plays the sender to a real receiver. A real sender could not: its version of a file depends on the inode.
  private func resume() throws -> (wanted: [Range<UInt64>], outcomes: [Outcome]) {
    let (core, destination) = (SessionCore(), try Destination(root: inbox.open(), rules: Destination.Rules()))
    try core.handle(.toReceiver(0, .offer(Proposal(kind: .files, names: []))))
    let (control, offer) = (core.control, try #require(core.incoming.nextOffer()))
    let receiver = FileReceiver(offer.transfer, from: PeerSender(of: offer, in: core))
    let workers = receiver.makeWorkers(in: destination, ReceiveTerms())
    defer { workers.publisher.windDown() }
    let attributes = Attributes(mode: 0o644, modified: Timestamp(seconds: 0))
    let info = FileInfo(attributes: attributes, size: Self.size, version: Self.version, isSparse: false)
    try receiver.handle(
      .entries([.folder(Name(known: "disks"), nil), .file(Name(known: "a.img"), info), .endOfFolder]))
    try receiver.handle(.endOfEntries)

    var (wanted, outcomes) = (RangeSet(), [Outcome]())
    for now in 0..<100 where !receiver.transfer.isOver {
      for worker in workers.all where !receiver.transfer.isOver { _ = try worker.step(now: .at(Double(now))) {} }
      while let frame = control.state.withLock({ $0.log.nextToSend() }) {
        switch try ControlFrame(decoding: frame.dropFirst(Framing.prefixSize)) {
        case .toSender(_, .want(let extents)):
          for extent in extents {
            wanted.insert(extent.range)
            try send(extent, to: receiver)
          }
        case .toSender(_, .ask(let attempt, .commit)): try receiver.handle(.commit(attempt, nil))
        case .toSender(_, .settled(let settlements)): outcomes += settlements.map(\.outcome)
        default: break
        }
      }
    }
    #expect(receiver.transfer.isOver)
    return (wanted.ranges, outcomes)
  }

  private func send(_ extent: Extent, to receiver: FileReceiver) throws {
    try source[Int(extent.range.lowerBound)..<Int(extent.range.upperBound)].withUnsafeBytes { bytes in
      let header = ChunkHeader(
        serial: 0, transfer: 0, extents: [extent], checksum: Checksum(of: bytes), wireSize: bytes.count)
      try receiver.store(bytes, as: header, ActivityTimer())
    }
  }
}
