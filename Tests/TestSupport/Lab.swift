import P2PSystem

/// Hosts on private switches, with no route out. Its tests take the trait `.needsNamespaces`.
///
///     let lab = try await Lab()
///     let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
///     try await beta.startAvahi()
///     try await alpha.shape(to: "100mbit")
///
/// A host's processes and files go with the last reference to it.
package final class Lab: Sendable {
  let switches: Namespace
  private let hostCount = Locked(0)

  package init() async throws {
    switches = try await Namespace(hostName: "switches")
    // Or the machine's firewall modules would look at every bridged packet.
    try await switches.shell(
      "for key in /proc/sys/net/bridge/bridge-nf-call-*; do [ ! -e $key ] || echo 0 > $key; done")
  }

  /// A new host, with the interface `ethN` for each LAN number N.
  package func host(_ name: String, lans: [Int] = [0], linkLocalOnly: Bool = false) async throws -> LabHost {
    let number = hostCount.withLock { count in
      count += 1
      return count
    }
    let host = try await LabHost(name: name, number: number, lab: self)
    for lan in lans { try await host.plug(into: lan, linkLocalOnly: linkLocalOnly) }
    return host
  }
}

/// One machine of a `Lab`, with its own host name, home folder and (at first absent) system bus.
package final class LabHost: Sendable {
  package let name: String
  package let home: Scratch
  /// For the daemons' files, which are no business of the home folder.
  let system: Scratch
  private let number: Int
  private let lab: Lab
  private let namespace: Namespace
  private let children = Locked<[Child]>([])

  fileprivate init(name: String, number: Int, lab: Lab) async throws {
    self.name = name
    self.number = number
    self.lab = lab
    home = try Scratch()
    system = try Scratch()
    namespace = try await Namespace(hostName: name)
  }

  deinit { for child in children.value { child.kill() } }

  package var address: String { address(on: 0) }
  package func address(on lan: Int) -> String { "10.77.\(lan).\(number)" }

  /// With the scope that every host on that LAN has for it.
  package func linkLocalAddress(on lan: Int = 0) -> String { "fe80::\(lan + 1):\(number)%eth\(lan)" }

  /// The command as it would run on this host, in its home folder unless it names another.
  package func command(_ command: Command) -> Command {
    var inside = namespace.enter(command)
    inside.folder = command.folder ?? home.path
    inside.environment.merge(environment) { own, _ in own }
    return inside
  }

  /// The host keeps the program running, also if the caller drops it.
  @discardableResult
  package func start(_ command: Command) async throws -> Child {
    let child = try await self.command(command).start()
    children.withLock { $0.append(child) }
    return child
  }

  package func run(_ command: Command, within time: Duration = patience) async throws -> Child.Outcome {
    try await self.command(command).run(within: time)
  }

  /// Runs a script that must succeed, and returns its output.
  @discardableResult
  package func shell(_ script: String) async throws -> String { try await command(.shell(script)).check() }

  package func plug(into lan: Int, linkLocalOnly: Bool = false) async throws {
    try await lab.switches.shell(
      """
      ip link add lan\(lan) up type bridge mcast_snooping 0 || ip link show lan\(lan)
      ip link add \(port(lan)) type veth peer name eth\(lan) netns \(namespace.id)
      ip link set \(port(lan)) master lan\(lan) up
      """)
    try await shell(
      """
      ip link set eth\(lan) addrgenmode none
      ip address add \(linkLocalAddress(on: lan).prefix { $0 != "%" })/64 dev eth\(lan) nodad
      \(linkLocalOnly ? "" : "ip address add \(address(on: lan))/24 dev eth\(lan)")
      ip link set eth\(lan) up
      """)
    try await waitUntil("the link of \(name)") { try await shell("ip link show eth\(lan)").contains("state UP") }
  }

  /// Limits what this host sends, to a rate such as `100mbit`.
  package func shape(to rate: String, lan: Int = 0) async throws {
    try await shell("tc qdisc replace dev eth\(lan) root tbf rate \(rate) burst 512kb latency 20ms")
  }

  /// Drops every packet in silence: neither end sees a reset, or a link go down.
  package func cut(lan: Int = 0) async throws { try await lab.switches.shell("ip link set \(port(lan)) nomaster") }

  package func mend(lan: Int = 0) async throws {
    try await lab.switches.shell("ip link set \(port(lan)) master lan\(lan)")
  }

  /// All that has left an interface, with the packets' headers.
  package func bytesSent(lan: Int = 0) async throws -> Int {
    let counters = try await shell("grep 'eth\(lan):' /proc/net/dev | cut -d: -f2").split(separator: " ")
    guard let sent = counters.dropFirst(8).first.flatMap({ Int($0) }) else {
      throw TestFailure("\(name) is not on LAN \(lan)")
    }
    return sent
  }

  package func listens(on port: UInt16) async throws -> Bool { try await !shell("ss -Hltn sport = :\(port)").isEmpty }

  var environment: [String: String] { ["HOME": home.path, "DBUS_SYSTEM_BUS_ADDRESS": "unix:path=" + system["bus"]] }

  private func port(_ lan: Int) -> String { "port\(number)-\(lan)" }
}
