internal import CAvahi
import P2PSystem

/// All that is announced about a service but its name.
struct ServiceDetails: Sendable {
  let type: ServiceType
  let port: UInt16
  let boundTo: SocketAddress?
  /// None is all.
  let interfaces: [String]
  var strings: [String]
}

/// A service's records under one name, which the daemon announces for as long as this lives.
final class EntryGroup {
  enum State { case probing, established, nameIsTaken }

  private static let noFlags = AvahiPublishFlags(0)

  let name: String
  private let client: AvahiClient
  private let pointer: OpaquePointer
  /// A service of this machine that has the name shows at once; one of another machine only after probing.
  private var isTakenHere = false

  init(name: String, _ details: ServiceDetails, client: AvahiClient) throws(DiscoveryError) {
    let context = Unmanaged.passUnretained(client).toOpaque()
    guard
      let pointer = avahi.entry_group_new(
        client.pointer, { _, _, context in AvahiClient.noteNews(context) }, context)
    else { throw client.lastError }
    (self.name, self.client, self.pointer) = (name, client, pointer)
    try add(details)
    if !isTakenHere { try check(avahi.entry_group_commit(pointer)) }
  }

  deinit { _ = avahi.entry_group_free(pointer) }

  func state() throws(DiscoveryError) -> State {
    if isTakenHere { return .nameIsTaken }
    switch AvahiEntryGroupState(UInt32(truncatingIfNeeded: avahi.entry_group_get_state(pointer))) {
    case AVAHI_ENTRY_GROUP_UNCOMMITED, AVAHI_ENTRY_GROUP_REGISTERING: return .probing
    case AVAHI_ENTRY_GROUP_ESTABLISHED: return .established
    case AVAHI_ENTRY_GROUP_COLLISION: return .nameIsTaken
    default: throw client.lastError
    }
  }

  private func add(_ details: ServiceDetails) throws(DiscoveryError) {
    var interfaces = AvahiIfIndex.all(of: details.interfaces)
    var family = AvahiProtocol(AVAHI_PROTO_UNSPEC)
    var host: String?
    if let bound = details.boundTo, bound.host != "::" {
      family = AvahiProtocol(bound.isIPv6 ? AVAHI_PROTO_INET6 : AVAHI_PROTO_INET)
      if bound.host != "0.0.0.0" {
        guard let index = bound.interfaceIndex else {
          throw DiscoveryError("no interface has the address \(bound.host)")
        }
        interfaces = [index]
        host = try addHost(at: bound, index, family)
      }
    }

    var strings: UnsafeMutablePointer<AvahiStringList>?
    defer { avahi_string_list_free(strings) }
    for string in details.strings {
      strings = avahi_string_list_add_arbitrary(strings, Array(string.utf8), string.utf8.count)
    }
    for interface in interfaces {
      let result = avahi.entry_group_add_service_strlst(
        pointer, interface, family, Self.noFlags, name, details.type.text, nil, host, details.port, strings)
      isTakenHere = result == AVAHI_ERR_COLLISION
      guard !isTakenHere else { return }
      try check(result)
      try addShortLivedRecords(details, host: host, interface, family)
    }
  }

  /// Avahi's own lifetime for a location would have browsers list a machine for two minutes after it has vanished.
  private func addShortLivedRecords(
    _ details: ServiceDetails, host: String?, _ interface: AvahiIfIndex, _ family: AvahiProtocol
  )
    throws(DiscoveryError)
  {
    func add(_ kind: Question.Kind, _ owner: DomainName, _ data: [UInt8], flags: UInt32) throws(DiscoveryError) {
      try check(
        avahi.entry_group_add_record(
          pointer, interface, family, AvahiPublishFlags(flags), owner.escaped, UInt16(AVAHI_DNS_CLASS_IN),
          kind.rawValue,
          PeriodicQuery.recordLifetime, data, data.count))
    }
    guard let host = host ?? avahi.client_get_host_name_fqdn(client.pointer).map({ String(cString: $0) }) else {
      throw client.lastError
    }
    let instance = DomainName(labels: [name] + details.type.domain.labels)
    let location = [0, 0, 0, 0, UInt8(details.port >> 8), UInt8(details.port & 0xFF)] + DomainName(escaped: host).wire
    try add(.location, instance, location, flags: AVAHI_PUBLISH_UNIQUE.rawValue | AVAHI_PUBLISH_UPDATE.rawValue)
    try add(.instances, details.type.periodicQuery, instance.wire, flags: 0)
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

extension DomainName {
  /// Reads a name as Avahi writes it.
  fileprivate init(escaped text: String) {
    let labels = text.withCString { start in
      var (rest, labels): (UnsafePointer<CChar>?, [String]) = (start, [])
      var label = [CChar](repeating: 0, count: ServiceName.longest + 1)
      while rest?.pointee != 0, avahi_unescape_label(&rest, &label, ServiceName.longest + 1) != nil {
        labels.append(String(decoding: BytePath(cString: label).bytes, as: UTF8.self))
      }
      return labels
    }
    self.init(labels: labels)
  }
}
