import P2PSystem

/// Where a listener can be reached, so that the dialler may use further links. It proves nothing.
package struct Announcement: Equatable, Sendable, Field {
  package struct Address: Equatable, Sendable, Field {
    package let ip: IPAddress
    /// Any number that the addresses of one interface share.
    package let interface: Int

    package init(_ ip: IPAddress, interface: Int) { (self.ip, self.interface) = (ip, interface) }

    init(from reader: inout FieldReader) throws(Fault) { try self.init(reader.take(), interface: reader.take()) }
    func write(to writer: inout FieldWriter) { writer.put(ip, interface) }
  }

  package let port: UInt16
  package let addresses: [Address]

  package init(port: UInt16, addresses: [Address]) { (self.port, self.addresses) = (port, addresses) }

  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(port: UInt16(reader.take(in: 1...65_535)), addresses: reader.take())
    try demand(addresses.count <= Limits.addresses, else: "more than \(Limits.addresses) addresses are announced")
  }

  func write(to writer: inout FieldWriter) { writer.put(Int(port), addresses) }
}
