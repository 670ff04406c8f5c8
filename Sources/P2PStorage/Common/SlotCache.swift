import P2PSystem
import P2PWire

/// What one run remembers for the next, in a file of a fixed size. A key takes the slot of any other, so whatever is
/// stored may be gone. A slot is three little-endian numbers of 8 bytes: the low half of its key, and its value.
package struct SlotCache: Sendable {
  private let file: any Handle
  private let isDryRun: Bool

  private static let (slots, slotSize): (UInt64, Int) = (1 << 15, 24)

  init(in file: any Handle, isDryRun: Bool) { (self.file, self.isDryRun) = (file, isDryRun) }

  /// The user's own. It is not in the home folder, which a mirror may be filling, and which a service may not have.
  package init?(isDryRun: Bool = false) {
    let path = BytePath("/var/tmp/p2pcp-\(Accounts.user).cache.1")
    guard let file = try? LinuxHandle.workingFolder.open(path, isDryRun ? .update : .updateOrCreate(mode: 0o600)),
      let status = try? file.status(), status.kind == .file, status.owner == Accounts.user, status.links == 1
    else { return nil }
    self.init(in: file, isDryRun: isDryRun)
  }

  package subscript(key: Checksum) -> (UInt64, UInt64)? {
    get {
      var slot: [UInt64] = [0, 0, 0]
      _ = try? slot.withUnsafeMutableBytes { try file.read(into: $0, at: Self.offset(of: key)) }
      return slot[0].littleEndian == key.low ? (slot[1].littleEndian, slot[2].littleEndian) : nil
    }
    nonmutating set {
      guard !isDryRun, let (first, second) = newValue else { return }
      try? [key.low, first, second].map(\.littleEndian).withUnsafeBytes { try file.write($0, at: Self.offset(of: key)) }
    }
  }

  private static func offset(of key: Checksum) -> UInt64 { key.high % slots * UInt64(slotSize) }
}
