import CLinux
import Glibc

/// An open descriptor. It closes with its last user, so no thread can meet its number in another role.
package final class Descriptor: Sendable {
  package let number: Int32

  package static let standardInput = Descriptor(owning: STDIN_FILENO)
  package static let standardOutput = Descriptor(owning: STDOUT_FILENO)
  package static let standardError = Descriptor(owning: STDERR_FILENO)

  package init(owning number: Int32) { self.number = number }

  /// A copy of a descriptor that somebody else closes.
  package convenience init(duplicating number: Int32) throws(SystemError) {
    self.init(owning: try Self.copy(number))
  }

  /// A copy for a C library to close.
  package func copyForLibrary() throws(SystemError) -> Int32 { try Self.copy(number) }

  private static func copy(_ number: Int32) throws(SystemError) -> Int32 {
    try systemCall { fcntl(number, F_DUPFD_CLOEXEC, 3) }
  }

  /// Opens a FIFO without waiting for its writer. Until one comes it reads as ended, so `wait` before the first `read`.
  package convenience init(reading path: BytePath) throws(SystemError) {
    self.init(owning: try systemCall { path.withCString { open($0, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) } })
  }

  deinit { close(number) }

  /// A write of up to this many bytes to a pipe is never mixed with another.
  package static let atomicWriteSize = Int(PIPE_BUF)

  package enum Readiness: Sendable { case readable, writable }

  /// Waits until one of the descriptors is ready, or has failed. Returns its index, or nil at the deadline.
  @discardableResult
  package static func wait(for events: [(Descriptor, Readiness)], until deadline: Instant = .never) -> Int? {
    var tallies = events.map { pollfd(fd: $0.number, events: Int16($1 == .readable ? POLLIN : POLLOUT), revents: 0) }
    func look() -> Int32 {
      let milliseconds = ((deadline - .now) / .milliseconds(1)).rounded(.up)
      return poll(&tallies, nfds_t(tallies.count), milliseconds > 2e9 ? -1 : Int32(max(0, milliseconds)))
    }
    // `poll` itself fails while the kernel is short of memory. Callers would take that for their deadline.
    while (try? systemCall(look)) == nil, Instant.now < deadline { Machine.sleep(.milliseconds(10)) }
    return withExtendedLifetime(events) { tallies.firstIndex { $0.revents != 0 } }
  }

  /// Waits for some bytes of a pipe, terminal or file, and returns their count: 0 at the end.
  package func read(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int {
    while true {
      if let count = try systemCall(unless: EAGAIN, { Glibc.read(number, buffer.baseAddress, buffer.count) }) {
        return count
      }
      Self.wait(for: [(self, .readable)])
    }
  }

  /// Fills the buffer, unless the input ends first. Returns the count.
  package func fill(_ buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int {
    var count = 0
    while count < buffer.count, case let more = try read(into: buffer.part(from: count)), more > 0 { count += more }
    return count
  }

  /// The next line without its end, cut at `limit` bytes; nil at the end of input. Reads nothing beyond it.
  ///
  /// With `cancelled`, only a finished line counts, and a signal there gives nil.
  package func readLine(limit: Int = 65_536, unless cancelled: Wakeup? = nil) -> [UInt8]? {
    var (line, byte): ([UInt8], UInt8) = ([], 0)
    while line.count < limit {
      if let cancelled, Self.wait(for: [(cancelled.descriptor, .readable), (self, .readable)]) != 1 { return nil }
      guard (try? withUnsafeMutableBytes(of: &byte) { try read(into: $0) }) == 1 else {
        return line.isEmpty || cancelled != nil ? nil : line
      }
      if byte == .newline { break }
      line.append(byte)
    }
    return line.last == UInt8(ascii: "\r") ? line.dropLast() : line
  }

  /// Writes all of the bytes, however long the reader takes.
  package func write(_ bytes: UnsafeRawBufferPointer) throws(SystemError) {
    var rest = bytes
    while !rest.isEmpty {
      if let count = try systemCall(unless: EAGAIN, { Glibc.write(number, rest.baseAddress, rest.count) }) {
        rest = rest.part(from: count)
      } else {
        Self.wait(for: [(self, .writable)])
      }
    }
  }

  package func write(_ bytes: [UInt8]) throws { try bytes.withUnsafeBytes { try write($0) } }

  /// Shows a socket's reader the end of the stream. What the reader has written can still be read.
  package func closeForWriting() { shutdown(number, Int32(SHUT_WR)) }

  /// Lets a pipe hold a whole chunk, where 64 KiB would cost a context switch each. Does nothing to other files.
  package func widenPipe() { linux_set_pipe_size(number, 1 << 20) }
}

/// Wakes a thread that waits on descriptors.
package struct Wakeup: Sendable {
  package let descriptor: Descriptor

  package init() throws(SystemError) { descriptor = Descriptor(owning: try systemCall(linux_eventfd)) }

  package func signal() {
    var one: UInt64 = 1
    _ = write(descriptor.number, &one, 8)
  }

  package func clear() {
    var count: UInt64 = 0
    _ = read(descriptor.number, &count, 8)
  }
}
