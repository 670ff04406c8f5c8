internal import CAvahi
import P2PSystem

/// All that is announced about a service but its name.
struct Listing {
  let type: ServiceType
  let port: UInt16
  let boundTo: SocketAddress?
  let strings: [String]
}

/// A service's records under one name, which the daemon announces for as long as this lives.
final class EntryGroup {
  enum Standing { case probing, established, nameIsTaken }

  private static let noFlags = AvahiPublishFlags(0)

  let name: String
  private let client: AvahiClient
  private let pointer: OpaquePointer
  /// A service of this machine that has the name shows at once; one of another machine only after probing.
  private var isTakenHere = false

  init(name: String, _ listing: Listing, client: AvahiClient) throws(DiscoveryError) {
    let context = Unmanaged.passUnretained(client).toOpaque()
    guard
      let pointer = avahi.entry_group_new(
        client.pointer, { _, _, context in AvahiClient.noteNews(context) }, context)
    else { throw client.lastError }
    (self.name, self.client, self.pointer) = (name, client, pointer)
    try add(listing)
    if !isTakenHere { try check(avahi.entry_group_commit(pointer)) }
  }

  deinit { _ = avahi.entry_group_free(pointer) }

  func standing() throws(DiscoveryError) -> Standing {
    if isTakenHere { return .nameIsTaken }
    switch AvahiEntryGroupState(UInt32(truncatingIfNeeded: avahi.entry_group_get_state(pointer))) {
    case AVAHI_ENTRY_GROUP_UNCOMMITED, AVAHI_ENTRY_GROUP_REGISTERING: return .probing
    case AVAHI_ENTRY_GROUP_ESTABLISHED: return .established
    case AVAHI_ENTRY_GROUP_COLLISION: return .nameIsTaken
    default: throw client.lastError
    }
  }

  private func add(_ listing: Listing) throws(DiscoveryError) {
    var interface = AvahiIfIndex(AVAHI_IF_UNSPEC)
    var family = AvahiProtocol(AVAHI_PROTO_UNSPEC)
    var host: String?
    if let bound = listing.boundTo, bound.host != "::" {
      family = AvahiProtocol(bound.isIPv6 ? AVAHI_PROTO_INET6 : AVAHI_PROTO_INET)
      if bound.host != "0.0.0.0" {
        guard let index = bound.interfaceIndex else {
          throw DiscoveryError("no interface has the address \(bound.host)")
        }
        interface = index
        host = try addHost(at: bound, interface, family)
      }
    }

    var strings: UnsafeMutablePointer<AvahiStringList>?
    defer { avahi_string_list_free(strings) }
    for string in listing.strings {
      strings = avahi_string_list_add_arbitrary(strings, Array(string.utf8), string.utf8.count)
    }
    let result = avahi.entry_group_add_service_strlst(
      pointer, interface, family, Self.noFlags, name, listing.type.text, nil, host, listing.port, strings)
    isTakenHere = result == AVAHI_ERR_COLLISION
    if !isTakenHere { try check(result) }
  }

  /// Makes up a host name for one address: the machine's own name stands for others too, where nothing listens.
  private func addHost(at bound: SocketAddress, _ interface: AvahiIfIndex, _ family: AvahiProtocol)
    throws(DiscoveryError) -> String
  {
    let host = "peer-\(Machine.randomBytes(6).hex).local"
    var address = AvahiAddress()
    avahi_address_parse(String(bound.host.prefix { $0 != "%" }), family, &address)
    try check(avahi.entry_group_add_address(pointer, interface, family, AVAHI_PUBLISH_NO_REVERSE, host, &address))
    return host
  }

  private func check(_ result: Int32) throws(DiscoveryError) {
    if result < 0 { throw DiscoveryError(avahi: result) }
  }
}
