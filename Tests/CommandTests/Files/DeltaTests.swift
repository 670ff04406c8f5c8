import TestSupport
import Testing

@Suite(.takesTurns) struct DeltaTests {
  let site: Site

  init() throws { site = try Site() }

  @Test func anInsertionCostsLittleMoreThanItsOwnBlock() async throws {
    var bytes = noise(16.mebibytes)
    try site.files.write("inbox/image", bytes)
    bytes.insert(contentsOf: "inserted!".utf8, at: 3_000_001)
    try site.files.write("image", bytes)
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    try await site.send(["image"], to: relay.address).run().expect(0)
    try site.expectCopy(of: "image")
    #expect(relay.bytes < 1.mebibytes)
    #expect(try site.backups(of: "image").map(\.count) == [16.mebibytes])
  }

  @Test(.bothWays) func anEditOfASmallFileCostsLittle() async throws {
    var bytes = noise(512.kibibytes)
    try site.files.write("inbox/notes", bytes)
    bytes.replaceSubrange(200_000..<200_050, with: noise(50, seed: 2))
    try site.files.write("notes", bytes)
    #expect(try await site.transfer(["notes", "-c"]).expect(0).summary().count("wire_bytes") < 40.kibibytes)
    try site.expectCopy(of: "notes")
  }

  @Test(arguments: 1...3 as ClosedRange<UInt64>)
  func filesEditedAtRandomArriveExactly(seed: UInt64) async throws {
    var random = SeededGenerator(seed: seed)
    for name in 0..<12 {
      var bytes = random.bytes(random.number(in: name < 4 ? 1.mebibytes...3.mebibytes : 100.kibibytes...1.mebibytes))
      try site.files.write("inbox/tree/\(name)", bytes)
      for _ in 0..<random.number(in: 1...6) { Self.edit(&bytes, &random) }
      try site.files.write("tree/\(name)", bytes)
    }
    try await site.transfer(["tree", "-c"], receiving: ["--on-conflict", "overwrite"]).expect(0)
    try site.expectCopy(of: "tree")
  }

  private static func edit(_ bytes: inout [UInt8], _ random: inout SeededGenerator) {
    let start = random.pick([0, bytes.count, random.number(in: 0...bytes.count), random.number(in: 0...bytes.count)])
    let length = random.number(in: 1...random.pick([1, 100, 400.kibibytes]))
    let range = start..<min(start + length, bytes.count)
    switch random.number(in: 0...4) {
    case 0: bytes.insert(contentsOf: random.bytes(length), at: start)
    case 1: bytes.removeSubrange(range)
    case 2: bytes.replaceSubrange(range, with: random.bytes(range.count))
    case 3: bytes.replaceSubrange(range, with: [UInt8](repeating: 0, count: length))
    default: bytes.insert(contentsOf: Array(bytes[range]), at: random.number(in: 0...bytes.count))
    }
  }
}
