import Glibc
import P2PSystem
import TestSupport
import Testing

extension Internet {
  /// On one machine there is no direct way, so everything stays on the relay.
  struct RelayTests {
    let site: Site

    init() throws { site = try Site() }

    private func keyless(_ options: [String]) -> Command {
      site.p2pcp(["recv", "--json", "--dir", "inbox", "--port", "0", "--bind", "127.0.0.1"] + options, at: .receiver)
    }

    @Test func sendGetAndListGoThroughItAndBothEndsCountThat() async throws {
      let contents = noise(6.mebibytes)
      try site.files.write("shared/film", contents)
      let relay = try await site.relay()
      let receiver = try await site.receiver(site.waiting(at: relay.address) + ["--share", "shared"])
      #expect(receiver.relayURL.wholeMatch(of: /relay:\/\/127\.0\.0\.1:\d+\/\w{4}-\w{4}-\w{4}/) != nil)

      let sent = try await site.send(["shared/film"], to: receiver.relayURL).run().expect(
        0, saying: "through the relay")
      for summary in [try sent.summary(), try await receiver.process.waitForEvent("summary")] {
        #expect(try summary.count("relayed_bytes") == summary.count("wire_bytes"))
        #expect(try summary.count("relayed_bytes") > contents.count)
      }
      #expect(site.holds(contents, at: "inbox/film"))
      try await site.get(["shared/film", "--as", "again"], from: " \(receiver.relayURL.uppercased())/ ").run().expect(0)
      #expect(site.holds(contents, at: "inbox/again"))
      let listing = site.p2pcp(["ls", "shared", "--key-file", site.keyFile, "--from", receiver.relayURL])
      #expect(try await listing.line().hasSuffix("film"))

      let direct = try await site.send(["shared/film"], to: receiver.address).run().expect(0)
      #expect(try direct.summary().count("relayed_bytes") == 0 && !direct.errors.contains("relay"))
      let log = relay.process.output + relay.process.errors
      #expect(try !log.contains(receiver.room) && !log.contains(site.homes.text("token").prefix(16)))
    }

    @Test func afterOneCodeTheNameWorksWhereverTheListenerIs() async throws {
      try site.write("a", "b", "shared/c")
      let relay = try await site.relay()
      let options = try site.waiting(at: relay.address) + ["--name", "beta"]
      let first = try await Receiver(keyless(options + ["--pair"]))
      try await site.p2pcp(["send", "a", "--to", first.relayURL]).setting("P2PCP_CODE", to: first.code).run().expect(0)
      try await first.stop()

      let second = try await Receiver(keyless(options))
      let reader = try await site.p2pcp(["peers", "--json"], at: .receiver).run().events("peer")[0].text("name") ?? ""
      let sharer = try await Receiver(
        site.p2pcp(
          ["share", "shared", "--json", "--port", "0", "--bind", "127.0.0.1", "--with", reader] + options, at: .receiver
        ))
      #expect(second.relayURL == first.relayURL && sharer.relayURL == first.relayURL)
      try await site.p2pcp(["send", "b", "--to", "beta"]).run().expect(0, saying: "through the relay")
      try await site.p2pcp(["get", "shared/c", "--from", "beta", "--dir", "inbox"]).run().expect(0)
      #expect(try ["a", "b", "c"].map { try site.files.text("inbox/" + $0) } == ["a", "b", "shared/c"])
      #expect(try await site.p2pcp(["peers", "--json"]).run().events("peer")[0].text("relay_url") == first.relayURL)

      try await site.p2pcp(["forget", "beta"]).run().expect(0)
      #expect(try !site.homes.text("sender/.config/p2pcp/relays").contains(first.room))
      withExtendedLifetime((second, sharer)) {}
    }

    @Test func aPeerThatWasPairedAtHomeLearnsTheRoomAndNeedsNoRelayThere() async throws {
      try site.write("a", "b", "c")
      let relay = try await site.relay()
      let options = try site.waiting(at: relay.address) + ["--name", "beta"]
      let first = try await Receiver(keyless(options + ["--pair"]))
      try await site.p2pcp(["send", "a", "--to", first.address]).setting("P2PCP_CODE", to: first.code).run().expect(0)

      relay.process.signal(SIGSTOP)
      let atHome = try await site.p2pcp(["send", "b", "--to", "beta", "--json"]).run().expect(0)
      #expect(try atHome.summary().count("relayed_bytes") == 0)
      relay.process.signal(SIGCONT)
      try await first.stop()
      let moved = try await Receiver(keyless(options))
      let away = try await site.p2pcp(["send", "c", "--to", "beta", "--json"]).run().expect(0)
      #expect(try away.summary().count("relayed_bytes") > 0)
      withExtendedLifetime(moved) {}
    }

