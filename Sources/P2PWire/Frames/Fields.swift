import P2PSystem

/// A value with a form on the wire.
protocol Field {
  init(from reader: inout FieldReader) throws(Fault)
  func write(to writer: inout FieldWriter)
}

struct FieldWriter {
  var bytes: [UInt8] = []

  @inline(__always)
  mutating func put<each Value: Field>(_ value: repeat each Value) { repeat (each value).write(to: &self) }

  /// Starts one case of an enumeration.
  @inline(__always)
  mutating func put<each Value: Field>(tag: UInt8, _ value: repeat each Value) {
    bytes.append(tag)
    repeat (each value).write(to: &self)
  }

  mutating func putNumber(_ number: UInt64) {
    var rest = number
    while rest >= 0x80 {
      bytes.append(UInt8(truncatingIfNeeded: rest) | 0x80)
      rest >>= 7
    }
    bytes.append(UInt8(rest))
  }

  mutating func putWord(_ word: UInt64) { withUnsafeBytes(of: word.bigEndian) { bytes += $0 } }

  mutating func putBytes(_ string: some Collection<UInt8>) {
    putNumber(UInt64(string.count))
    bytes += string
  }
}

struct FieldReader {
  private let bytes: UnsafeRawBufferPointer
  private var position = 0
  private var lastBlock: [UInt8] = []

  init(_ bytes: UnsafeRawBufferPointer) { self.bytes = bytes }

  var remaining: Int { bytes.count - position }

  @inline(__always)
  mutating func take<Value: Field>(_: Value.Type = Value.self) throws(Fault) -> Value { try Value(from: &self) }

  mutating func takeRaw(_ count: Int) throws(Fault) -> UnsafeRawBufferPointer {
    guard count <= remaining else { throw .violation("a frame ends too early") }
    position += count
    return UnsafeRawBufferPointer(rebasing: bytes[(position - count)..<position])
  }

  mutating func takeNumber() throws(Fault) -> UInt64 {
    var (number, shift): (UInt64, UInt64) = (0, 0)
    while true {
      let byte = try takeRaw(1)[0]
      if shift == 63, byte > 1 { throw .violation("a number is too long") }
      number |= UInt64(byte & 0x7F) &<< shift
      if byte < 0x80 { return number }
      shift += 7
    }
  }

  mutating func takeWord() throws(Fault) -> UInt64 { try takeRaw(8).loadUnaligned(as: UInt64.self).bigEndian }

  mutating func takeBytes(atMost limit: Int) throws(Fault) -> UnsafeRawBufferPointer {
    try takeRaw(try take(in: 0...limit))
  }

  /// For bytes that mostly repeat within a frame. Equal neighbours share their memory.
  mutating func takeBlock(atMost limit: Int) throws(Fault) -> [UInt8] {
    let block = try takeBytes(atMost: limit)
    if !lastBlock.elementsEqual(block) { lastBlock = Array(block) }
    return lastBlock
  }

  mutating func take(in range: ClosedRange<Int>) throws(Fault) -> Int {
    let number = try take(Int.self)
    guard range.contains(number) else { throw .violation("\(number) is outside \(range)") }
    return number
  }

  /// For the `default` of a switch over tags.
  func unknown(_ type: Any.Type) -> Fault { .violation("an unknown kind of \(type)") }
}

extension UInt8: Field {
  init(from reader: inout FieldReader) throws(Fault) { self = try reader.takeRaw(1)[0] }
  func write(to writer: inout FieldWriter) { writer.bytes.append(self) }
}

extension Bool: Field {
  init(from reader: inout FieldReader) throws(Fault) { self = try reader.take(UInt8.self) != 0 }
  func write(to writer: inout FieldWriter) { writer.bytes.append(self ? 1 : 0) }
}

extension UInt64: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    self = try reader.takeNumber()
    guard self <= Limits.number else { throw .violation("a number is too large") }
  }

  func write(to writer: inout FieldWriter) { writer.putNumber(Swift.min(self, Limits.number)) }
}

extension Int: Field {
  init(from reader: inout FieldReader) throws(Fault) { self = Int(try reader.take(UInt64.self)) }
  func write(to writer: inout FieldWriter) { UInt64(clamping: self).write(to: &writer) }
}

/// In microseconds.
extension Duration: Field {
  init(from reader: inout FieldReader) throws(Fault) { self = .microseconds(try reader.take(UInt64.self)) }
  func write(to writer: inout FieldWriter) { writer.put(Int(min(self / .microseconds(1), 1e16).rounded())) }
}

extension Range<UInt64>: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    let start = try reader.take(UInt64.self)
    self = start..<(start + (try reader.take()))
  }

  func write(to writer: inout FieldWriter) { writer.put(lowerBound, upperBound - lowerBound) }
}

/// A peer's words are made printable as they are read, so that no later use can forget to.
extension String: Field {
  init(from reader: inout FieldReader) throws(Fault) { self = printable(try reader.takeBytes(atMost: Limits.text)) }
  func write(to writer: inout FieldWriter) { writer.putBytes(utf8.prefix(Limits.text)) }
}

extension UInt32: Field {
  init(from reader: inout FieldReader) throws(Fault) { self = UInt32(try reader.take(in: 0...Int(UInt32.max))) }
  func write(to writer: inout FieldWriter) { writer.putNumber(UInt64(self)) }
}

/// Only the frame bounds it.
extension BytePath: Field {
  init(from reader: inout FieldReader) throws(Fault) { self.init(try reader.takeBytes(atMost: Limits.frame)) }
  func write(to writer: inout FieldWriter) { writer.putBytes(bytes) }
}

extension Name: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    let path = BytePath(try reader.takeBytes(atMost: Name.longest))
    guard let name = Name(path) else { throw .violation("\"\(path)\" is not a file name") }
    self = name
  }

  func write(to writer: inout FieldWriter) { writer.putBytes(bytes) }
}

extension Timestamp: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    self.init(
      seconds: Int64(bitPattern: try reader.takeNumber()), nanoseconds: UInt32(try reader.take(in: 0...999_999_999)))
  }

  func write(to writer: inout FieldWriter) {
    writer.putNumber(UInt64(bitPattern: seconds))
    writer.put(Int(nanoseconds))
  }
}

extension Optional: Field where Wrapped: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    self = try reader.take(Bool.self) ? .some(try reader.take(Wrapped.self)) : .none
  }

  @inline(__always)
  func write(to writer: inout FieldWriter) {
    writer.put(self != nil)
    self?.write(to: &writer)
  }
}

extension Array: Field where Element: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    // Each element takes at least a byte, so a false count runs out of frame and not of memory.
    let count = try reader.take(in: 0...reader.remaining)
    self = []
    reserveCapacity(Swift.min(count, 256))
    for _ in 0..<count { append(try reader.take()) }
  }

  @inline(__always)
  func write(to writer: inout FieldWriter) {
    writer.put(count)
    for element in self { element.write(to: &writer) }
  }
}

extension Field where Self: RawRepresentable<UInt8> {
  init(from reader: inout FieldReader) throws(Fault) {
    guard let value = Self(rawValue: try reader.take()) else { throw reader.unknown(Self.self) }
    self = value
  }

  func write(to writer: inout FieldWriter) { writer.put(rawValue) }
}

extension Fault: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    // A code from a later release still carries its text.
    self.init(Code(rawValue: try reader.take()) ?? .other, try reader.take(), hint: try reader.take())
  }

  func write(to writer: inout FieldWriter) { writer.put(code.rawValue, text, hint) }
}
