import Foundation
import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire
import TestSupport
import Testing

extension Faults {
  @Suite struct Reruns {
    @Test func aByteChangedBehindTheSameSizeAndTimeStillArrives() async throws {
      let site = try Site()
      var contents = noise(4.mebibytes)
      try site.files.write("film", contents)
      try await site.leaveUnfinished("film", keeping: 2.mebibytes)
      contents[1000] ^= 1
      try await site.shell("touch -r film time")
      try site.overwrite("film", at: 1000, with: [contents[1000]])
      try await site.shell("touch -r time film")

      let receiver = try await site.receiver()
      try await site.send(["film"], to: receiver.address).run().expect(0)
      #expect(site.holds(contents, at: "inbox/film"))
      #expect(try site.inbox() == ["film"])
    }

    /// Damages what one killed transfer has left in each of many ways, and runs it again after each.
    private func rerun(afterEach damages: (_ manifest: [UInt8], _ part: [UInt8]) -> [([UInt8]?, [UInt8]?)]) async throws
    {
      let site = try Site()
      let contents = noise(1100.kibibytes)
      try site.files.write("f", contents)
      try await site.leaveUnfinished("f", keeping: 256.kibibytes, chunkSize: "256K")
      let paths = (manifest: try site.staged("manifest"), part: try site.staged("part"))
      let all = damages(try site.files.read(paths.manifest), try site.files.read(paths.part))
      try await site.shell("rm -r inbox/.p2pcp")
      let receiver = try await site.receiver(["--no-sync"])
      for (number, (manifest, part)) in all.enumerated() {
        if let manifest { try site.files.write(paths.manifest, manifest) }
        if let part { try site.files.write(paths.part, part) }
        try await site.send(["f"], to: receiver.address).run().expect(0)
        try #require(site.holds(contents, at: "inbox/f"), "after damage \(number)")
        try #require(!site.files.exists("inbox/.p2pcp"), "after damage \(number)")
        try FileManager.default.removeItem(atPath: site.files["inbox/f"])
      }
    }

    @Test func aManifestCutAtAnyLengthCostsOnlyAResend() async throws {
      try await rerun { manifest, part in
        (0...manifest.count).map { (Array(manifest.prefix($0)), part) } + [(nil, part)]
      }
    }

    @Test func flippedBytesInTheManifestOrThePartialFileCostOnlyAResend() async throws {
      func flipping(_ offset: Int, of bytes: [UInt8]) -> [UInt8] {
        var flipped = bytes
        flipped[offset] ^= 0x41
        return flipped
      }
      try await rerun { manifest, part in
        let cut: [[UInt8]?] = [nil, [], Array(part.prefix(1000)), part + noise(2.mebibytes, seed: 2)]
        let flipped = [0, 70_000, part.count - 1].map { flipping($0, of: part) }
        return stride(from: 0, to: manifest.count, by: 7).map { (flipping($0, of: manifest), part) }
          + (cut + flipped).map { (manifest, $0) }
      }
    }

    @Test func whatIsMissingOfAHugeFileFlowsBeforeTheRestIsChecked() async throws {
      let site = try Site()
      let (start, size, piece) = (noise(2.mebibytes), 16_384.mebibytes, 1.mebibytes)
      try site.files.write("image", start)
      try await site.shell("truncate -s \(size) image")
      try await site.leaveUnfinished("image", keeping: 64.kibibytes)
      // As if all the zeros had been sent too, which leaves 16 GiB to check and takes no room.
      let part = try site.staged("part")
      try await site.shell("truncate -s \(size) \(part)")
      let log = try site.files.open().open(BytePath(site.staged("manifest")), .update)
      let zeros = Checksum(of: Array(repeating: 0, count: piece))
      let records = stride(from: start.count, to: size, by: piece).map {
        Manifest.Record(range: UInt64($0)..<UInt64($0 + piece), checksum: zeros)
      }
      try #require(try Manifest(readingFrom: log)).append(records, to: log)

      let receiver = try await site.receiver()
      let sender = try await site.send(["image"], to: receiver.address).start()
      let copy = try site.files.open().open(BytePath(part), .read(following: false))
      try await waitUntil("the missing data: \(sender.errors)") {
        try Data(copy.read(start.count, at: 0)) == Data(start)
      }
      #expect(try #require(receiver.process.figure("rchar", in: "io")) < size / 2)
    }

    @Test func partialsListsAndDiscardsWhatHasStoppedAndNeverWhatRuns() async throws {
      let site = try Site()
      try site.files.write("stopped", noise(2.mebibytes))
      try site.files.write("running", noise(8.mebibytes, seed: 2))
      let kept = try await site.leaveUnfinished("stopped", keeping: 1.mebibytes)
      let receiver = try await site.receiver()
      let (sender, relay) = try await site.startSlowly(["running"], to: receiver)
      func statuses(_ options: [String] = []) async throws -> [String] {
        try await site.partials(options).compactMap { row in
          row.text("path").map { "\($0) \(row.text("status") ?? "")" }
        }
        .sorted()
      }
      try await waitUntil("both to be listed") { try await statuses() == ["running running", "stopped stopped"] }
      let row = try #require(await site.partials().first { $0.text("path") == "stopped" })
      #expect(row.number("size") == 2.mebibytes && row.number("kept_bytes") == kept)
      #expect(try await statuses(["--discard"]) == ["running running", "stopped discarded"])

      relay.unthrottle()
      try await sender.finish().expect(0)
      #expect(site.holds(try site.files.read("running"), at: "inbox/running"))
      #expect(try site.inbox() == ["running"])
      #expect(try await site.partials().isEmpty)
    }

    @Test func ofTwoSendersOfOneLargeFileTheSecondWaitsAndNoVersionIsLost() async throws {
      let site = try Site()
      let versions = [noise(8.mebibytes, seed: 1), noise(8.mebibytes, seed: 2)]
      for (number, contents) in versions.enumerated() { try site.files.write("\(number)/report", contents) }
      let receiver = try await site.receiver()
      let (first, relay) = try await site.startSlowly(["0/report"], to: receiver)
      try await site.waitUntilKept(1)
      let second = try await site.send(["1/report"], to: receiver.address).start()
      try await second.waitForEvent("progress")
      relay.unthrottle()
      try await first.finish().expect(0)

      // It is told if the first has taken the name between its look and its lock.
      let outcome = try await second.finish()
      if outcome.status != 0 { try outcome.expect(3, saying: "another sender") }
      let kept = try site.backups(of: "report") + [site.files.read("inbox/report")]
      let isRight = kept == (outcome.status == 0 ? versions : [versions[0]])
      #expect(isRight)
    }

    @Test func ofTwoSendersOfOneSmallFileTheFirstToEndWinsAndTheOtherIsTold() async throws {
      let site = try Site()
      let versions = [noise(900.kibibytes, seed: 1), noise(900.kibibytes, seed: 2)]
      for (number, contents) in versions.enumerated() { try site.files.write("\(number)/report", contents) }
      let receiver = try await site.receiver()
      let (first, relay) = try await site.startSlowly(["0/report"], to: receiver)
      relay.throttle(bytesPerSecond: 50.kibibytes)
      let second = try await site.send(["1/report"], to: receiver.address).run()
      relay.unthrottle()
      try second.expect(0)
      try await first.finish().expect(3, saying: "another sender", "report")
      #expect(site.holds(versions[1], at: "inbox/report"))
      #expect(try site.inbox() == ["report"])
    }
  }
}