    @Test func oneCodeIsEnoughToSendBackByName() async throws {
      try site.write("a", "b")
      let relay = try await site.relay()
      let waiting = try site.waiting(at: relay.address)
      let beta = try await Receiver(keyless(waiting + ["--pair", "--both-ways"]))
      try await site.p2pcp(["send", "a", "--both-ways", "--to", beta.relayURL]).setting("P2PCP_CODE", to: beta.code)
        .run().expect(0, saying: "needs --relay " + relay.address)
      let name = try await beta.process.waitForEvent("paired").text("name") ?? ""
      try await waitUntil("alpha's room") { site.homes.exists("receiver/.config/p2pcp/relays") }

      let alpha = try await Receiver(
        site.p2pcp(["recv", "--json", "--dir", "back", "--port", "0", "--bind", "127.0.0.1"] + waiting))
      try await site.p2pcp(["send", "b", "--to", name], at: .receiver).run().expect(0, saying: "through the relay")
      #expect(try site.files.text("back/b") == "b" && alpha.room != beta.room)
    }

    @Test func aListenerTakesTheRelaysNewTokenAtAReload() async throws {
      let relay = try await site.relay()
      let receiver = try await site.receiver(site.waiting(at: relay.address))
      try await relay.stop()
      try site.homes.write("token", noise(32, seed: 3).hex)
      let again = try await site.relay(port: relay.port)
      try await receiver.process.waitForErrors(containing: "kill -HUP")
      receiver.process.signal(SIGHUP)
      try await again.process.waitForEvent("waiting")
    }

    @Test func aRoomAndAPairedNameKeepToTheirReceiverWhicheverStartsFirst() async throws {
      try site.write("a", "b", "c", "d")
      let relay = try await site.relay()
      let waiting = try site.waiting(at: relay.address)
      func start(_ name: String, _ more: String...) async throws -> Receiver {
        try await Receiver(keyless(waiting + ["--name", name, "--dir", name.lowercased(), "--mkpath"] + more))
      }
      let (first, second) = (try await start("private", "--pair"), try await start("public"))
      try await site.p2pcp(["send", "a", "--to", first.relayURL]).setting("P2PCP_CODE", to: first.code).run().expect(0)
      for receiver in [first, second] { try await receiver.stop() }

      let (open, closed) = (try await start("Public"), try await start("private"))
      #expect(closed.relayURL == first.relayURL && open.relayURL == second.relayURL)
      for peer in [open.relayURL, open.address] { try await site.p2pcp(["send", "b", "--to", peer]).run().expect(0) }
      try await site.p2pcp(["send", "c", "--to", "private"]).run().expect(0)
      try await site.p2pcp(["send", "d", "--to", first.relayURL]).run().expect(0)
      #expect(try await site.shell("echo private/* public/*") == "private/a private/c private/d public/b\n")
      withExtendedLifetime((relay, open, closed)) {}
    }

    @Test func twoReceiversCannotWaitUnderOneName() async throws {
      let relay = try await site.relay()
      let waiting = try site.waiting(at: relay.address)
      let first = try await site.receiver(waiting)
      try await site.recv(waiting + ["--dir", "other"]).run().expect(
        2, saying: "already connected to a relay", "--name")
      withExtendedLifetime((relay, first)) {}
    }

    @Test func aTransferGoesOnWhenTheRelayRestarts() async throws {
      let contents = noise(24.mebibytes)
      try site.files.write("film", contents)
      let relay = try await site.relay()
      let receiver = try await site.receiver(site.waiting(at: relay.address))
      let sender = try await site.send(["film", "--limit", "8M", "--chunk-size", "64K"], to: receiver.relayURL).start()
      try await sender.waitForEvent("progress") { $0.number("bytes") ?? 0 > contents.count / 3 }
      try await relay.stop()
      try await receiver.process.waitForEvent("relay") { $0.flag("waiting") == false }
      try await site.p2pcp(["status"], at: .receiver).run().expect(0, saying: receiver.relayURL, "not now")

      let again = try await site.relay(port: relay.port)
      let summary = try await sender.finish().expect(0).summary()
      #expect(site.holds(contents, at: "inbox/film"))
      #expect(try summary.count("wire_bytes") < contents.count + 4.mebibytes)
      #expect(receiver.process.events("relay").map { $0.flag("waiting") } == [false, true])
      withExtendedLifetime(again) {}
    }

    @Test func aListenerThatStartsBeforeItsRelayIsReachedLater() async throws {
      try site.write("a")
      let gone = try await site.relay()
      try await gone.stop()
      let receiver = try await site.receiver(site.waiting(at: gone.address))
      let sender = try await site.send(["a", "--timeout", "60"], to: receiver.relayURL).start()
      try await receiver.process.waitForErrors(containing: "Connection refused")
      let relay = try await site.relay(port: gone.port)
      try await sender.finish().expect(0)
      withExtendedLifetime(relay) {}
    }

    @Test func theRateOfARoomIsLimited() async throws {
      try site.files.write("film", noise(2.mebibytes))
      let relay = try await site.relay("--limit", "1M")
      let receiver = try await site.receiver(site.waiting(at: relay.address))
      let sent = try await site.send(["film"], to: receiver.relayURL).run().expect(0)
      #expect(try sent.summary().count("seconds") >= 1 && sent.events("reconnecting").isEmpty)
    }

