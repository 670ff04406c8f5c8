import P2PCodec
import P2PSystem
import P2PWire

/// The list of a partial file's ranges that are on the disk. It is a cache: whatever is wrong with it costs a resend.
///
///     stamp    "p2pcp-manifest"  format:2                      check:8
///     header   size:8  version:16  length:4  path:length       check:8
///     record   offset:8  length:4  checksum:16                 check:8     (any number, appended)
///
/// Numbers are big-endian. A check is the low half of the XXH3-128 of its line; a record's covers the source's
/// version too, so that none outlives its header. The stamp has its own, so that damage never passes for a new format.
package struct Manifest: Sendable {
  package struct Record: Equatable, Sendable {
    package let range: Range<UInt64>
    package let checksum: Checksum

    package init(range: Range<UInt64>, checksum: Checksum) { (self.range, self.checksum) = (range, checksum) }
  }

  /// It was written by a later release, and must be left alone.
  struct IsNewer: Error {}

  package let path: BytePath
  package let size: UInt64
  package let version: Checksum

  private static let magic = Array("p2pcp-manifest".utf8)
  private static let format: UInt64 = 1
  private static let (stampSize, fixedHeaderSize, recordSize, checkSize) = (24, 28, 36, 8)

  package init(path: BytePath, size: UInt64, version: Checksum) {
    (self.path, self.size, self.version) = (path, size, version)
  }

  /// Nil if the header is damaged.
  package init?(readingFrom file: any Handle) throws {
    let start = try file.read(Self.stampSize + Self.fixedHeaderSize, at: 0)
    guard start.count >= Self.stampSize, var stamp = Self.checked(start[..<Self.stampSize]),
      stamp.starts(with: Self.magic)
    else { return nil }
    stamp.removeFirst(Self.magic.count)
    if stamp.takeNumber(2) > Self.format { throw IsNewer() }

    var lengthField = start.suffix(4)
    let length = Int(lengthField.takeNumber(4))
    guard length <= (Limits.depth + 1) * (Name.longest + 1) else { return nil }
    let line = try file.read(Self.fixedHeaderSize + length + Self.checkSize, at: UInt64(Self.stampSize))
    guard var header = Self.checked(line[...]), header.count == Self.fixedHeaderSize + length else { return nil }
    size = header.takeNumber(8)
    version = header.takeChecksum()
    path = BytePath(header.dropFirst(4))
    guard size <= Limits.number else { return nil }
  }

  private var header: [UInt8] {
    Self.line(Self.magic + Self.format.bytes(2))
      + Self.line(size.bytes(8) + version.bytes + UInt64(path.bytes.count).bytes(4) + path.bytes)
  }

  /// Goes on behind the last whole record, over any torn one.
  package func append(_ records: [Record], to file: any Handle) throws {
    let (header, length) = (header, Int(try file.status().size))
    let lines = records.flatMap {
      Self.line($0.range.lowerBound.bytes(8) + UInt64($0.range.count).bytes(4) + $0.checksum.bytes, salt: version.bytes)
    }
    if length < header.count { return try file.write(header + lines, at: 0) }
    try file.write(lines, at: UInt64(length - (length - header.count) % Self.recordSize))
  }

  /// The sound records in the first `length` bytes of the file.
  package func forEachRecord(in file: any Handle, length: UInt64, _ body: (Record) throws -> Void) throws {
    let (pageSize, salt) = (Self.recordSize * 1024, version.bytes)
    for offset in stride(from: UInt64(header.count), to: length, by: pageSize) {
      let page = try file.read(min(pageSize, Int(length - offset)), at: offset)
      for end in stride(from: Self.recordSize, through: page.count, by: Self.recordSize) {
        guard var line = Self.checked(page[(end - Self.recordSize)..<end], salt: salt) else { continue }
        let (start, count) = (line.takeNumber(8), line.takeNumber(4))
        guard count <= Limits.chunkSizes.upperBound, count <= size, start <= size - count else { continue }
        try body(Record(range: start..<start + count, checksum: line.takeChecksum()))
      }
    }
  }

  private static func line(_ fields: [UInt8], salt: [UInt8] = []) -> [UInt8] {
    fields + Checksum(of: salt + fields).low.bytes(checkSize)
  }

  private static func checked(_ line: ArraySlice<UInt8>, salt: [UInt8] = []) -> ArraySlice<UInt8>? {
    let fields = line.dropLast(checkSize)
    return Self.line(Array(fields), salt: salt).elementsEqual(line) ? fields : nil
  }
}

extension UInt64 {
  fileprivate func bytes(_ count: Int) -> [UInt8] { withUnsafeBytes(of: bigEndian) { Array($0.suffix(count)) } }
}

extension ArraySlice<UInt8> {
  fileprivate mutating func takeNumber(_ count: Int) -> UInt64 {
    defer { self = dropFirst(count) }
    return prefix(count).reduce(0) { $0 << 8 | UInt64($1) }
  }

  fileprivate mutating func takeChecksum() -> Checksum { Checksum(high: takeNumber(8), low: takeNumber(8)) }
}
