import P2PSystem

/// What travels behind a four-byte length. Bytes after the known fields are ignored: later releases add there.
package protocol Frame: Sendable {
  init(body: UnsafeRawBufferPointer) throws(Fault)
  /// With its length in front.
  var encoded: [UInt8] { get }
}

package enum Framing {
  package static let prefixSize = 4

  static func bodySize(prefix: UnsafeRawBufferPointer, limit: Int) throws(Fault) -> Int {
    let size = Int(prefix.loadUnaligned(as: UInt32.self).bigEndian)
    try demand(size <= limit, else: "a frame of \(size) bytes is past the limit of \(limit)")
    return size
  }

  static func encode(_ body: some Field) -> [UInt8] {
    var writer = FieldWriter(bytes: [0, 0, 0, 0])
    body.write(to: &writer)
    let size = UInt32(writer.bytes.count - prefixSize)
    writer.bytes.withUnsafeMutableBytes { $0.storeBytes(of: size.bigEndian, as: UInt32.self) }
    return writer.bytes
  }

  static func decode<Body: Field>(_ body: UnsafeRawBufferPointer) throws(Fault) -> Body {
    var reader = FieldReader(body)
    return try reader.take()
  }
}

/// Gathers frames from a stream of bytes, and never takes a byte past the frame in hand.
package struct FrameReader {
  private let limit: Int
  private var bytes = [UInt8](repeating: 0, count: Framing.prefixSize)
  private var filled = 0
  private var bodySize: Int?

  package init(limit: Int) { self.limit = limit }

  /// The next frame, or nil as soon as `read` has nothing more for now and returns 0.
  package mutating func next<Kind: Frame>(
    _: Kind.Type = Kind.self, reading read: (UnsafeMutableRawBufferPointer) throws -> Int
  ) throws -> Kind? {
    while true {
      let wanted = bodySize ?? Framing.prefixSize
      if filled < wanted {
        let count = try bytes.withUnsafeMutableBytes { try read($0.part(from: filled, count: wanted - filled)) }
        if count == 0 { return nil }
        filled += count
      } else if bodySize == nil {
        let size = try bytes.withUnsafeBytes { try Framing.bodySize(prefix: $0, limit: limit) }
        if bytes.count < size { bytes = [UInt8](repeating: 0, count: size) }
        (bodySize, filled) = (size, 0)
      } else {
        (bodySize, filled) = (nil, 0)
        return try bytes.withUnsafeBytes { try Kind(body: $0.part(from: 0, count: wanted)) }
      }
    }
  }
}
