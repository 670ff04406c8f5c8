import Foundation
import P2PSystem
import TestSupport
import Testing

extension Faults {
  @Suite struct ChangingSources {
    private let site: Site
    private let original = noise(4.mebibytes)

    init() throws {
      site = try Site()
      try site.files.write("data", original)
      try site.files.write("other", noise(4.mebibytes, seed: 2))
    }

    private func send(_ source: String = "data", whileRunning script: String) async throws -> Child.Outcome {
      let receiver = try await site.receiver()
      let (sender, relay) = try await site.startAndStall([source], to: receiver, after: 1.mebibytes)
      try await site.shell(script)
      relay.resume()
      defer { withExtendedLifetime(relay) {} }
      return try await sender.finish()
    }

    private func send(_ name: String, always change: @escaping @Sendable () throws -> Void) async throws
      -> Child.Outcome
    {
      let receiver = try await site.receiver()
      let relay = try Relay(to: receiver.port)
      relay.onEachPiece(change)
      defer { withExtendedLifetime(relay) {} }
      return try await site.send([name], to: relay.address).run()
    }

    @Test(arguments: [
      "truncate -s 3000000 data",
      "truncate -s 10 data",
      "touch -r data time; dd if=other of=data conv=notrunc bs=1M; touch -r time data",
      "mv other data",
      "dd if=other of=data conv=notrunc bs=1k count=1; echo more >> data",
    ])
    func aSourceThatChangesArrivesInItsNewVersionAndNeverAsABlend(change: String) async throws {
      try await send(whileRunning: change).expect(0)
      // Between an edit and an append lies a version too.
      let new = try site.files.read("data")
      #expect(site.holds(new, at: "inbox/data") || site.holds(Array(new.prefix(original.count)), at: "inbox/data"))
      #expect(try site.inbox() == ["data"])
    }

    @Test func aSourceThatHasGrownArrivesWholeAndIsNotSentTwice() async throws {
      let outcome = try await send(whileRunning: "cat other >> data").expect(0)
      #expect(try site.holds(site.files.read("data"), at: "inbox/data"))
      // A stall that lasts long enough to break the connections has all that was under way sent again.
      let (sent, resent) = (try outcome.summary().count("wire_bytes"), outcome.events("reconnecting").count)
      #expect(sent < (10 + 4 * resent).mebibytes)
    }

    @Test(arguments: [("", 0), ("printf 12345678 | dd of=data conv=notrunc", 1)])
    func aSourceThatGrowsOnItsWayToAPipeIsNeverABlend(edit: String, code: Int) async throws {
      let large = noise(12.mebibytes)
      try site.files.write("data", large)
      let receiver = try await site.receiver(["--stdout"])
      let (sender, relay) = try await site.startAndStall(["data"], to: receiver, after: 1.mebibytes)
      try await site.shell("cat other >> data; \(edit)")
      relay.resume()
      try await sender.finish().expect(code)
      let output = try await receiver.process.finish().expect(code).outputBytes
      #expect(site.holds(output, at: "data") == (code == 0))
      withExtendedLifetime(relay) {}
    }

    @Test func aStagedFileThatIsRemovedFailsAndIsNotMadeUp() async throws {
      try await send(whileRunning: "until rm inbox/.p2pcp/*.part; do sleep 0.1; done").expect(3, saying: "data")
      #expect(!site.files.exists("inbox/data"))
    }

    @Test func anOldCopyThatIsEditedMeanwhileIsBackedUpWithItsEdit() async throws {
      try site.files.write("inbox/data", "old")
      try await send(whileRunning: "echo er >> inbox/data").expect(0)
      #expect(try site.holds(original, at: "inbox/data") && site.backupTexts(of: "data") == ["older\n"])
    }

    @Test func aNamedSourceThatVanishesFails() async throws {
      #expect(try await send(whileRunning: "rm data").expect(3, saying: "vanished").paths("failed") == ["data"])
      #expect(!site.files.exists("inbox/data"))
    }

    @Test func aFileThatVanishesFromAFolderIsOnlySkipped() async throws {
      try await site.shell("mkdir tree; mv data tree")
      #expect(try await send("tree", whileRunning: "rm tree/data").expect(0).paths("skipped") == ["tree/data"])
    }

    @Test(arguments: [1000, 300.kibibytes, 3.mebibytes])
    func aLogThatKeepsGrowingStillArrives(size: Int) async throws {
      let log = try FileHandle(forUpdating: URL(filePath: site.files.write("log", noise(size))))
      try log.seekToEnd()
      try await send("log") { try log.write(contentsOf: Data("one more line\n".utf8)) }.expect(0)
      let copy = try site.files.read("inbox/log")
      #expect(copy.count >= size)
      #expect(site.holds(Array(try site.files.read("log").prefix(copy.count)), at: "inbox/log"))
    }

    @Test func aSourceThatIsRewrittenDuringEachReadingFailsAndLeavesTheOldCopy() async throws {
      try site.files.write("inbox/data", "the old copy")
      let outcome = try await send("data") { [site] in try site.overwrite("data", at: 0, with: Machine.randomBytes(8)) }
      #expect(try outcome.expect(3, saying: "changed").paths("failed") == ["data"])
      #expect(try site.files.text("inbox/data") == "the old copy")
    }
  }
}
