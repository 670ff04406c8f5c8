import P2PSystem
import P2PWire

/// What one run remembers for the next, in a file of a fixed size. Whatever is stored may be gone.
///
/// The high half of a key chooses a bucket of eight slots, the newest first. A slot is three little-endian numbers of
/// 8 bytes: the low half of its key, and its value.
package final class SlotCache: Sendable {
  /// Nil until it is first needed.
  private let opened: Locked<(any Handle)??>
  private let isDryRun: Bool

  private static let (buckets, numbersInBucket): (UInt64, Int) = (1 << 16, 8 * 3)

  init(in file: any Handle, isDryRun: Bool) { (opened, self.isDryRun) = (Locked(file), isDryRun) }

  /// The user's own. It is not in the home folder, which a mirror may be filling, and which a service may not have.
  package init(isDryRun: Bool = false) { (opened, self.isDryRun) = (Locked(nil), isDryRun) }

  private var file: (any Handle)? {
    opened.withLock { opened in
      if opened == nil { opened = .some(open()) }
      return opened ?? nil
    }
  }

  private func open() -> (any Handle)? {
    let path = BytePath("/var/tmp/p2pcp-\(Accounts.user).cache.1")
    guard let file = try? LinuxHandle.workingFolder.open(path, isDryRun ? .update : .updateOrCreate(mode: 0o600)),
      let status = try? file.status(), status.kind == .file, status.owner == Accounts.user, status.links == 1
    else { return nil }
    return file
  }

  package subscript(key: Checksum) -> (UInt64, UInt64)? {
    get {
      let (numbers, slot) = bucket(of: key)
      return slot.map { (numbers[$0 + 1].littleEndian, numbers[$0 + 2].littleEndian) }
    }
    set {
      guard !isDryRun, let (first, second) = newValue else { return }
      var (numbers, slot) = bucket(of: key)
      let dropped = slot.take() ?? numbers.count - 3
      numbers.removeSubrange(dropped..<dropped + 3)
      numbers.insert(contentsOf: [key.low, first, second].map(\.littleEndian), at: 0)
      try? numbers.withUnsafeBytes { try file?.write($0, at: Self.offset(of: key)) }
    }
  }

  private func bucket(of key: Checksum) -> (numbers: [UInt64], slot: Int?) {
    var numbers = [UInt64](repeating: 0, count: Self.numbersInBucket)
    _ = try? numbers.withUnsafeMutableBytes { try file?.read(into: $0, at: Self.offset(of: key)) }
    return (numbers, stride(from: 0, to: numbers.count, by: 3).first { numbers[$0].littleEndian == key.low })
  }

  private static func offset(of key: Checksum) -> UInt64 { key.high % buckets * UInt64(8 * numbersInBucket) }
}
