import P2PSystem
import P2PWire

/// One name in a ZIP archive, and the records that describe it, with ZIP64 where a number needs it.
struct ZipEntry {
  /// As in the `st_mode` of Unix.
  enum Kind: UInt32 { case file = 0o100000, folder = 0o040000, link = 0o120000 }

  var offset: UInt64 = 0
  var size: UInt64 = 0
  var checksum: UInt32 = 0
  /// Its contents are in deflate's uncompressed blocks, and a `trailer` follows them.
  var isStreamed = false
  private let name: [UInt8]
  private let mode: UInt32
  private let modified: UInt32

  /// A 32-bit field with this value stands for one in the ZIP64 record.
  private static let escape = UInt64(UInt32.max)
  /// Unix, and version 4.5 of the format.
  private static let madeBy: UInt16 = 3 << 8 | 45

  /// Nil if the path is too long for the format.
  init?(_ path: BytePath, _ kind: Kind, _ attributes: Attributes) {
    name = Array(path.bytes) + (kind == .folder ? [.slash] : [])
    guard name.count <= UInt16.max else { return nil }
    (mode, modified) = (kind.rawValue | UInt32(attributes.mode), UInt32(clamping: attributes.modified.seconds))
  }

  var header: [UInt8] {
    let sizes = isLarge ? [Self.escape, Self.escape] : isStreamed ? [0, 0] : [size, size]
    return record(3, 4, checksum: isStreamed ? 0 : checksum, sizes: sizes, wide: isLarge ? [size, packedSize] : [])
  }

  var trailer: [UInt8] {
    let sizes =
      isLarge ? [UInt8](littleEndian: packedSize, size) : [UInt8](littleEndian: UInt32(packedSize), UInt32(size))
    return Self.signature(7, 8) + [UInt8](littleEndian: checksum) + sizes
  }

  var directoryRecord: [UInt8] {
    let isFolder = name.last == .slash
    let place =
      [UInt8](littleEndian: UInt16(0), 0, 0)
      + [UInt8](littleEndian: mode << 16 | (isFolder ? 0x10 : 0), UInt32(clamping: offset))
    return record(
      1, 2, before: [UInt8](littleEndian: Self.madeBy), checksum: checksum, sizes: [packedSize, size],
      wide: [size, packedSize, offset].filter { $0 >= Self.escape }, after: place)
  }

  static func endOfDirectory(count: UInt64, at place: Range<UInt64>) -> [UInt8] {
    let (start, size) = (place.lowerBound, place.upperBound - place.lowerBound)
    var parts: [[UInt8]] = []
    if count >= UInt16.max || max(start, size) >= escape {
      parts += [signature(6, 6), .init(littleEndian: UInt64(44)), .init(littleEndian: madeBy, 45)]
      parts += [.init(littleEndian: 0, count, count, size, start), signature(6, 7), .init(littleEndian: UInt32(0))]
      parts += [.init(littleEndian: place.upperBound), .init(littleEndian: UInt32(1))]
    }
    parts += [signature(5, 6), .init(littleEndian: 0, 0, UInt16(clamping: count), UInt16(clamping: count))]
    parts += [.init(littleEndian: UInt32(clamping: size), UInt32(clamping: start)), [0, 0]]
    return Array(parts.joined())
  }

  /// Each block of up to 65,535 bytes has a header of five.
  private var packedSize: UInt64 { isStreamed ? size + 5 * ((size + 65_534) / 65_535) : size }
  private var isLarge: Bool { packedSize > Self.escape }

  /// What the header and the directory's record have in common.
  private func record(
    _ first: UInt8, _ second: UInt8, before: [UInt8] = [], checksum: UInt32, sizes: [UInt64], wide: [UInt64],
    after: [UInt8] = []
  ) -> [UInt8] {
    // Readers refuse a name that is marked as UTF-8 and is not.
    let isUTF8 = String(validating: name, as: UTF8.self) != nil
    let version: UInt16 = max(packedSize, offset) >= Self.escape ? 45 : 20
    let flags: UInt16 = (isStreamed ? 1 << 3 : 0) | (isUTF8 ? 1 << 11 : 0)
    var extras = [UInt8](littleEndian: UInt16(0x5455), 5) + [1] + [UInt8](littleEndian: modified)
    if !wide.isEmpty {
      extras += [UInt8](littleEndian: 1, UInt16(8 * wide.count)) + wide.flatMap { [UInt8](littleEndian: $0) }
    }
    let parts: [[UInt8]] = [
      Self.signature(first, second), before, .init(littleEndian: version, flags, isStreamed ? 8 : 0),
      .init(littleEndian: dosTime, checksum, UInt32(clamping: sizes[0]), UInt32(clamping: sizes[1])),
      .init(littleEndian: UInt16(name.count), UInt16(extras.count)), after, name, extras,
    ]
    return Array(parts.joined())
  }

  /// Local time in steps of two seconds since 1980, for readers that know no other.
  private var dosTime: UInt32 {
    let text = Timestamp(seconds: Int64(modified)).formatted("%Y %m %d %H %M %S", isLocal: true)
    let parts = text.split(separator: " ").compactMap { UInt32($0) }
    guard parts[0] >= 1980 else { return 1 << 21 | 1 << 16 }
    let day = (parts[0] - 1980) << 9 | parts[1] << 5 | parts[2]
    let time = parts[3] << 11 | parts[4] << 5 | parts[5] / 2
    return day << 16 | time
  }

  private static func signature(_ first: UInt8, _ second: UInt8) -> [UInt8] { Array("PK".utf8) + [first, second] }
}

extension [UInt8] {
  init<Number: FixedWidthInteger>(littleEndian numbers: Number...) {
    self = numbers.map(\.littleEndian).withUnsafeBytes { Array($0) }
  }
}
