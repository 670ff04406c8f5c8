import TestSupport
import Testing

/// Two machines that share a key, each behind a router of its own or on the open network, and a server with a relay.
struct Homes {
  enum Kind: CaseIterable {
    /// No router.
    case open
    /// It keeps a connection's port, and drops what nobody has asked for.
    case plain
    /// It gives each connection a port at random.
    case random
    /// It answers strangers with a reset.
    case resets
  }

  let site: Site
  let server: LabHost
  let alpha: LabHost
  let beta: LabHost
  /// Alpha's and beta's, as far as they have one.
  let routers: [LabHost]
  let relay: Receiver
  let contents = noise(16.mebibytes)

  init(_ first: Kind, _ second: Kind) async throws {
    let lab = try await Lab()
    site = try Site()
    var routers: [LabHost] = []
    func home(_ name: String, _ kind: Kind, lan: Int) async throws -> LabHost {
      guard kind != .open else { return try await lab.host(name) }
      let (router, host) = (try await lab.host("router", lans: [0, lan]), try await lab.host(name, lans: [lan]))
      try await host.shell("ip route add default via \(router.address(on: lan))")
      try await router.shell(
        """
        echo 1 > /proc/sys/net/ipv4/ip_forward
        nft 'table inet home {
          chain out { type nat hook postrouting priority 100
            meta nfproto ipv4 oifname eth0 masquerade \(kind == .random ? "fully-random" : ""); }
          chain in { type filter hook input priority 0
            iifname eth0 ct state new meta l4proto tcp \(kind == .resets ? "reject with tcp reset" : "drop"); }
          chain through { type filter hook forward priority 0; iifname eth0 ct state new drop; }
        }'
        """)
      routers.append(router)
      return host
    }
    server = try await lab.host("server")
    (alpha, beta) = (try await home("alpha", first, lan: 1), try await home("beta", second, lan: 2))
    self.routers = routers
    try site.files.write("film", contents)
    relay = try await Receiver(server.p2pcp("relay", "--json", "--port", "443", "--token-file", site.tokenFile))
  }

  /// With `--json` and the key, in the folder that holds `film`.
  func p2pcp(_ arguments: [String], on host: LabHost) -> Command {
    host.command(
      Command.p2pcp(arguments + ["--json", "--key-file", site.keyFile]).with { $0.folder = site.files.path })
  }

  func recv(_ options: String...) throws -> Command {
    p2pcp(["recv", "--dir", "inbox"] + (try site.waiting(at: server.address + ":443")) + options, on: beta)
  }

  /// Slow enough for a test to step in.
  func send(to receiver: Receiver, _ options: String...) -> Command {
    p2pcp(["send", "film", "--limit", "4M", "--to", receiver.relayURL] + options, on: alpha)
  }

  func waitForData(_ sender: Child, part: Int) async throws {
    try await sender.waitForEvent("progress") { $0.number("bytes") ?? 0 > contents.count / part }
  }

  /// Returns the part of the bytes that has gone through the relay.
  func expectArrival(by command: Child, saying way: String) async throws -> Double {
    let summary = try await command.finish().expect(0, saying: way).summary()
    #expect(site.holds(contents, at: "inbox/film"))
    return try Double(summary.count("relayed_bytes")) / Double(summary.count("wire_bytes"))
  }
}
