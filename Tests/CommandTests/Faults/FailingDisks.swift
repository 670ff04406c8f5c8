import Foundation
import Glibc
import P2PSystem
import TestSupport
import Testing

extension Faults {
  @Suite(.needsMounts) struct FailingDisks {
    private let site: Site
    private let mounts: Mounts

    init() async throws {
      site = try Site()
      mounts = try await Mounts(asInboxOf: site)
    }

    /// Both ends must fail, and name the same one of these causes.
    private func expectFailure(of sender: Child, and receiver: Receiver, naming causes: String...) async throws {
      let messages = [try await sender.finish(), try await receiver.process.finish()].map { outcome in
        #expect(outcome.status == 1, "\(outcome)")
        return outcome.events("error").compactMap { $0.text("message") }
      }
      #expect(
        causes.contains { cause in messages.allSatisfy { $0.count == 1 && $0[0].contains(cause) } }, "\(messages)")
    }

    @discardableResult
    private func finish(_ source: String) async throws -> Event {
      let receiver = try await site.receiver()
      let summary = try await site.send([source], to: receiver.address).run().expect(0).summary()
      try await site.shell("diff -r \(source) inbox/\(source)")
      #expect(!site.files.exists("inbox/.p2pcp"))
      return summary
    }

    @Test(arguments: ["tmpfs", "ext4"])
    func aDiskThatFillsAtAWriteIsNamedAndARerunGoesOn(kind: String) async throws {
      if kind == "ext4" {
        try await mounts.makeExt4(size: "32M")
      } else {
        try await mounts.shell("mount -t tmpfs -o size=32M none disk")
      }
      // Ten are free: enough for the file, and not for a second copy of its start.
      try await mounts.shell("fallocate -l $(($(df --output=avail disk | tail -1) - 10240))K disk/ballast")
      try site.files.write("film", noise(8.mebibytes))
      // A sparse file has no room set aside, and may need less than its size.
      try await site.shell("truncate -s 9M film")
      try await mounts.shell("fallocate -l 4M disk/junk")
      let receiver = try await site.receiver(["--once"])
      let sender = try await site.send(["film"], to: receiver.address).start()
      try await expectFailure(of: sender, and: receiver, naming: "No space left")
      #expect(!site.files.exists("inbox/film"))

      try await mounts.shell("rm disk/junk")
      #expect(try await finish("film").count("resumed_bytes") >= 2.mebibytes)
    }

    @Test(arguments: ["tmpfs", "ext4", "xfs", "btrfs"])
    func aFileThatCannotFitIsRefusedAtOnce(kind: String) async throws {
      try await mounts.make(kind)
      try site.write("tree/a", "tree/z")
      try await site.shell("fallocate -l 400M tree/film")
      let receiver = try await Receiver(mounts.inside(site.recv(["--once", "--dir", "disk"])))
      let sender = try await site.send(["tree"], to: receiver.address).start()
      try await expectFailure(of: sender, and: receiver, naming: "it needs 400 MiB")
      #expect(try await mounts.output("find disk/ -type f -size +0 | sort") == "disk/tree/a\ndisk/tree/z\n")
    }

    @Test func anUploadThatCannotFitIsRefusedBeforeItsBody() async throws {
      try await mounts.make("tmpfs")
      try await site.shell("fallocate -l 400M film")
      let receiver = try await site.webReceiver()
      let curl = ["curl", "-sk", "-T", "film", "-w", " %{http_code} %{size_upload}", "--expect100-timeout", "30"]
      let answer = try await Command(curl + [receiver.link + "files/"]).with { $0.folder = site.files.path }.check()
      #expect(answer.contains("it needs 400 MiB") && answer.hasSuffix(" 507 0"))
    }

    @Test func theRoomOfReplacedFilesCounts() async throws {
      try await mounts.shell("mount -t tmpfs -o size=30M none disk; mkdir disk/tree")
      for number in 1...4 {
        try site.files.write("tree/\(number)", noise(5.mebibytes, seed: UInt64(number)))
        try await mounts.shell("fallocate -l 5M disk/tree/\(number)")
      }
      try await site.transfer(["tree", "--limit", "4M"], receiving: ["--on-conflict", "overwrite"]).expect(0)
      try await site.shell("diff -r tree inbox/tree")
    }