    @Test func aStrangerCannotWaitAndLearnsNothingOfRooms() async throws {
      try site.write("a")
      let relay = try await site.relay()
      let other = try site.homes.write("other.token", noise(32, seed: 2).hex)
      try await site.recv(["--relay", relay.address, "--relay-token-file", other]).run().expect(4, saying: "token")
      try await relay.process.waitForEvent("error") { $0.text("code") == "refused" }

      let receiver = try await site.receiver(site.waiting(at: relay.address))
      try await site.p2pcp(["send", "a", "--to", receiver.relayURL]).run().expect(4, saying: "not paired")
      try await receiver.stop()
      try await relay.process.waitForEvent("left")
      var answers: [String] = []
      for room in [receiver.room, "7k2m-9xq4-tb8w"] {
        let sent = try await site.send(["a"], to: "relay://\(relay.address)/\(room)").run().expect(
          5, saying: "not connected to the relay")
        answers.append(sent.errors.replacing(room, with: "ROOM"))
      }
      #expect(answers[0] == answers[1] && !site.files.exists("inbox/a"))
    }

    @Test func slowStrangersMakeWay() async throws {
      try site.write("a")
      let command = try site.p2pcp([
        "relay", "--json", "--bind", "127.0.0.1", "--port", "0", "--token-file", site.tokenFile,
      ])
      let relay = try await Receiver(command.under(["prlimit", "--nofile=128"]))
      let crowd = try (0..<200).map { number in
        let socket = try Socket(connectingTo: .loopback(relay.port))
        try socket.finishConnecting(by: .now + patience)
        if number.isMultiple(of: 2) { _ = try? [22, 3, 1, 1].withUnsafeBytes(socket.send) }
        return socket
      }
      let receiver = try await site.receiver(site.waiting(at: relay.address))
      try await site.send(["a"], to: receiver.relayURL).run().expect(0)
      #expect(crowd.count(where: \.hasPeerLeft) >= 200 - 16)
    }

    @Test func theTokenIsNeitherSharedNorReplaced() async throws {
      let relay = try await site.relay()
      try site.files.write("inbox/token", site.homes.read("token"))
      try site.write("token", "inbox/plain")
      let receiver = try await site.receiver([
        "--relay", relay.address, "--relay-token-file", "inbox/token", "--share", "inbox",
      ])
      let listing = try await site.p2pcp(["ls", "inbox", "--key-file", site.keyFile, "--from", receiver.relayURL])
        .line()
      #expect(listing.contains("plain") && !listing.contains("token"))
      #expect(try await site.send(["token"], to: receiver.relayURL).run().status != 0)
      #expect(try site.files.read("inbox/token") == site.homes.read("token"))
    }

    @Test func mistakesAreNamedBeforeAnythingHappens() async throws {
      try site.write("a")
      let (token, url) = (try site.tokenFile, "relay://127.0.0.1:1/7k2m-9xq4-tb8w")
      let lines: [(words: [String], saying: String)] = [
        (["relay"], "--token-file"), (["recv", "--relay", "127.0.0.1"], "--relay-token-file"),
        (["recv", "--relay-token-file", token], "--relay HOST"),
        (["recv", "--relay", url, "--relay-token-file", token], "is not a relay"),
        (["recv", "--relay", "127.0.0.1:70000", "--relay-token-file", token], "is not a relay"),
        (["recv", "--relay", "127.0.0.1", "--relay-token-file", token, "--key-file", token], "also the shared key"),
        (["send", "a", "--to", "relay://127.0.0.1:1"], "whole URL"), (["send", "a", "--to", url + "/docs"], "--into"),
        (["send", "a", "--to", String(url.dropLast())], "whole URL"), (["a", url], "--to " + url),
        (["send", "a", url], "--to " + url), ([url, "."], "--from " + url), (["get", url], "--from " + url),
        (["ls", url], "--from " + url), (["a", url + ":docs/"], "--to relay://HOST"),
        (["send", "a", "--ssh", "false", "--to", String(url.dropFirst("relay://".count))], "--to " + url),
        (["send", "a", "--relay", "127.0.0.1"], "relay:// URL"),
        (["recv", "--token-file", token], "--relay-token-file"),
      ]
      for (words, saying) in lines { try await site.p2pcp(words).run().expect(2, saying: saying) }
      #expect(try await site.shell("ls") == "a\n")
    }

    @Test func whatIsNoRelayIsToldApart() async throws {
      try site.write("a")
      let (receiver, relay) = (try await site.receiver(), try await site.relay())
      try await site.send(["a"], to: relay.address).run().expect(5, saying: "whole relay:// URL")
      try await site.send(["a"], to: "relay://\(receiver.address)/7k2m-9xq4-tb8w").run().expect(
        5, saying: "not a p2pcp relay")
    }
  }
}
