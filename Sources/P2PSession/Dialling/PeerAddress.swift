import P2PSecurity
import P2PSystem
import P2PWire

/// A peer as the user names it: `beta`, `host:port`, `192.0.2.1`, `[fe80::1%eth0]:7878`, `relay://host/room`.
package struct PeerAddress: Sendable {
  static let defaultPort: UInt16 = 7878

  /// As it was typed, made printable.
  package let shown: String
  package let host: String
  package let port: UInt16?
  /// Where a browser has seen it. Then `host` is a name and nothing else, whatever it looks like.
  package private(set) var sighted: [SocketAddress] = []
  /// It is whoever answers where it was `sighted`, and not the paired peer that may have the same name.
  package var isInvited = false
  /// Set if it is to be reached there, and in no other way.
  private(set) var relay: RelayURL?
  private var isOnlyAName = false
  private var isAdvertised = true

  /// If it `isAdvertised`, it is also looked for under its name.
  package init(name: String, at addresses: [SocketAddress], isAdvertised: Bool) {
    (shown, host, port, sighted) = (printable(name.utf8), name, nil, addresses)
    (isOnlyAName, self.isAdvertised) = (true, isAdvertised)
  }

  init(_ relay: RelayURL) {
    self.init(name: relay.description, at: [], isAdvertised: false)
    self.relay = relay
  }

  package init(_ typed: String) throws {
    let text = typed.trimmed
    guard RelayURL.isMeant(by: text) else {
      try self.init(hostAndPort: text)
      return
    }
    guard let relay = RelayURL(text) else {
      throw Fault(
        .invalidArgument, "\"\(printable(text.utf8))\" is not relay://HOST:PORT/ROOM", hint: Hint.wholeURL)
    }
    self.init(relay)
  }

  private init(hostAndPort text: String) throws {
    shown = printable(text.utf8)
    let problem = Fault(
      .invalidArgument, "\"\(shown)\" is not a peer",
      hint: text.contains(":/") || text.contains("@")
        ? Hint.noFolderInPeer
        : "Give a name, host, host:port or [address]:port, with a port from 1 to 65535.")
    let parts = HostPort(parsing: text)
    // Brackets around anything but an IPv6 address are part of a name.
    host = parts.isBracketed && !parts.host.contains(":") ? "[\(parts.host)]" : parts.host
    port = parts.port.flatMap { UInt16($0) }
    if text.hasPrefix("["), text.contains("]"), text.prefix(while: { $0 != "]" }).contains(":") {
      guard SocketAddress(host: host, port: 0) != nil else { throw problem }
    }
    guard !host.isEmpty, host.utf8.count <= 255, !host.utf8.contains(0), parts.port == nil || (port ?? 0) > 0 else {
      throw problem
    }
  }

  /// Set if the host is given in numbers, and needs no looking up.
  var address: SocketAddress? {
    !isOnlyAName && (host.contains(":") || host.count { $0 == "." } == 3)
      ? SocketAddress(host: host, port: port ?? Self.defaultPort) : nil
  }

  var needsLookUp: Bool { !isOnlyAName && address == nil }

  /// Set if it could be the name of a peer.
  var name: String? { port == nil && address == nil && relay == nil && host.utf8.count <= 63 ? host : nil }
  var advertisedName: String? { isAdvertised ? name : nil }
}
