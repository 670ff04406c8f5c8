internal import CZlib
import P2PSystem
import P2PWire

/// Writes a ZIP archive as a stream.
///
/// Nothing is compressed: what people share mostly is already, and deflate is slower than a local network. A file still
/// goes in deflate's uncompressed blocks (RFC 1951, 3.2.4), since its checksum can only follow it, and readers such as
/// Java's take that only from a format that shows its own end. libarchive 3.6 cannot write those blocks.
final class ZipWriter {
  private static let crc32 = zlib_load_crc32()

  var output = Backlog()
  private let crc32: zlib_crc32
  private var length: UInt64 = 0
  private var directory: [UInt8] = []
  private var entryCount: UInt64 = 0
  /// The file whose contents are being written.
  private var open: ZipEntry?
  private var (leftInFile, leftInBlock): (UInt64, Int) = (0, 0)

  @discardableResult
  static func load() throws -> zlib_crc32 {
    guard let crc32 else { throw Fault(missing: "zlib", package: "zlib1g") }
    return crc32
  }

  init() throws { crc32 = try Self.load() }

  /// For a folder, a link, or a file that is all in memory.
  func add(_ entry: ZipEntry, holding bytes: [UInt8] = []) {
    var entry = entry
    (entry.offset, entry.size, entry.checksum) = (length, UInt64(bytes.count), UInt32(crc32(0, bytes, bytes.count)))
    emit(entry.header + bytes)
    list(entry)
  }

  /// For a file. Exactly `size` bytes must be written next.
  func begin(_ entry: ZipEntry, size: UInt64) {
    guard size > 0 else { return add(entry) }
    var entry = entry
    (entry.offset, entry.size, entry.isStreamed) = (length, size, true)
    emit(entry.header)
    (open, leftInFile) = (entry, size)
  }

  func write(_ bytes: UnsafeRawBufferPointer) {
    guard var entry = open.take(), bytes.count <= leftInFile else { preconditionFailure("a file outgrows its entry") }
    entry.checksum = UInt32(crc32(UInt(entry.checksum), bytes.baseAddress, bytes.count))
    var rest = bytes
    while !rest.isEmpty {
      if leftInBlock == 0 { beginBlock() }
      let count = min(rest.count, leftInBlock)
      emit(rest.part(from: 0, count: count))
      (rest, leftInBlock, leftInFile) = (rest.part(from: count), leftInBlock - count, leftInFile - UInt64(count))
    }
    guard leftInFile == 0 else { return open = entry }
    emit(entry.trailer)
    list(entry)
  }

  func finish() {
    let end = ZipEntry.endOfDirectory(count: entryCount, at: length..<length + UInt64(directory.count))
    emit(exchange(&directory, with: []))
    emit(end)
  }

  private func beginBlock() {
    let size = UInt16(clamping: leftInFile)
    emit([size == leftInFile ? 1 : 0] + [UInt8](littleEndian: size, ~size))
    leftInBlock = Int(size)
  }

  private func list(_ entry: ZipEntry) {
    directory += entry.directoryRecord
    entryCount += 1
  }

  private func emit(_ bytes: some Collection<UInt8>) {
    output.append(bytes)
    length += UInt64(bytes.count)
  }
}
