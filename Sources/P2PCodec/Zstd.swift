internal import CZstd
import P2PSystem
import P2PWire

/// Compresses a chunk where it lies. One thread at a time.
package final class Compressor {
  package static let levels = -7...19

  private let context = ZSTD_createCCtx()
  private let scratch = Buffer(size: Limits.chunkSizes.upperBound)

  package init() {}

  deinit { ZSTD_freeCCtx(context) }

  /// Roughly what a compressor holds once it has worked at this level.
  package static func memory(atLevel level: Int) -> Int { (level <= 3 ? 3 : level <= 9 ? 8 : 19) << 20 }

  /// Returns the new size, which is the old one if the bytes stay as they are because too little would be saved.
  package func compress(_ chunk: UnsafeMutableRawBufferPointer, level: Int) -> Int {
    let room = chunk.count - chunk.count / 128 - 1
    guard room > 32 else { return chunk.count }
    let size = ZSTD_compressCCtx(context, scratch.bytes.baseAddress, room, chunk.baseAddress, chunk.count, Int32(level))
    guard ZSTD_isError(size) == 0 else { return chunk.count }
    chunk.copyMemory(from: scratch.prefix(size).readOnly)
    return size
  }

  /// A guess at whether `compress` would save anything, from 8 KiB in all parts of the chunk.
  package func shrinksSample(of chunk: UnsafeRawBufferPointer) -> Bool {
    let (count, size) = (8, 1024)
    guard chunk.count > count * size else { return true }
    let sample = scratch.bytes.part(from: count * size, count: count * size)
    for index in 0..<count {
      sample.part(from: index * size).copyMemory(
        from: chunk.part(from: index * (chunk.count - size) / (count - 1), count: size))
    }
    let room = sample.count - 1
    return ZSTD_isError(
      ZSTD_compressCCtx(context, scratch.bytes.baseAddress, room, sample.baseAddress, sample.count, 1)) == 0
  }
}

/// One thread at a time.
package final class Decompressor {
  private let context = ZSTD_createDCtx()
  private let scratch = Buffer(size: Limits.chunkSizes.upperBound)

  package init() {}

  deinit { ZSTD_freeDCtx(context) }

  /// The plain bytes, valid until the next call. Nil unless the payload gives exactly what its header promises.
  package func unpack(_ payload: UnsafeRawBufferPointer, as header: ChunkHeader) -> UnsafeRawBufferPointer? {
    var plain = payload
    if case let size = header.plainSize, payload.count != size {
      guard ZSTD_decompressDCtx(context, scratch.bytes.baseAddress, size, payload.baseAddress, payload.count) == size
      else { return nil }
      plain = scratch.prefix(size).readOnly
    }
    return Checksum(of: plain) == header.checksum ? plain : nil
  }
}
