import P2PSystem
import P2PTransfers
import P2PWire
import TestSupport
import Testing

struct PieceCutterTests {
  private static let pieceSize = 256 << 10

  private func want(_ entry: EntryID, _ range: Range<UInt64>, inode: UInt64? = nil) -> PieceCutter.Want {
    let identity = FileIdentity(device: 1, inode: inode ?? entry)
    return PieceCutter.Want(
      Extent(Attempt(entry: entry), range), version: FileStatus(identity: identity, kind: .file, mode: 0))
  }

  private func cutAll(_ wants: [[PieceCutter.Want]]) -> [[PieceCutter.Part]] {
    var (cutter, rest, pieces) = (PieceCutter(pieceSize: Self.pieceSize), wants.map { $0[...] }, [[PieceCutter.Part]]())
    for member in wants.indices { cutter.add(member) }
    while true {
      cutter.refill { rest[$0].popFirst().map { [$0] } ?? [] }
      guard case let parts = cutter.cut(), !parts.isEmpty else { return pieces }
      pieces.append(parts)
    }
  }

  @Test(arguments: 0..<30 as Range<UInt64>) func eachGetsWhatItWantsAndTheUnionIsCutOnce(seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    let sizes = (0..<40).map { _ in random.chance(0.1) ? random.number(in: 1...3 << 20) : random.number(in: 1...30_000)
    }
    let wants = (0..<random.number(in: 1...6)).map { _ in
      zip(EntryID(0)..., sizes).filter { _ in random.chance(0.7) }.map { entry, size in
        want(entry, (random.chance(0.3) ? UInt64(random.number(in: 0...size - 1)) : 0)..<UInt64(size))
      }
    }
    func byEntry(_ wants: some Sequence<PieceCutter.Want>) -> [EntryID: RangeSet] {
      wants.reduce(into: [:]) { $0[$1.extent.attempt.entry, default: RangeSet()].insert($1.extent.range) }
    }
    let pieces = cutAll(wants)
    for (member, wanted) in wants.enumerated() {
      #expect(byEntry(pieces.joined().joined().filter { $0.member == member }.map(\.want)) == byEntry(wanted))
    }
    let pieceSizes = pieces.map { $0.reduce(0) { $0 + $1[0].want.extent.range.count } }
    #expect(pieceSizes.allSatisfy { $0 <= Self.pieceSize })
    #expect(pieceSizes.reduce(0, +) == byEntry(wants.joined()).values.reduce(0) { $0 + Int($1.count) })
  }

  @Test func twoVersionsOfAFileShareNothing() {
    let parts = cutAll([[want(0, 0..<9)], [want(0, 0..<9, inode: 7)]]).joined()
    #expect(parts.map { $0.map(\.member) } == [[0], [1]])
  }

  @Test func aMemberWithoutWantsIsWaitedForOnlyAMoment() {
    var cutter = PieceCutter(pieceSize: Self.pieceSize)
    for member in 0..<2 { cutter.add(member) }
    cutter.refill { $0 == 0 ? [want(0, 0..<1 << 30)] : [] }
    #expect([0, 0.5, 1, 1.1].map { cutter.isReady(at: .at($0)) } == [false, false, true, true])
  }

  @Test func aLatecomerCatchesUpWhileTheOthersGoOn() {
    var cutter = PieceCutter(pieceSize: Self.pieceSize)
    func cut(_ count: Int, joining member: MemberID) -> [[MemberID]] {
      var wants = [want(0, 0..<1 << 30)]
      cutter.add(member)
      cutter.refill { $0 == member ? exchange(&wants, with: []) : [] }
      return (0..<count).map { _ in cutter.cut()[0].map(\.member) }
    }
    _ = cut(10, joining: 0)
    let pieces = cut(20, joining: 1)
    #expect(pieces.prefix(5) == [[1], [1], [1], [1], [0]])
    #expect(pieces.last == [0, 1])
  }
}
