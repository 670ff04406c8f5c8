import Glibc
import P2PSystem
import TestSupport
import Testing

extension Faults {
  /// Volumes and folders that work, but not as a plain folder on ext4 does.
  @Suite struct UnusualVolumes {
    private let site: Site

    init() throws { site = try Site() }

    /// A receiver for which the C library's functions are replaced by those in `source`.
    private func receiver(replacing source: String) async throws -> Receiver {
      let headers = ["errno.h", "stdio.h", "sys/syscall.h", "time.h"].map { "#include <\($0)>\n" }.joined()
      try site.files.write("shim.c", headers + "long syscall(long, ...);\n" + source)
      try await site.shell("clang -shared -fPIC -o shim.so shim.c")
      return try await Receiver(site.recv().setting("LD_PRELOAD", to: site.files["shim.so"]))
    }

    @Test(.needsMounts) func filesArriveWhereTimesCannotBeSet() async throws {
      let mounts = try await Mounts(asInboxOf: site)
      let daemon = try await mounts.serve("mkdir real; exec bindfs -f --force-user=nobody --perms=a+rwX real disk")
      defer { daemon.kill() }
      try site.write("set/a", "set/below/b")
      try site.files.write("set/large", noise(2.mebibytes))
      try await site.shell("ln -s a set/link; : >set/empty")
      let receiver = try await Receiver(mounts.inside(site.recv(["--dir", "disk"]).unprivileged))
      let send = site.p2pcp(["send", "set", "--key-file", site.keyFile, "--to", receiver.address])
      let first = try await send.run().expect(0)
      #expect(first.errors.ranges(of: "refused to set modification times").count == 1, "\(first)")
      try await site.shell("diff -r set inbox/set")

      let rerun = try await site.send(["set"], to: receiver.address).run().expect(0).summary()
      #expect(rerun.number("unchanged") == 5 && rerun.number("files") == 0)
      #expect(try rerun.count("wire_bytes") < 100.kibibytes)
    }

    @Test(.needsMounts) func aFileGetsWhatItsFolderPassesOn() async throws {
      let folders = ["group", "group/plain", "acl", "."]
      for folder in folders {
        try site.write("set/\(folder)/small")
        try site.files.write("set/\(folder)/large", noise(1100.kibibytes))
      }
      try await site.shell(
        """
        mkdir -p inbox/set/group/plain inbox/set/acl
        chgrp 4321 inbox/set/group; chmod g+s inbox/set/group; setfacl -d -m u:1234:r inbox/set/acl
        """)
      let receiver = try await Receiver(site.recv().unprivileged)
      try await site.send(["set"], to: receiver.address).run().expect(0)
      #expect(try Tree(site.files["inbox"]).leftovers == [])
      for folder in folders {
        let facts = "getfacl -n $file | grep -e '^# group' -e '^user:1234' | cut -f1"
        let each = try await site.shell(
          "cd inbox/set/\(folder); touch local; for file in local small large; do echo $(\(facts)); done"
        ).split(separator: "\n")
        #expect(each.count == 3 && Set(each).count == 1, "\(folder): \(each)")
      }
    }

    @Test(.needsMounts) func aFileArrivesInAWritableFolderOfAnotherUsersVolume() async throws {
      let mounts = try await Mounts(asInboxOf: site)
      try await mounts.shell("mkdir disk/set; mount -t tmpfs -o uid=1234,mode=755 none disk/set; mkdir disk/set/mine")
      try site.write("set/mine/file")
      let receiver = try await Receiver(mounts.inside(site.recv(["--dir", "disk"]).unprivileged))
      try await site.send(["set"], to: receiver.address).run().expect(0)
      try site.expectCopy(of: "set/mine")
    }

    @Test func twoTransfersShareAVolumeWhoseHeldLocksAreAccessErrors() async throws {
      let receiver = try await receiver(
        replacing: """
          int fcntl(int file, int command, void *argument) {
            int result = syscall(SYS_fcntl, file, command, argument);
            if (result < 0 && errno == EAGAIN) errno = EACCES;
            return result;
          }
          """)
      try site.files.write("film", noise(4.mebibytes))
      try site.write("note")
      let (sender, relay) = try await site.startSlowly(["film"], to: receiver)
      try await site.send(["note"], to: receiver.address).run().expect(0)
      relay.unthrottle()
      try await sender.finish().expect(0)
      for name in ["film", "note"] { try site.expectCopy(of: name) }
    }

    /// The calls add up to twice the timeout, and each takes a thirtieth of it.
    @Test(arguments: ["fsync", "unlinkat"]) func manySlowCallsAreNoDeadDisk(call: String) async throws {
      for number in 0..<60 { try site.write("set/\(number)") }
      if call == "fsync" {
        try await site.transfer(["set"]).expect(0)
      } else {
        let shelf = "inbox/.p2pcp/" + String(repeating: "ab", count: 16) + ".0.scraps"
        for number in 0..<60 { try site.write("\(shelf)/\(number)") }
      }
      let receiver = try await receiver(
        replacing: """
          int \(call)(long first, long second, long third) {
            nanosleep(&(struct timespec){0, 100000000}, NULL);
            return syscall(SYS_\(call), first, second, third);
          }
          int fstatfs(int file, long *type) {
            int result = syscall(SYS_fstatfs, file, type);
            *type = 0;
            return result;
          }
          """)
      try await site.send(["set", "--timeout", "3"], to: receiver.address).run().expect(0)
      try site.expectCopy(of: "set")
    }
  }
}
