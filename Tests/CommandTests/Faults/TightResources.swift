import TestSupport
import Testing

extension Faults {
  /// A transfer needs no more room than its files, and no more descriptors for more volumes.
  @Suite(.needsMounts) struct TightResources {
    enum Change: CaseIterable { case touch, insertion, rewrite }

    private let site: Site
    private let mounts: Mounts

    init() async throws {
      site = try Site()
      mounts = try await Mounts(asInboxOf: site)
    }

    @Test(arguments: Change.allCases)
    func aChangedSourceNeedsNoRoomForItsOldPartialFile(change: Change) async throws {
      try await mounts.shell("mount -t tmpfs -o size=11M none disk")
      let bytes = noise(8.mebibytes)
      try site.files.write("film", bytes)
      try await site.leaveUnfinished("film", keeping: 6.mebibytes)
      switch change {
      case .touch: try await site.shell("touch film")
      case .insertion: try site.files.write("film", [1, 2, 3] + bytes)
      case .rewrite: try site.files.write("film", noise(8.mebibytes, seed: 2))
      }
      let summary = try await site.transfer(["film"]).expect(0).summary()
      try await site.shell("cmp film inbox/film")
      if change != .rewrite { #expect(try summary.count("wire_bytes") < 4.mebibytes) }
    }

    @Test func moreVolumesThanDescriptorsAreFilled() async throws {
      try await mounts.shell("for n in $(seq 200); do mount --mkdir -t tmpfs -o mode=755 none disk/tree/$n; done")
      for number in 1...200 { try site.write("tree/\(number)/file") }
      let receiver = try await Receiver(site.recv().under(["prlimit", "--nofile=192"]))
      try await site.send(["tree"], to: receiver.address).run().expect(0)
      try await site.shell("diff -r tree inbox/tree")
      #expect(try await site.send(["tree", "-n"], to: receiver.address).run().expect(0).paths("failed") == [])
    }
  }
}
