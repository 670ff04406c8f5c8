private import COpenSSL
import P2PSystem

/// The encrypted bytes between OpenSSL and a socket, so that one system call moves many records.
///
/// OpenSSL's own socket BIO raises SIGPIPE and sends record by record. Its read-ahead is no help either: before each
/// record it moves all that is left to the front of its buffer, which with a large buffer costs more than decrypting.
final class SocketBuffers {
  /// The most plain bytes in a record, and what TLS 1.3 adds to them.
  static let recordSize = 16_384
  static let recordOverhead = 22

  /// Each has room for a short record, such as a frame's header, besides the full ones.
  private static let narrow = recordSize + recordOverhead + 1024
  private static let wide = 16 * (recordSize + recordOverhead) + 1024
  /// For what OpenSSL writes of its own accord: key updates and alerts.
  private static let reserve = 1024

  private let socket: Socket
  private let incoming = Buffer(size: wide)
  private let outgoing = Buffer(size: wide + reserve)
  private var unread = 0..<0
  private var unsent = 0..<0
  private var incomingLimit = narrow
  private var outgoingLimit = narrow

  /// How much more may be taken from the socket. After that, OpenSSL is told that there is nothing yet.
  var allowance = 0
  /// If false, no more is taken from the socket than OpenSSL asks for.
  var readsAhead = true
  /// Why the socket gave OpenSSL nothing, if not for lack of bytes.
  private(set) var failure: SystemError?
  private(set) var bytesSent = 0
  private(set) var bytesReceived = 0

  init(_ socket: Socket) { self.socket = socket }

  func widenIncoming() { incomingLimit = Self.wide }
  func widenOutgoing() { outgoingLimit = Self.wide }

  var unflushed: Int { unsent.count }
  var undecrypted: Int { unread.count }

  func hasRoom(forRecordOf count: Int) -> Bool { unsent.upperBound + count + Self.recordOverhead <= outgoingLimit }

  func flush(atMost most: Int) throws(SystemError) -> Int {
    guard case let count = min(most, unsent.count), count > 0 else { return 0 }
    let sent = try socket.send(outgoing.bytes.part(from: unsent.lowerBound, count: count).readOnly)
    unsent = sent == unsent.count ? 0..<0 : unsent.dropFirst(sent)
    bytesSent += sent
    return sent
  }

  /// A BIO that leads here. It must not outlive this object.
  func makeBIO() -> OpaquePointer? {
    guard let bio = BIO_new(Self.method) else { return nil }
    BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
    return bio
  }

  /// Takes all of the bytes, or none.
  private func gather(_ bytes: UnsafeRawBufferPointer) -> Bool {
    guard unsent.upperBound + bytes.count <= outgoing.bytes.count else { return false }
    outgoing.bytes.part(from: unsent.upperBound).copyMemory(from: bytes)
    unsent = unsent.lowerBound..<unsent.upperBound + bytes.count
    return true
  }

  private func supply(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
    if unread.isEmpty, allowance > 0, failure == nil {
      do {
        let count = try socket.receive(into: incoming.prefix(min(readsAhead ? incomingLimit : buffer.count, allowance)))
        unread = 0..<count
      } catch {
        failure = error
      }
      allowance -= unread.count
      bytesReceived += unread.count
    }
    let count = min(buffer.count, unread.count)
    buffer.copyMemory(from: incoming.bytes.part(from: unread.lowerBound, count: count).readOnly)
    unread = unread.dropFirst(count)
    return count
  }

  private static func behind(_ bio: OpaquePointer?) -> SocketBuffers {
    Unmanaged<SocketBuffers>.fromOpaque(BIO_get_data(bio)).takeUnretainedValue()
  }

  /// Never changed once it is made.
  nonisolated(unsafe) private static let method: OpaquePointer = {
    let method: OpaquePointer = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "p2pcp")
    BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
    BIO_meth_set_write(method) { bio, bytes, count in
      SocketBuffers.behind(bio).gather(UnsafeRawBufferPointer(start: bytes, count: Int(count))) ? count : -1
    }
    // A failed socket is also reported as "try again": `failure` tells them apart, and OpenSSL stays in order.
    BIO_meth_set_read(method) { bio, buffer, room in
      let count = SocketBuffers.behind(bio).supply(UnsafeMutableRawBufferPointer(start: buffer, count: Int(room)))
      if count > 0 { openssl_clear_retry(bio) } else { openssl_set_retry_read(bio) }
      return count > 0 ? Int32(count) : -1
    }
    return method
  }()
}
