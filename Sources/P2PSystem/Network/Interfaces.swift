import Glibc

/// One address of one of this machine's interfaces that is up.
package struct InterfaceAddress: Sendable {
  package let interface: String
  package let ip: IPAddress
  private let mask: [UInt8]
  /// The interface is plugged in, and is neither loopback nor a tunnel, whose packets take some other interface.
  package let isWire: Bool

  package init(_ ip: IPAddress, prefixLength: Int, on interface: String, isWire: Bool = true) {
    (self.ip, self.interface, self.isWire) = (ip, interface, isWire)
    mask = ip.bytes.indices.map { UInt8(truncatingIfNeeded: 0xFF00 >> min(max(prefixLength - 8 * $0, 0), 8)) }
  }

  /// Those most likely to be of use first: IPv4, and link-local last.
  package static var all: [InterfaceAddress] {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0, let first = list else { return [] }
    defer { freeifaddrs(first) }
    let all = sequence(first: first.pointee) { $0.ifa_next?.pointee }.compactMap(InterfaceAddress.init)
    return all.filter { !$0.ip.isIPv6 } + all.filter { $0.ip.isIPv6 && !$0.ip.isLinkLocal }
      + all.filter(\.ip.isLinkLocal)
  }

  private init?(_ entry: ifaddrs) {
    func ip(_ address: UnsafeMutablePointer<sockaddr>?) -> IPAddress? {
      address.flatMap { SocketAddress($0, length: socklen_t(MemoryLayout<sockaddr_in6>.size)) }?.ip
    }
    let flags = Int(entry.ifa_flags)
    guard flags & IFF_UP != 0, let address = ip(entry.ifa_addr), let mask = ip(entry.ifa_netmask) else { return nil }
    // A further IPv4 address may come under a label, such as `eth0:1`.
    let name = String(String(cString: entry.ifa_name).prefix { $0 != ":" })
    self.init(
      address, prefixLength: mask.bytes.reduce(0) { $0 + $1.nonzeroBitCount }, on: name,
      isWire: flags & (IFF_RUNNING | IFF_LOOPBACK | IFF_POINTOPOINT) == IFF_RUNNING)
  }

  /// Whether `other` is in the same subnet, and so is reached without a router.
  package func isNeighbour(of other: IPAddress) -> Bool {
    other.isIPv6 == ip.isIPv6 && mask.indices.allSatisfy { (ip.bytes[$0] ^ other.bytes[$0]) & mask[$0] == 0 }
  }
}

/// This machine's interfaces, by name.
package enum Interfaces {
  package struct Unknown: Error, CustomStringConvertible {
    package let description: String
  }

  package static func index(of name: String) -> Int32? {
    if case let index = if_nametoindex(name), index != 0 { Int32(truncatingIfNeeded: index) } else { nil }
  }

  /// The interfaces that a user means, each once and as the system spells it.
  package static func named(_ typed: [String]) throws(Unknown) -> [String] {
    guard !typed.isEmpty else { return [] }
    let known = names
    var found: [String] = []
    for word in typed.map(\.trimmed) {
      guard let name = known.contains(word) ? word : known.first(where: { $0.lowercased() == word.lowercased() }) else {
        let choice = printable(known.prefix(16).joined(separator: ", ").utf8)
        throw Unknown(description: "there is no interface \"\(printable(word.utf8))\"; this machine has \(choice)")
      }
      if !found.contains(name) { found.append(name) }
    }
    return found
  }

  private static var names: [String] {
    guard let list = if_nameindex() else { return [] }
    defer { if_freenameindex(list) }
    return (0...).prefix { list[$0].if_index != 0 }.map { String(cString: list[$0].if_name) }
  }
}

extension SocketAddress {
  /// A link-local address gets `interface` as its scope.
  package init?(_ ip: IPAddress, port: UInt16, on interface: String) {
    self.init(host: ip.isLinkLocal ? "\(ip)%\(interface)" : ip.description, port: port)
  }

  /// The addresses of some interfaces, or with none named, all but loopback. Those most likely to be of use are first.
  package static func ofThisMachine(port: UInt16, on interfaces: [String] = []) -> [SocketAddress] {
    InterfaceAddress.all.filter { interfaces.isEmpty ? !$0.ip.isLoopback : interfaces.contains($0.interface) }
      .compactMap { SocketAddress($0.ip, port: port, on: $0.interface) }
  }

  /// The addresses on wires at which a socket that listens here is reached. No `interfaces` is all.
  package func wires(among interfaces: [String]) -> [InterfaceAddress] {
    InterfaceAddress.all.filter {
      $0.isWire && (interfaces.isEmpty || interfaces.contains($0.interface))
        && (isWildcard ? isIPv6 || !$0.ip.isIPv6 : $0.ip == ip)
    }
  }

  /// The interface that a link-local address is tied to.
  package var scope: String? { host.firstIndex(of: "%").map { String(host[$0...].dropFirst()) } }

  /// The interface of this machine that has the address, if one has.
  package var interface: String? {
    guard let ip else { return nil }
    return InterfaceAddress.all.first {
      ip.isLoopback ? $0.ip.isLoopback : $0.ip == ip && (scope == nil || scope == $0.interface)
    }?.interface
  }

  package var interfaceIndex: Int32? { interface.flatMap(Interfaces.index) }
}