    @Test func aFileWaitsForTheRoomThatTheOneBeforeItFrees() async throws {
      try await mounts.make("ext4")
      try await mounts.shell("mkdir disk/tree")
      for number in 1...3 {
        try site.files.write("tree/\(number)", noise(12.mebibytes, seed: UInt64(number)))
        try await mounts.shell("fallocate -l 12M disk/tree/\(number)")
      }
      try await mounts.shell("cat /dev/zero > disk/ballast || truncate -s -14M disk/ballast; sync -f disk")
      try await site.transfer(["tree", "--limit", "40M"], receiving: ["--on-conflict", "overwrite"]).expect(0)
      try await site.shell("diff -r tree inbox/tree")
    }

    @Test func whatHasFilledTheDiskCanBeDiscarded() async throws {
      try await mounts.shell("mount -t tmpfs -o size=4M,nr_inodes=64 none disk")
      try site.files.write("film", noise(8.mebibytes))
      try await site.shell("truncate -s 9M film")
      let receiver = try await site.receiver(["--once"])
      try await expectFailure(of: site.send(["film"], to: receiver.address).start(), and: receiver, naming: "No space")
      try await mounts.shell("for name in $(seq 64); do touch disk/$name || break; done")
      try await site.p2pcp(["partials", "--dir", "inbox", "--discard"], at: .receiver).run().expect(0)
      #expect(!site.files.exists("inbox/.p2pcp"))
    }

    @Test func aFileThatCanFitOnlyCompressedArrives() async throws {
      try await mounts.make("btrfs", options: "compress-force=zstd")
      try await site.shell("yes | head -c 400M > log")
      let receiver = try await Receiver(mounts.inside(site.recv(["--dir", "disk"])))
      try await site.send(["log"], to: receiver.address).run().expect(0)
      try await site.shell("cmp log inbox/log")
    }

    @Test func aRerunNeedsRoomOnlyForWhatIsMissing() async throws {
      try await mounts.makeExt4(size: "32M")
      try await mounts.shell("fallocate -l $(($(df --output=avail disk | tail -1) - 9216))K disk/ballast")
      try site.files.write("film", noise(8.mebibytes))
      let receiver = try await site.receiver()
      let (sender, relay) = try await site.startSlowly(["film"], to: receiver)
      defer { withExtendedLifetime(relay) {} }
      try await site.waitUntilKept(128.kibibytes)
      try await receiver.process.killAndWait()
      try await sender.killAndWait()
      #expect(try await finish("film").count("resumed_bytes") >= 128.kibibytes)
    }

    @Test(arguments: ["ext4", "xfs", "btrfs"], [false, true])
    func aLargeFileLeavesTheCacheAlone(kind: String, lacksUncachedWrites: Bool) async throws {
      try await mounts.make(kind)
      try site.files.write("film", noise(40.mebibytes))
      let refusal = [
        "strace", "-fqq", "--seccomp-bpf", "-o/dev/null", "-etrace=pwritev2", "-einject=pwritev2:error=EOPNOTSUPP",
      ]
      let receiver = try await Receiver(site.recv([]).under(lacksUncachedWrites ? refusal : []))
      try await site.send(["film"], to: receiver.address).run().expect(0)
      let cached = try await mounts.output("fincore -bno RES disk/film").trimmingCharacters(in: .whitespacesAndNewlines)
      #expect(try #require(Int(cached)) <= 8.mebibytes)
      try await site.shell("cmp film inbox/film")
    }

    @Test func aDiskThatFillsWithSmallFilesIsNamedAndARerunGoesOn() async throws {
      try await mounts.shell("mount -t tmpfs -o size=1M none disk")
      let sample = try Sample(in: site, smallFiles: 200, largeFiles: 0)
      let receiver = try await site.receiver(["--once"])
      let sender = try await site.send([Sample.name], to: receiver.address).start()
      try await expectFailure(of: sender, and: receiver, naming: "No space left")
      #expect(try sample.audit().wrong == [])

      try await mounts.shell("mount -o remount,size=16M disk")
      try await finish(Sample.name)
    }

