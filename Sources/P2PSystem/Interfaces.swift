import Glibc

extension SocketAddress {
  /// The number of this machine's interface that has the address, if one has.
  package var interfaceIndex: Int32? {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0, let first = list else { return nil }
    defer { freeifaddrs(first) }
    let owner = sequence(first: first.pointee) { $0.ifa_next?.pointee }.first { interface in
      interface.ifa_addr.flatMap { SocketAddress($0, length: socklen_t(MemoryLayout<sockaddr_in6>.size)) }?.host == host
    }
    return owner.map { Int32(truncatingIfNeeded: if_nametoindex($0.ifa_name)) }
  }
}
