import Glibc

/// An IPv4 or IPv6 address with its port, and with its interface if it is link-local.
package struct SocketAddress: Hashable, Sendable, CustomStringConvertible {
  /// In numbers, as `192.0.2.1` or `fe80::1%eth0`.
  package let host: String
  package var port: UInt16

  /// Nil unless `host` is in numbers.
  package init?(host: String, port: UInt16) {
    guard let first = try? Self.lookUp(host, port: port, flags: AI_NUMERICHOST).first else { return nil }
    self = first
  }

  init?(_ address: UnsafePointer<sockaddr>, length: socklen_t) {
    var host = [CChar](repeating: 0, count: 128)
    var port = [CChar](repeating: 0, count: 8)
    guard getnameinfo(address, length, &host, 128, &port, 8, NI_NUMERICHOST | NI_NUMERICSERV) == 0 else { return nil }
    let text = BytePath(cString: host).description
    self.host = text.hasPrefix("::ffff:") && text.contains(".") ? String(text.dropFirst(7)) : text
    self.port = UInt16(BytePath(cString: port).description) ?? 0
  }

  package init(_ ip: IPAddress, port: UInt16) { (host, self.port) = (ip.description, port) }

  /// Stands for all of this machine's addresses.
  package static func wildcard(isIPv6: Bool, port: UInt16) -> Self {
    Self(host: isIPv6 ? "::" : "0.0.0.0", port: port)!
  }

  package var isWildcard: Bool { host == "::" || host == "0.0.0.0" }
  package var isIPv6: Bool { host.contains(":") }
  package var description: String { HostPort(host, port: port).description }

  package struct LookUpError: Error, CustomStringConvertible {
    package let description: String
  }

  /// Asks the system's resolver, which may block for many seconds.
  package static func lookUp(_ host: String, port: UInt16, flags: Int32 = 0) throws(LookUpError) -> [SocketAddress] {
    try withAddressList(host, port, flags) { list in
      sequence(first: list) { $0.ai_next?.pointee }.compactMap { SocketAddress($0.ai_addr, length: $0.ai_addrlen) }
    }
  }

  /// Lends the address to a system call. Its interface may have gone since it was read.
  func withRaw(_ call: (UnsafePointer<sockaddr>, socklen_t) -> Int32) -> Int32 {
    let outcome = try? Self.withAddressList(host, port, AI_NUMERICHOST) { (call($0.ai_addr, $0.ai_addrlen), errno) }
    errno = outcome?.1 ?? ENODEV
    return outcome?.0 ?? -1
  }

  private static func withAddressList<Result>(
    _ host: String, _ port: UInt16, _ flags: Int32, _ body: (addrinfo) -> Result
  ) throws(LookUpError) -> Result {
    var hints = addrinfo()
    hints.ai_flags = flags | AI_NUMERICSERV
    hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
    var list: UnsafeMutablePointer<addrinfo>?
    let result = getaddrinfo(host, String(port), &hints, &list)
    guard result == 0, let list else { throw LookUpError(description: String(cString: gai_strerror(result))) }
    defer { freeaddrinfo(list) }
    return body(list.pointee)
  }
}
