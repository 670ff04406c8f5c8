import P2PCodec
import P2PSystem
import P2PWire

/// Long readings of one file. `noteProgress` is called before each read, and stops the work by throwing.
package struct FileScanner {
  /// The file is shorter than it was.
  package struct Truncated: Error {}

  private let file: any ReadableFile
  private let buffer: Buffer
  private let noteProgress: () throws -> Void

  /// Small enough to stay in the processor's cache between the read and the hash.
  private static let readSize = 256 << 10
  private static let pageSize = 64 << 10
  private static let smallestHole = 4096
  private static let mostZerosPerByte = 8

  package init(of file: any ReadableFile, buffer: Buffer, noteProgress: @escaping () throws -> Void) {
    (self.file, self.buffer, self.noteProgress) = (file, buffer, noteProgress)
  }

  /// Covers the offset and bytes of each page that is not all zeros: holes cost nothing, wherever they lie.
  package func digest(size: UInt64) throws -> Digest {
    let digest = SHA256()
    try readData(in: 0..<size, grain: Self.pageSize) { Self.add($1, at: $0, to: digest) }
    return digest.finish()
  }

  /// As `digest`, up to the end that the file had when the last byte had been read.
  func digestToEnd() throws -> (Digest, size: UInt64) {
    let digest = SHA256()
    var offset: UInt64 = 0
    // A writer that stays ahead for so many rounds is faster than the disk.
    for _ in 0..<100 {
      let end = max(offset, try file.status().size & ~UInt64(Self.pageSize - 1))
      try readData(in: offset..<end, grain: Self.pageSize) { Self.add($1, at: $0, to: digest) }
      offset = end
      let count = try file.read(into: buffer.bytes, at: offset)
      guard count < buffer.bytes.count else { continue }
      Self.add(buffer.prefix(count).readOnly, at: offset, to: digest)
      return (digest.finish(), offset + UInt64(count))
    }
    throw Truncated()
  }

  private static func add(_ bytes: UnsafeRawBufferPointer, at offset: UInt64, to digest: SHA256) {
    for start in stride(from: 0, to: bytes.count, by: pageSize) {
      let page = bytes.part(from: start, count: min(pageSize, bytes.count - start))
      guard !page.isAllZero else { continue }
      withUnsafeBytes(of: (offset + UInt64(start)).bigEndian, digest.update)
      digest.update(page)
    }
  }

  /// The blocks of a range, in order. The work is in proportion to the data: a hole lies between blocks, unless it is
  /// small beside the run of data before it.
  package func blocks(in range: Range<UInt64>, scale: Int, found: (Block) throws -> Void) throws {
    // The protocol allows twice as many blocks as fit at full length. A block that is left out is simply sent.
    var shortBlocksLeft = range.count >> scale + 2
    func report(_ block: Block) throws {
      let isShort = block.range.count >> scale == 0
      if isShort { shortBlocksLeft -= 1 }
      if !isShort || shortBlocksLeft >= 0 { try found(block) }
    }
    let zeros = Buffer(size: Self.readSize)
    var cutter = BlockCutter(scale: scale, offset: range.lowerBound)
    var run = range.lowerBound..<range.lowerBound
    try readData(in: range, grain: Self.smallestHole) { offset, bytes in
      let hole = Int(offset - run.upperBound)
      if hole > min(Self.mostZerosPerByte * run.count, 1 << scale) {
        try cutter.finish(found: report)
        cutter = BlockCutter(scale: scale, offset: offset)
      } else {
        for start in stride(from: 0, to: hole, by: Self.readSize) {
          try cutter.add(zeros.prefix(min(Self.readSize, hole - start)).readOnly, found: report)
        }
      }
      try cutter.add(bytes, found: report)
      run = (hole > 0 ? offset : run.lowerBound)..<offset + UInt64(bytes.count)
    }
    try cutter.finish(found: report)
  }

  /// Valid until the next call. At most the size of the buffer.
  package func read(_ range: Range<UInt64>) throws -> UnsafeRawBufferPointer {
    try noteProgress()
    let bytes = buffer.prefix(range.count)
    try file.fill(bytes, from: range.lowerBound)
    return bytes.readOnly
  }

  package func readAll(in range: Range<UInt64>, _ body: (UnsafeRawBufferPointer) -> Void) throws {
    for start in stride(from: range.lowerBound, to: range.upperBound, by: Self.readSize) {
      body(try read(start..<min(start + UInt64(Self.readSize), range.upperBound)))
    }
  }

  /// Whether another file starts with the same bytes.
  package func equals(_ other: any ReadableFile, size: UInt64) throws -> Bool {
    for start in stride(from: 0, to: size, by: Self.readSize) {
      let own = try read(start..<min(start + UInt64(Self.readSize), size))
      let others = buffer.bytes.part(from: Self.readSize, count: own.count)
      try other.fill(others, from: start)
      guard own.equals(others.readOnly) else { return false }
    }
    return true
  }

  /// Reads all but the holes, with each run of data rounded outwards to multiples of `grain`.
  func readData(in range: Range<UInt64>, grain: Int, _ body: (UInt64, UnsafeRawBufferPointer) throws -> Void)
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
    guard try read(into: buffer, at: offset) == buffer.count else { throw FileScanner.Truncated() }
  }
}
