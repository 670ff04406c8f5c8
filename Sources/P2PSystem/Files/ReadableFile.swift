/// The calls that read a file, which a copy of one in memory can answer too.
package protocol ReadableFile: AnyObject, Sendable {
  func status() throws(SystemError) -> FileStatus
  /// Fills the buffer, unless the file ends first. Returns the count.
  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: UInt64) throws(SystemError) -> Int
  /// The first run of data at or after `offset`, or nil if only a hole follows.
  func nextData(from offset: UInt64) throws(SystemError) -> Range<UInt64>?
}