    @Test func aDiskThatFillsOnlyAtTheFlushAcknowledgesNothing() async throws {
      // The volume believes that it has room, as a thinly provisioned one does.
      try await mounts.shell(
        """
        mkdir thin; mount -t tmpfs none thin; ln -s thin/image image
        truncate -s 32M image; mkfs.ext4 -q -j image; mount -o loop image disk
        mount -o remount,size=$(($(df --output=used thin | tail -1) + 400))K thin
        """)
      try site.files.write("report", noise(1000.kibibytes))
      let receiver = try await site.receiver(["--once"])
      let sender = try await site.send(["report"], to: receiver.address).start()
      try await expectFailure(of: sender, and: receiver, naming: "No space left", "Input/output error")
      #expect(!site.files.exists("inbox/report"))

      try await mounts.shell("mount -o remount,size=64M thin")
      try await mounts.restorePower()
      try await finish("report")
    }

    @Test func aDiskThatDiesIsNamedAndARerunGoesOn() async throws {
      try await mounts.makeExt4(size: "64M")
      try site.files.write("film", noise(8.mebibytes))
      let receiver = try await site.receiver(["--once"])
      let (sender, relay) = try await site.startSlowly(["film"], to: receiver)
      try await site.waitUntilKept(128.kibibytes)
      let kept = try #require(await site.partials().compactMap { $0.number("kept_bytes") }.max())
      try await site.waitUntilKept(kept + 1)  // A record can be read a moment before it is flushed.
      try await mounts.cutPower()
      relay.unthrottle()
      try await expectFailure(of: sender, and: receiver, naming: "Input/output error")

      try await mounts.restorePower()
      #expect(try await finish("film").count("resumed_bytes") >= kept)
    }

    @Test func aFrozenDiskEndsTheTransferOnTimeThoughTheReceiverStillAnswers() async throws {
      let daemon = try await mounts.makeExFAT()
      try site.files.write("film", noise(8.mebibytes))
      let receiver = try await site.receiver()
      let (sender, relay) = try await site.startSlowly(["film", "--timeout", "4"], to: receiver)
      daemon.signal(SIGSTOP)
      // A process that waits for a stopped daemon cannot be killed.
      defer { withExtendedLifetime((receiver, relay)) { daemon.kill() } }
      relay.unthrottle()
      let outcome = try await sender.finish().expect(5, saying: "receiver's disk has not answered")
      #expect(outcome.events("reconnecting").isEmpty)

      daemon.signal(SIGCONT)
      try await site.send(["film"], to: receiver.address).run().expect(0)
      try await site.shell("cmp film inbox/film")
    }

    @Test func exFATKeepsTheModificationTime() async throws {
      let daemon = try await mounts.makeExFAT()
      defer { daemon.kill() }
      try await site.shell("echo text > old; touch -d @1500000000 old")
      let receiver = try await site.receiver()
      try await site.send(["old"], to: receiver.address).run().expect(0)
      #expect(try await site.shell("stat -c %Y inbox/old") == "1500000000\n")
    }

    @Test func namesThatTheVolumeCannotHoldFailAndTheRestArrives() async throws {
      let daemon = try await mounts.makeExFAT()
      defer { daemon.kill() }
      for name in ["Notes", "notes", "a:b", "Album/one", "album/two", "plain"] {
        try site.files.write("set/" + name, name)
      }
      try site.files.write("set/Film", noise(2.mebibytes, seed: 1))
      try site.files.write("set/film", noise(2.mebibytes, seed: 2))
      let receiver = try await site.receiver(["--on-conflict", "overwrite"])
      for _ in 1...2 {
        let failed = try await site.send(["set"], to: receiver.address).run().expect(3).paths("failed")
        let arrived = try await site.shell("cd inbox; find set -type f").split(separator: "\n").map(String.init)
        #expect(failed.contains("set/a:b") && arrived.contains("set/plain") && arrived.count == 4)
        #expect(
          (failed + arrived).sorted()
            == (try await site.shell("find set -type f")).split(separator: "\n").map(String.init).sorted())
        for path in arrived { #expect(site.holds(try site.files.read(path), at: "inbox/" + path), "\(path)") }
        #expect(!site.files.exists("inbox/.p2pcp"))
      }
    }

    @Test func filesArriveOnAVolumeThatIsMountedInsideTheFolder() async throws {
      try await mounts.shell("mkdir -p disk/photos/raw; mount -t tmpfs -o mode=755 none disk/photos/raw")
      for name in ["before", "raw/small", "raw/below/small", "then"] { try site.files.write("photos/" + name, name) }
      try site.files.write("photos/raw/large", noise(1100.kibibytes))
      try await finish("photos")
      try site.expectCopy(of: "photos")
    }
  }
}
