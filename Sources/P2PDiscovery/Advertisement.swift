import P2PSystem

/// Announces a service on the local networks until it is stopped or dropped, whenever an Avahi daemon is there.
package final class Advertisement: Sendable {
  package enum Event: Equatable, Sendable {
    /// The name in force, which is not the one asked for if another service has that.
    case published(name: String)
    /// Once for each outage.
    case unavailable(reason: String)
  }

  private let thread: AvahiThread
  /// Those of the TXT record. Nil while the service is withdrawn.
  private let strings: Locked<[String]?>

  /// Never blocks. `onEvent` is called on the advertisement's own thread.
  package init(
    name: String, serviceType: String, port: UInt16, boundTo: SocketAddress?, interfaces: [String] = [],
    info: [String: String], onEvent: @escaping @Sendable (Event) -> Void
  ) throws {
    try ServiceName.check(name)
    let details = ServiceDetails(
      type: try ServiceType(serviceType), port: port, boundTo: boundTo, interfaces: interfaces,
      strings: try ServiceInfo.strings(for: info))
    strings = Locked(details.strings)
    thread = try AvahiThread()
    let emit = thread.untilStopped(onEvent)
    try thread.start { [strings] in Publisher(wantedName: name, wantedStrings: strings, details: details, emit: emit) }
  }

  deinit { stop() }

  package func stop() { thread.stop() }

  /// Announces the service with other info, or with nil withdraws it for now.
  ///
  /// A new `Advertisement` could find its name still taken by the old one.
  package func change(info: [String: String]?) throws {
    strings.value = try info.map(ServiceInfo.strings)
    thread.wake()
  }
}

private struct Publisher: AvahiJob {
  let wantedName: String
  let wantedStrings: Locked<[String]?>
  var details: ServiceDetails
  let emit: (Advertisement.Event) -> Void
  var group: EntryGroup?
  var isAnnounced = false

  var nextUpdate: Instant { .never }

  mutating func update(_ client: AvahiClient, state: AvahiClient.State) throws(DiscoveryError) {
    // The records name the host, so they must go while the daemon looks for a new host name.
    guard state == .running, let strings = wantedStrings.value else { return disconnect() }
    if exchange(&details.strings, with: strings) != strings { disconnect() }
    var current = if let group { group } else { try EntryGroup(name: wantedName, details, client: client) }
    while try current.state() == .nameIsTaken {
      isAnnounced = false
      current = try EntryGroup(name: ServiceName.alternative(to: current.name), details, client: client)
    }
    group = current
    if !isAnnounced, try current.state() == .established {
      isAnnounced = true
      emit(.published(name: current.name))
    }
  }

  mutating func disconnect() {
    group = nil
    isAnnounced = false
  }

  func report(outage: DiscoveryError) { emit(.unavailable(reason: outage.description)) }
}
