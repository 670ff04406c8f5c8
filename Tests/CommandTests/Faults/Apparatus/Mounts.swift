import Foundation
import P2PSystem
import TestSupport
import Testing

/// A scratch folder in a mount namespace of its own. An idle process holds the namespace, so its mounts and their loop
/// devices go even if the tests crash, and no other test's namespace gets a copy that would keep them busy.
final class Mounts: Sendable {
  private let holder: Child
  private let scratch: Scratch
  private let daemons = Locked<[Child]>([])

  /// Makes `disk` in here the site's `inbox`.
  init(asInboxOf site: Site) async throws {
    scratch = try Scratch()
    try scratch.makeFolder("disk")
    holder = try await Command(["unshare", "--mount", "sh", "-c", "echo ready; exec sleep infinity"]).start()
    try await holder.waitForLine(containing: "ready")
    try FileManager.default.createSymbolicLink(atPath: site.files["inbox"], withDestinationPath: self["disk"])
  }

  /// A daemon that is the last to leave the namespace asks itself to unmount and waits for ever, and so does every `sync`
  /// after that.
  deinit {
    for daemon in daemons.value {
      daemon.kill()
      let deadline = Instant.now + patience
      while FileManager.default.fileExists(atPath: "/proc/\(daemon.id)/ns/mnt"), Instant.now < deadline {
        Machine.sleep(.milliseconds(1))
      }
    }
  }

  /// A path by which any process reaches something inside.
  subscript(relative: String) -> String { "/proc/\(holder.id)/root" + scratch[relative] }

  func shell(_ script: String) async throws { try await command(script).check(within: patience * 4) }

  func output(_ script: String) async throws -> String { try await command(script).check() }

  /// Mounts a new volume of 320 MiB on `disk`.
  func make(_ kind: String, options: String = "rw") async throws {
    try await shell(
      kind == "tmpfs"
        ? "mount -t tmpfs -o size=320M none disk"
        : "truncate -s 320M image; mkfs.\(kind) -q image; mount -o loop,\(options) image disk")
  }

  /// Mounts a new ext4 volume, with a journal, on `disk`.
  func makeExt4(size: String, options: String = "") async throws {
    try await shell("truncate -s \(size) image; mkfs.ext4 -q -j -m 0 \(options) image; mount -o loop image disk")
  }

  /// Stops the ext4 volume dead: what has not been flushed is lost, and every call fails.
  func cutPower() async throws { try await shell("xfs_io -x -c shutdown disk") }

  /// Only once nothing uses the volume any more.
  func restorePower() async throws { try await shell("umount disk; mount -o loop image disk") }

  /// Makes the loop device fail every read and write, without a word to the volume.
  func pullDisk() async throws {
    try await shell(
      "mv image pulled; cp --sparse=always pulled image; : >pulled; losetup -c $(findmnt -no SOURCE disk)")
  }

  /// Mounts a new exFAT volume on `disk`, and returns the daemon that serves it.
  func makeExFAT() async throws -> Child {
    // A loop device that is detached while it is open goes with its last user.
    try await serve(
      """
      truncate -s 64M image; mkfs.exfat image
      device=$(losetup --find --show image); exec 3<$device; losetup --detach $device
      exec mount.exfat-fuse -d $device disk >/dev/null 2>&1
      """)
  }

  /// Mounts the folder `served` on `disk` through an SFTP server on a pipe, and returns the daemon.
  func makeSSHFS() async throws -> Child {
    try await serve(
      """
      printf '#!/bin/sh\\nexec /usr/lib/openssh/sftp-server\\n' >server; chmod +x server
      exec sshfs -f -o ssh_command=$PWD/server pipe:$PWD/served disk
      """)
  }

  /// Starts a daemon that mounts a FUSE volume on `disk`.
  func serve(_ script: String) async throws -> Child {
    let daemon = try await command(script).start()
    daemons.withLock { $0.append(daemon) }
    try await waitUntil("a mount: \(daemon.errors)") { try await command("mountpoint disk").run().status == 0 }
    return daemon
  }

  /// Runs a command in the namespace, in the folder that holds `disk`.
  func inside(_ other: Command) -> Command { other.under(command("exec \"$@\"").arguments) }

  private func command(_ script: String) -> Command {
    Command(["nsenter", "--target", String(holder.id), "--mount", "sh", "-ec", "cd \"$0\"\n" + script, scratch.path])
  }
}

extension Trait where Self == ConditionTrait {
  /// For tests that use `Mounts`. With `CI=true` they are never skipped, and so fail where they cannot run.
  static var needsMounts: Self {
    .enabled("this user may not mount loop devices and FUSE volumes: run the tests as root") {
      if Machine.environment("CI") == "true" { return true }
      return try await Command.shell("unshare --mount losetup --find; test -w /dev/fuse").run().status == 0
    }
  }
}
