import TestSupport
import Testing

extension Internet {
  @Suite(.needsNamespaces) struct DirectTests {
    @Test(arguments: [(Homes.Kind.plain, Homes.Kind.plain), (.random, .open), (.open, .random)])
    func aSessionGoesDirectAndThenNeedsNoRelay(first: Homes.Kind, second: Homes.Kind) async throws {
      let homes = try await Homes(first, second)
      let receiver = try await Receiver(homes.recv("--once"))
      let sender = try await homes.send(to: receiver).start()
      try await homes.waitForData(sender, part: 2)
      try await homes.relay.stop()
      for end in [sender, receiver.process] {
        #expect(try await homes.expectArrival(by: end, saying: "Direct, after") < 0.5)
        #expect(end.events("reconnecting").isEmpty)
      }
    }

    @Test func aFetchGoesDirectToo() async throws {
      let homes = try await Homes(.plain, .plain)
      let sharer = try await Receiver(homes.recv("--share", "film"))
      let get = ["get", "film", "--dir", "inbox", "--limit", "4M", "--from", sharer.relayURL]
      #expect(
        try await homes.expectArrival(by: homes.p2pcp(get, on: homes.alpha).start(), saying: "Direct, after") < 0.5)
    }

    @Test func ipv6PassesWhereIPv4DoesNot() async throws {
      let homes = try await Homes(.random, .random)
      for (lan, host, router) in [(1, homes.alpha, homes.routers[0]), (2, homes.beta, homes.routers[1])] {
        try await router.shell(
          """
          echo 1 > /proc/sys/net/ipv6/conf/all/forwarding
          ip address add 2001:db8::\(lan)/64 dev eth0 nodad
          ip address add 2001:db8:\(lan)::1/64 dev eth\(lan) nodad
          ip route add 2001:db8:\(3 - lan)::/64 via 2001:db8::\(3 - lan)
          """)
        try await host.shell(
          "ip address add 2001:db8:\(lan)::2/64 dev eth\(lan) nodad; ip route add default via 2001:db8:\(lan)::1")
      }
      let receiver = try await Receiver(homes.recv())
      #expect(try await homes.expectArrival(by: homes.send(to: receiver).start(), saying: "Direct, after") < 0.5)
    }

    @Test(arguments: [(Homes.Kind.plain, Homes.Kind.random), (.random, .resets)])
    func otherRoutersKeepItOnTheRelay(first: Homes.Kind, second: Homes.Kind) async throws {
      let homes = try await Homes(first, second)
      let receiver = try await Receiver(homes.recv("--once"))
      for end in [try await homes.send(to: receiver, "--limit", "2M").start(), receiver.process] {
        #expect(try await homes.expectArrival(by: end, saying: "block a direct connection") == 1)
      }
    }

    @Test func eitherEndMayKeepItThere() async throws {
      let homes = try await Homes(.open, .open)
      let receiver = try await Receiver(homes.recv("--once"))
      let sender = try await homes.send(to: receiver, "--no-direct", "--limit", "20M").start()
      #expect(try await homes.expectArrival(by: sender, saying: "--no-direct") == 1)
      try await receiver.process.finish()

      try await homes.site.shell("rm inbox/film")
      let bound = try await Receiver(homes.recv("--bind", "127.0.0.1"))
      let again = try await homes.send(to: bound, "--limit", "10M").start()
      #expect(try await homes.expectArrival(by: again, saying: "no address to offer") == 1)
    }

    @Test func aSessionThatLosesItsDirectWayReturnsToTheRelay() async throws {
      let homes = try await Homes(.plain, .plain)
      let receiver = try await Receiver(homes.recv())
      let sender = try await homes.send(to: receiver).start()
      try await homes.waitForData(sender, part: 2)
      try await homes.routers[0].shell("ip route add blackhole \(homes.routers[1].address)")
      let part = try await homes.expectArrival(by: sender, saying: "Through the relay")
      #expect(part > 0.1 && part < 1)
    }

    @Test func aListenerComesBackAfterItsNetworkHasGoneInSilence() async throws {
      let homes = try await Homes(.plain, .plain)
      let receiver = try await Receiver(homes.recv())
      try await homes.routers[1].cut()
      try await receiver.process.waitForEvent("relay") { $0.flag("waiting") == false }
      try await homes.routers[1].mend()
      try await receiver.process.waitForEvent("relay") { $0.flag("waiting") == true }
      try await homes.send(to: receiver, "--limit", "1G").run().expect(0)
    }

    /// The routers let nothing out but what goes to the proxy.
    @Test(arguments: [("HTTPS_PROXY", "http://me:secret@"), ("all_proxy", "socks5h://me:secret@")])
    func bothEndsGetThroughAProxy(variable: String, start: String) async throws {
      let homes = try await Homes(.plain, .plain)
      try homes.server.home.write("proxy.conf", "Port 8888\nConnectPort 443\nBasicAuth me secret\nLogLevel Critical\n")
      let proxy = variable == "all_proxy" ? "microsocks -p 8888 -u me -P secret" : "tinyproxy -d -c proxy.conf"
      try await homes.server.start(.shell("exec " + proxy))
      try await waitUntil("the proxy") { try await homes.server.listens(on: 8888) }
      for router in homes.routers { try await router.shell("nft insert rule inet home through tcp dport 443 reject") }
      let url = start + homes.server.address + ":8888"

      let receiver = try await Receiver(homes.recv().setting(variable, to: url))
      let send = homes.send(to: receiver, "--limit", "1G")
      try await send.run().expect(5)
      try await send.setting(variable, to: url).setting("NO_PROXY", to: homes.server.address).run().expect(5)
      let wrong = try await send.setting(variable, to: url.replacing("secret", with: "guess")).run().expect(
        5, saying: variable)
      #expect(!(wrong.output + wrong.errors).contains("guess"))
      try await send.setting(variable, to: "https://" + homes.server.address).run().expect(1, saying: "socks5://")
      #expect(try await homes.expectArrival(by: send.setting(variable, to: url).start(), saying: "a proxy") == 1)
    }

    @Test func aProxyThatIsPassedOverKeepsNobodyOnTheRelay() async throws {
      let homes = try await Homes(.plain, .plain)
      let receiver = try await Receiver(homes.recv())
      let send = homes.send(to: receiver).setting("https_proxy", to: "http://127.0.0.1:1").setting("no_proxy", to: "*")
      #expect(try await homes.expectArrival(by: send.start(), saying: "Direct, after") < 0.5)
    }

    @Test(.needsHelper) func theStaticProgramIsARelay() async throws {
      let site = try Site()
      try site.write("a")
      let words = ["relay", "--json", "--bind", "127.0.0.1", "--port", "0", "--token-file", try site.tokenFile]
      let helper = try await Program.helper
      let relay = try await Receiver(site.p2pcp(words).with { $0.arguments[0] = helper })
      let receiver = try await site.receiver(site.waiting(at: relay.address))
      try await site.send(["a"], to: receiver.relayURL).run().expect(0)
      #expect(try site.files.text("inbox/a") == "a")
    }
  }
}
