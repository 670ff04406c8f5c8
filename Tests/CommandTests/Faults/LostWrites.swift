import P2PSystem
import TestSupport
import Testing

extension Faults {
  /// Writes that seem to succeed, and are gone all the same.
  @Suite struct LostWrites {
    private let site: Site

    init() throws { site = try Site() }

    @Test(.needsMounts, arguments: [(3_000_000, []), (1_000_000, []), (1_000_000, ["--no-sync"])])
    func aFullSSHFSMountFailsTheTransfer(size: Int, options: [String]) async throws {
      let mounts = try await Mounts(asInboxOf: site)
      try await mounts.shell("mkdir served; mount -t tmpfs -o size=\(size - 20_000) none served")
      let daemon = try await mounts.makeSSHFS()
      defer { daemon.kill() }
      try site.files.write("film", noise(size))
      try await site.transfer(["film"], receiving: options).expect(1)
      try await mounts.shell("test ! -e served/film")
    }

    @Test(.needsMounts) func anOverlayOnAFailingDiskPublishesNothingWrong() async throws {
      let mounts = try await Mounts(asInboxOf: site)
      let mount = """
        mount -o loop image base; mkdir -p base/upper base/work
        mount -t overlay -o lowerdir=lower,upperdir=base/upper,workdir=base/work none disk
        """
      // The image has room for the journal, the folders and the first files, so only the later data fails.
      try await mounts.shell(
        """
        mkdir thin base lower; mount -t tmpfs none thin; ln -s thin/image image
        truncate -s 64M image; mkfs.ext4 -q -b 4096 -j -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 image
        fallocate -l 16M image
        \(mount)
        fallocate -l 6M base/ballast; sync -f base
        mount -o remount,size=$(($(df --output=used thin | tail -1) + 400))K thin
        """)
      for number in 0..<85 { try site.files.write("set/\(number)", noise(60_000, seed: UInt64(number + 1))) }
      let receiver = try await site.receiver(["--once"])
      try await site.send(["set"], to: receiver.address).run().expect(1)
      try await receiver.process.finish()

      try await mounts.shell("mount -o remount,size=128M thin; umount disk base; \(mount)")
      try await site.shell("for file in set/*; do test ! -e inbox/$file || cmp $file inbox/$file; done")
      try await site.transfer(["set"]).expect(0)
      try await site.shell("diff -r set inbox/set")
    }

    @Test(arguments: ["truncate -s 0 PART", "truncate -s 100 PART", ": >empty; mv empty PART"])
    func aPartialFileThatIsCutShortIsNotPublished(script: String) async throws {
      try site.files.write("film", noise(4.mebibytes))
      let receiver = try await site.receiver()
      let (sender, relay) = try await site.startSlowly(["film"], to: receiver)
      try await site.waitUntilKept(64.kibibytes)
      try await site.shell(script.replacing("PART", with: site.staged("part")))
      relay.unthrottle()
      try await sender.finish().expect(3, saying: "truncated its unfinished copy")
      #expect(!site.files.exists("inbox/film"))

      try await site.send(["film"], to: receiver.address).run().expect(0)
      try site.expectCopy(of: "film")
    }
  }
}
