import P2PCodec
import P2PSystem
import P2PWire

/// Keeps the rounds of one run on the volume that the first has written to.
package enum OwnVolume {
  /// Throws if the folder is on another one now, or would be made there.
  package static func check(_ folder: BytePath, for run: Checksum) throws {
    let (cache, key) = (SlotCache(), Checksum(of: run.bytes + [0] + folder.bytes))
    let way = folder.way.compactMap { try? LinuxHandle.workingFolder.status(of: $0, following: true) }
    guard let nearest = way.last else { return }
    // A disk can come back as another device, and the last round may have made the folder.
    let births = way.filter { $0.identity.device == nearest.identity.device }.map(birth)
    if let (device, knownBirth) = cache[key], device != nearest.identity.device, !births.contains(knownBirth) {
      throw Fault(
        .destination, "the receiver's folder is now on a different file system, so a disk may have been unmounted",
        hint: "Mount it again. To use the new file system, restart the command.")
    }
    cache[key] = (nearest.identity.device, birth(of: nearest))
  }

  private static func birth(of folder: FileStatus) -> UInt64 {
    folder.identity.inode ^ UInt64(folder.born.nanoseconds) << 32 ^ UInt64(bitPattern: folder.born.seconds)
  }
}
