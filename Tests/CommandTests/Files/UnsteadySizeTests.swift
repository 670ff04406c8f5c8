import TestSupport
import Testing

/// Sources whose size does not say how much they hold.
@Suite(.takesTurns) struct UnsteadySizeTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: ["/proc/version", "/sys/devices/system/cpu/online"])
  func aFileOfTheKernelsArrivesAsCatGivesIt(path: String) async throws {
    let expected = try await site.shell("cat \(path)")
    try await site.transfer([path, "--as", "x"]).expect(0)
    #expect(try site.files.text("inbox/x") == expected)

    let receiver = try await site.receiver(["--stdout"])
    try await site.send([path], to: receiver.address).run().expect(0)
    #expect(try await receiver.process.finish().expect(0).output == expected)
  }

  @Test func soDoesOneInAFolderAndARerunReadsItAgain() async throws {
    var identifiers: Set<String> = []
    for _ in 0..<2 {
      try await site.transfer(["/proc/sys/kernel/random"]).expect(0)
      identifiers.insert(try site.files.text("inbox/random/uuid"))
    }
    #expect(identifiers.map(\.count) == [37, 37])
    try await site.shell("cmp /proc/sys/kernel/random/boot_id inbox/random/boot_id")
  }

  @Test(.needsMounts, arguments: [1000, 300.kibibytes], [500, 2.mebibytes])
  func aFileOnAVolumeThatMisreportsItsSizeArrivesWhole(reported: Int, actual: Int) async throws {
    let mounts = try await Mounts(asInboxOf: Site())
    try site.files.write("served/song", noise(reported))
    // The volume keeps giving the first size that it saw, and passes each read on. Without `ro`, a read
    // would refresh the size along with the access time.
    let daemon = try await mounts.serve(
      """
      printf '#!/bin/sh\\nexec /usr/lib/openssh/sftp-server\\n' >server; chmod +x server
      exec sshfs -f -o ssh_command=$PWD/server,ro,direct_io,attr_timeout=600,entry_timeout=600,dcache_timeout=600 \
        pipe:\(site.files["served"]) disk
      """)
    defer { daemon.kill() }
    try await mounts.shell("stat disk/song")
    let bytes = noise(actual, seed: 2)
    try site.files.write("served/song", bytes)
    try await site.transfer([mounts["disk/song"]]).expect(0)
    #expect(site.holds(bytes, at: "inbox/song"))
  }

  @Test func anEmptyFileNeedNotBeReadable() async throws {
    try await site.shell("mkdir tree; touch tree/lock; chmod 0 tree/lock")
    let receiver = try await site.receiver()
    try await site.send(["tree"], to: receiver.address).unprivileged.run().expect(0)
    #expect(try site.inbox() == ["tree", "tree/lock"])
  }

  @Test(arguments: [0, 300.kibibytes])
  func aBusyLogReachesAPipe(size: Int) async throws {
    let log = try site.files.write("log", noise(size))
    let writer = try await Command.shell("echo ready; while :; do echo line >> \(log); sleep 0.001; done").start()
    try await writer.waitForLine(containing: "ready")
    let receiver = try await site.receiver(["--stdout"])
    try await site.send(["log"], to: receiver.address).run().expect(0)
    let copy = try await receiver.process.finish().expect(0).outputBytes
    try await writer.killAndWait()
    #expect(try copy.count >= size && site.files.read("log").starts(with: copy))
  }
}
