import P2PSystem
import P2PWire

/// A file, folder or link of the simulated disk, twice over: as programs see it, and as far as it has been flushed.
final class Inode {
  /// What one call has done to a folder. It reaches the disk whole or not at all.
  typealias Change = [(name: String, inode: Inode?)]

  let number: UInt64
  let kind: FileStatus.Kind
  var mode: UInt16
  var modified: Timestamp
  var changed: Timestamp
  var links: UInt32 = 0
  var extendedAttributes: [BytePath: [UInt8]] = [:]
  /// A file's contents, or a link's target.
  private(set) var bytes: [UInt8] = []
  /// What is not a hole.
  private(set) var allocated = RangeSet()
  private(set) var names: [String: Inode] = [:]

  private(set) var flushedAttributes: Attributes
  private(set) var flushedBytes: [UInt8] = []
  private(set) var flushedNames: [String: Inode] = [:]
  private var dirty = RangeSet()
  private var journal: [Change] = []
  /// A folder that has moved between this one and another is found in just one of them, whenever the power goes.
  private var partners: [Inode] = []

  init(number: UInt64, kind: FileStatus.Kind, mode: UInt16, now: Timestamp) {
    (self.number, self.kind, self.mode, modified, changed) = (number, kind, mode, now, now)
    flushedAttributes = Attributes(mode: mode, modified: now)
  }

  var attributes: Attributes { Attributes(mode: mode, modified: modified) }

  var status: FileStatus {
    var status = FileStatus(identity: FileIdentity(device: 1, inode: number), kind: kind, mode: mode)
    (status.size, status.modified, status.changed, status.links) = (UInt64(bytes.count), modified, changed, links)
    status.allocated = allocated.count + 512 <= status.size ? 0 : status.size
    return status
  }

  /// In an order that does not depend on the names, some of which are random.
  var listing: [(key: String, value: Inode)] { names.sorted { ($0.value.number, $0.key) < ($1.value.number, $1.key) } }

  func write(_ new: UnsafeRawBufferPointer, at offset: Int) {
    guard !new.isEmpty else { return }
    if bytes.count < offset + new.count { bytes.resize(to: offset + new.count) }
    bytes.withUnsafeMutableBytes { $0.part(from: offset).copyMemory(from: new) }
    dirty.insert(UInt64(offset)..<UInt64(offset + new.count))
    allocated.insert(UInt64(offset)..<UInt64(offset + new.count))
  }

  func write(_ new: [UInt8], at offset: Int) { new.withUnsafeBytes { write($0, at: offset) } }

  func resize(to size: Int) {
    if size < bytes.count { punchHole(UInt64(size)..<UInt64(bytes.count)) }
    bytes.resize(to: size)
  }

  func punchHole(_ wanted: Range<UInt64>) {
    let range = wanted.clamped(to: 0..<UInt64(bytes.count))
    var zeros: [UInt8] = []
    zeros.resize(to: range.count)
    write(zeros, at: Int(range.lowerBound))
    allocated.remove(range)
  }

  func apply(_ change: Change) {
    for (name, inode) in change {
      names[name]?.links -= 1
      inode?.links += 1
      names[name] = inode
    }
    journal.append(change)
  }

  func flush(includingData: Bool = true) {
    flushedAttributes = attributes
    (flushedNames, journal) = (names, [])
    for partner in exchange(&partners, with: []) where !partner.partners.isEmpty { partner.flush() }
    guard includingData else { return }
    if flushedBytes.count != bytes.count { flushedBytes.resize(to: bytes.count) }
    for range in dirty.ranges { Self.copy(range, from: bytes, to: &flushedBytes) }
    dirty = RangeSet()
  }

  func flushesTogether(with other: Inode) {
    partners.append(other)
    other.partners.append(self)
  }

  /// Comes before `losePower`, and with the same answer for every folder.
  func settleMovedFolders(keeping: Bool) {
    guard !partners.isEmpty else { return }
    if keeping { flush() } else { (journal, partners) = ([], []) }
  }

  /// As Linux does when a write-back fails: the pages count as clean, so the next flush succeeds without them. Until
  /// they are `evicted`, reads still find them.
  func loseUnflushedData(evicted: Bool) {
    if evicted, !dirty.isEmpty {
      let size = bytes.count
      bytes = flushedBytes
      bytes.resize(to: size)
    }
    dirty = RangeSet()
  }

  /// Keeps any of the unflushed sectors, and the earlier of a folder's unflushed changes.
  func losePower(_ dice: Dice) {
    for change in journal.prefix(dice.pick([0, journal.count, dice.number(0...journal.count)])) {
      for (name, inode) in change { flushedNames[name] = inode }
    }
    if flushedBytes.count != bytes.count, dice.chance(0.7) { flushedBytes.resize(to: bytes.count) }
    let survival = dice.pick([0, 0.5, 0.9])
    for range in dirty.ranges {
      var start = range.lowerBound
      while start < range.upperBound {
        let end = min(range.upperBound, (start / 512 + UInt64(dice.magnitude(upTo: 512))) * 512)
        if dice.chance(survival) { Self.copy(start..<end, from: bytes, to: &flushedBytes) }
        start = end
      }
    }
    if dice.chance(0.5) { (mode, modified) = (flushedAttributes.mode, flushedAttributes.modified) }
    (bytes, names, dirty) = (flushedBytes, flushedNames, RangeSet())
    allocated = RangeSet(0..<UInt64(bytes.count))
    flush()
  }

  private static func copy(_ wanted: Range<UInt64>, from source: [UInt8], to target: inout [UInt8]) {
    let range = wanted.clamped(to: 0..<UInt64(min(source.count, target.count)))
    source.withUnsafeBytes { source in
      let part = source.part(from: Int(range.lowerBound), count: range.count)
      target.withUnsafeMutableBytes { $0.part(from: Int(range.lowerBound)).copyMemory(from: part) }
    }
  }
}
