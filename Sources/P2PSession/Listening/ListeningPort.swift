import P2PSystem
import P2PWire

/// The sockets of one port: one for each interface that is named, or else one for all.
package struct ListeningPort: Sendable {
  package let address: SocketAddress
  package let sockets: [Socket]
  package let interfaces: [String]

  package init(host: String?, port: UInt16, interfaces: [String]) throws {
    var sockets: [Socket] = []
    do {
      var address = try host.map { try Self.address(of: $0, port: port, on: interfaces) }
      for interface in interfaces.isEmpty ? [nil] : interfaces.map(Optional.some) {
        let named = try address.map { try Socket(listeningOn: $0, interface: interface) }
        sockets.append(try named ?? Socket(listeningOnPort: port, interface: interface))
        // The others take the port that the first was given.
        address = sockets[0].localAddress
      }
      guard let address else { throw SystemError.addressUnavailable }
      (self.address, self.sockets, self.interfaces) = (address, sockets, interfaces)
    } catch let error as SystemError {
      let text = "cannot listen on \(host.map { printable($0.utf8) + ", " } ?? "")port \(port): \(error)"
      throw error == .addressInUse
        ? Fault(.portInUse, text, hint: "Stop the program that has it, or choose another port.")
        : Fault(.network, text, hint: Hint.checkAddress)
    }
  }

  package var isWildcard: Bool { address.isWildcard }

  /// Where it can be reached, the likeliest first.
  package var addresses: [SocketAddress] {
    guard isWildcard else { return [address] }
    return SocketAddress.ofThisMachine(port: address.port, on: interfaces).filter { address.isIPv6 || !$0.isIPv6 }
  }

  /// What a dialler that has come to `reached` is told. Nil if that is loopback or a tunnel.
  func announcement(reachedAt reached: IPAddress) -> Announcement? {
    guard !reached.isLoopback else { return nil }
    let offered = address.wires(among: interfaces)
    guard let own = offered.first(where: { $0.ip == reached }) else { return nil }
    let addresses = ([own] + offered.filter { $0.ip != reached && $0.ip.isOrdinary }).prefix(Limits.addresses)
    return Announcement(
      port: address.port,
      addresses: addresses.compactMap { offer in
        Interfaces.index(of: offer.interface).map { Announcement.Address(offer.ip, interface: Int($0)) }
      })
  }

  private static func address(of host: String, port: UInt16, on interfaces: [String]) throws -> SocketAddress {
    let parts = HostPort(parsing: host)
    let bare = parts.port == nil ? parts.host : host
    guard let address = try? SocketAddress.lookUp(bare, port: port).min(by: { !$0.isIPv6 && $1.isIPv6 }) else {
      throw Fault(.invalidArgument, "\"\(printable(host.utf8))\" is not an address to listen on")
    }
    guard interfaces.isEmpty || address.isWildcard || interfaces.contains(address.interface ?? "") else {
      throw Fault(.invalidArgument, "\(address.host) is not an address of \(interfaces.joined(separator: " or "))")
    }
    return address
  }
}
