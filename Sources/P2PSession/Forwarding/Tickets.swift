import P2PSecurity
import P2PSystem
import P2PWire

extension ShelfAccess {
  /// The shelf's owner can work each ticket out again, and so needs no word of who will come.
  func ticket(for holder: Int) -> Ticket {
    Ticket(shelf: shelf, holder: holder, secret: Proof.make(key: key, Array("neighbour \(holder)".utf8)))
  }
}

extension PeerState {
  /// This peer as another receiver's neighbour. The host is the one seen from here, never one that the peer has named:
  /// so no receiver can have the others dial a third machine.
  @Sendable package func asNeighbour(numbered number: Int, with access: ShelfAccess, for holder: Int) -> Neighbour {
    let address = HostPort(parsing: traffic.withLock(\.addresses.remote))
    return Neighbour(
      number: number, host: String(address.host.prefix { $0 != "%" }),
      port: access.port ?? address.port.flatMap { UInt16($0) } ?? 0, ticket: access.ticket(for: holder))
  }

  /// Where the link must be named, for a link-local neighbour or under a choice of interfaces, it is the sender's.
  func route(to neighbour: Neighbour) -> Route? {
    let own = HostPort(parsing: traffic.withLock(\.addresses.local)).host
    let scope = neighbour.host.hasPrefix("fe80:") ? own.drop { $0 != "%" } : ""
    guard let address = SocketAddress(host: neighbour.host + scope, port: neighbour.port) else { return nil }
    // To a receiver on another machine, the sender's loopback would be its own.
    guard address.ip?.isLoopback != true || SocketAddress(host: own, port: 0)?.ip?.isLoopback == true else {
      return nil
    }
    let routes = Route.all(to: address, through: settings.interfaces)
    return routes.count > 1
      ? routes.first { $0.interface == SocketAddress(host: own, port: 0)?.interface } : routes.first
  }
}
