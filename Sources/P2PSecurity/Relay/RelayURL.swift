import P2PSystem
import P2PWire

/// A relay's host and port.
package struct RelayAddress: Hashable, Sendable, CustomStringConvertible {
  package let host: String
  package let port: UInt16

  /// Reads `host`, `host:port` or `[address]:port`, also behind `relay://`.
  package init?(_ typed: some StringProtocol) {
    let text = typed.trimmed.lowercased().trimmingPrefix(RelayURL.scheme)
    let parts = HostPort(parsing: String(text.hasSuffix("/") ? text.dropLast() : text))
    let isName = parts.host.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) || "-._".contains($0) }
    guard isName || IPAddress(parts.host) != nil && !parts.host.contains("%"), (1...253).contains(parts.host.count),
      let port = parts.port.map({ UInt16($0) }) ?? RelayFrame.defaultPort, port > 0
    else { return nil }
    (host, self.port) = (parts.host, port)
  }

  package var description: String { HostPort(host, port: port).description }

  /// False for what means another machine to each that reads it, such as `localhost`.
  package var isOrdinary: Bool {
    SocketAddress(host: host, port: port)?.ip?.isOrdinary ?? (host.split(separator: ".").last != "localhost")
  }
}

/// `relay://HOST:PORT/ROOM`.
package struct RelayURL: Hashable, Sendable, CustomStringConvertible {
  fileprivate static let scheme = "relay://"

  package let address: RelayAddress
  package let room: Room

  package init(_ address: RelayAddress, _ room: Room) { (self.address, self.room) = (address, room) }

  package init?(_ typed: String) {
    let parts = typed.trimmed.dropFirst(Self.scheme.count).split(separator: "/")
    guard Self.isMeant(by: typed), parts.count == 2, let address = RelayAddress(parts[0]), let room = Room(parts[1])
    else { return nil }
    self.init(address, room)
  }

  /// Whether the text starts like one.
  package static func isMeant(by typed: String) -> Bool { typed.trimmed.lowercased().hasPrefix(scheme) }

  package var description: String { "\(Self.scheme)\(address)/\(room)" }
}
