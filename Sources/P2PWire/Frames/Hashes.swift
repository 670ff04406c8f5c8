/// XXH3-128. It catches accidents, and never decides that bytes need not be sent.
package struct Checksum: Hashable, Sendable, Field {
  package var high: UInt64
  package var low: UInt64

  package init(high: UInt64, low: UInt64) { (self.high, self.low) = (high, low) }

  package var bytes: [UInt8] { [high.bigEndian, low.bigEndian].withUnsafeBytes(Array.init) }

  init(from reader: inout FieldReader) throws(Fault) {
    self.init(high: try reader.takeWord(), low: try reader.takeWord())
  }

  func write(to writer: inout FieldWriter) {
    writer.putWord(high)
    writer.putWord(low)
  }
}

/// SHA-256.
package struct Digest: Hashable, Sendable, Field {
  package let first: Checksum
  package let second: Checksum

  /// Takes 32 bytes.
  package init(_ bytes: UnsafeRawBufferPointer) {
    func word(_ index: Int) -> UInt64 { bytes.loadUnaligned(fromByteOffset: index * 8, as: UInt64.self).bigEndian }
    first = Checksum(high: word(0), low: word(1))
    second = Checksum(high: word(2), low: word(3))
  }

  package var bytes: [UInt8] { first.bytes + second.bytes }

  init(from reader: inout FieldReader) throws(Fault) { self.init(try reader.takeRaw(32)) }
  func write(to writer: inout FieldWriter) { writer.put(first, second) }
}
