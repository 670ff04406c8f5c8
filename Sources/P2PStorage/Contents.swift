import P2PCodec
import P2PSystem
import P2PWire

/// Long readings of one file. `proceed` is called before each read, and stops the work by throwing.
package struct Contents {
  /// The file is shorter than it was.
  package struct Truncated: Error {}

  private let file: any ReadableFile
  private let buffer: Buffer
  private let proceed: () throws -> Void

  /// Small enough to stay in the processor's cache between the read and the hash.
  private static let readSize = 256 << 10
  private static let pageSize = 64 << 10

  package init(of file: any ReadableFile, buffer: Buffer, proceed: @escaping () throws -> Void) {
    self.file = file
    self.buffer = buffer
    self.proceed = proceed
  }

  /// Covers the offset and bytes of each page that is not all zeros: holes cost nothing, wherever they lie.
  package func digest(size: UInt64) throws -> Digest {
    let digest = SHA256()
    try readData(in: 0..<size, grain: Self.pageSize) { offset, bytes in
      for start in stride(from: 0, to: bytes.count, by: Self.pageSize) {
        let page = bytes.part(from: start, count: min(Self.pageSize, bytes.count - start))
        guard !page.isAllZero else { continue }
        withUnsafeBytes(of: (offset + UInt64(start)).bigEndian, digest.update)
        digest.update(page)
      }
    }
    return digest.finish()
  }

  /// The blocks of a range, in order. Large holes lie between blocks.
  package func blocks(in range: Range<UInt64>, scale: Int, found: (Block) throws -> Void) throws {
    var cutter = BlockCutter(scale: scale, offset: range.lowerBound)
    var end = range.lowerBound
    try readData(in: range, grain: 1 << scale) { offset, bytes in
      if offset != end {
        try cutter.finish(found: found)
        cutter = BlockCutter(scale: scale, offset: offset)
      }
      try cutter.add(bytes, found: found)
      end = offset + UInt64(bytes.count)
    }
    try cutter.finish(found: found)
  }

  /// Valid until the next call. At most the size of the buffer.
  package func read(_ range: Range<UInt64>) throws -> UnsafeRawBufferPointer {
    try proceed()
    let bytes = buffer.prefix(range.count)
    try file.fill(bytes, from: range.lowerBound)
    return bytes.readOnly
  }

  /// Reads all but the holes, with each run of data rounded outwards to multiples of `grain`.
  private func readData(in range: Range<UInt64>, grain: Int, _ body: (UInt64, UnsafeRawBufferPointer) throws -> Void)
    throws
  {
    let status = try file.status()
    guard status.size >= range.upperBound else { throw Truncated() }
    let mask = UInt64(grain - 1)
    var offset = range.lowerBound
    while offset < range.upperBound, let data = status.isSparse ? try file.nextData(from: offset) : range {
      offset = max(offset, data.lowerBound & ~mask)
      let end = min(range.upperBound, (data.upperBound + mask) & ~mask)
      while offset < end {
        let next = min(end, offset + UInt64(Self.readSize))
        try body(offset, try read(offset..<next))
        offset = next
      }
    }
  }
}

extension ReadableFile {
  package func fill(_ buffer: UnsafeMutableRawBufferPointer, from offset: UInt64) throws {
    guard try read(into: buffer, at: offset) == buffer.count else { throw Contents.Truncated() }
  }
}
