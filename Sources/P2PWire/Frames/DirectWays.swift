import P2PSystem

/// Where one end of a relayed session may be reached without the relay. It proves nothing.
package struct DirectWays: Equatable, Sendable, Field {
  /// The most addresses of each kind.
  package static let most = 8

  /// Ports that stay open.
  package let listening: [SocketAddress]
  /// One port, at each of its addresses, from which this end now dials the other's.
  package let punching: [SocketAddress]

  package init(listening: [SocketAddress] = [], punching: [SocketAddress] = []) {
    (self.listening, self.punching) = (Array(listening.prefix(Self.most)), Array(punching.prefix(Self.most)))
  }

  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(listening: reader.take(), punching: reader.take())
  }

  func write(to writer: inout FieldWriter) { writer.put(listening, punching) }
}

/// Without its interface, which means nothing on another machine.
extension SocketAddress: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    self.init(try reader.take(), port: UInt16(try reader.take(in: 1...65_535)))
  }

  func write(to writer: inout FieldWriter) { writer.put(ip?.bytes ?? [], Int(port)) }
}

extension IPAddress: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    guard let ip = IPAddress(bytes: Array(try reader.takeBytes(atMost: 16))) else {
      throw .violation("an address is neither IPv4 nor IPv6")
    }
    self = ip
  }

  func write(to writer: inout FieldWriter) { writer.put(bytes) }
}
