import Glibc

extension SocketAddress {
  /// This machine's addresses other than loopback, those most likely to be of use first.
  package static func ofThisMachine(port: UInt16) -> [SocketAddress] {
    var all = interfaces.filter { $0.flags & (IFF_UP | IFF_LOOPBACK) == IFF_UP }.map(\.address)
    for index in all.indices { all[index].port = port }
    return all.filter { !$0.isIPv6 } + all.filter { $0.isIPv6 && !$0.host.contains("%") }
      + all.filter { $0.host.contains("%") }
  }

  /// The number of this machine's interface that has the address, if one has.
  package var interfaceIndex: Int32? {
    Self.interfaces.first { $0.address.host == host }.map { Int32(truncatingIfNeeded: $0.index) }
  }

  private static var interfaces: [(index: UInt32, flags: Int, address: SocketAddress)] {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0, let first = list else { return [] }
    defer { freeifaddrs(first) }
    return sequence(first: first.pointee) { $0.ifa_next?.pointee }.compactMap { interface in
      interface.ifa_addr.flatMap { SocketAddress($0, length: socklen_t(MemoryLayout<sockaddr_in6>.size)) }
        .map { (if_nametoindex(interface.ifa_name), Int(interface.ifa_flags), $0) }
    }
  }
}
