import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Groups {
    var members: Members

    init() throws { members = try Members() }

    @Test func aMessageGoesToAllOrSomeWithAResultForEach() async throws {
      try await members.join("a") { a in
        try await members.join("b", meeting: a) { b in
          try await members.join("c", meeting: a, b) { c in
            let stranger = Peer(forTesting: "b")
            let toAll = try await a.group.send("all")
            let toSome = try await a.group.send("some", to: [c.me, stranger, c.me])
            for delivery in toAll.values { try await delivery.wait() }
            #expect(Set(toAll.keys) == [b.me, c.me] && toSome.count == 2)
            #expect(toSome[c.me]?.failure == nil && toSome[stranger]?.failure?.code == .lost)
            try await a.group.send(Data([1]), with: .latest(key: "k"))
            try await waitUntil("the messages") { b.messages.count == 2 && c.messages.count == 3 }
            #expect(try c.messages.filter { $0.mode == .reliable }.map { try $0.decode() } == ["all", "some"])
            #expect(b.messages.first { $0.mode == .latest(key: "k") }?.bytes == [1])
            #expect(try await failure { try await a.group.send(noise(65_537)) } == .limit)
            #expect(try await failure { try await a.group.events.first { _ in true } } == .invalidArgument)
          }
        }
      }
    }

    @Test func membersThatDialEachOtherAndThemselvesKeepOneSession() async throws {
      try await members.join("a") { a in
        try await members.join("b") { b in
          let relays = try [a, a, b, b].map { try Relay(to: $0.group.endpoint.port) }
          for (member, relay) in zip([b, b, a, a], relays) { try member.group.addAddress(relay.address) }
          try a.group.addAddress(a.address)
          try await a.waitFor("b joined")
          for number in 0..<100 {
            try await a.group.send(number)
            try await Task.sleep(for: .milliseconds(5))
          }
          try await waitUntil("the messages") { b.messages.count >= 100 && relays.allSatisfy { $0.connections > 0 } }
          #expect(try b.messages.map { try $0.decode() } == Array(0..<100))
          #expect(a.story == ["b joined"] && b.story == ["a joined"])
        }
      }
    }

    @Test func equalNamesAreTwoMembersAndARestartIsTheSameOne() async throws {
      try await members.join("a") { a in
        try await members.join("pi", home: "one", meeting: a) { first in
          var before: Peer?
          try await members.join("pi", home: "two", meeting: a) { second throws in
            before = second.me
            #expect(a.group.members == [first.me, second.me] && first.me != second.me)
            #expect(try await failure { try await members.join("other", home: "two") { _ in } } == .configuration)
          }
          try await members.join("pi", home: "two", meeting: a) { again in
            #expect(again.me == before && a.group.members.count == 2)
            try await waitUntil("the story") { a.story == ["pi joined", "pi joined", "pi quit", "pi joined"] }
          }
        }
      }
    }

    @Test func aMemberThatRestartsUnnoticedTakesThePlaceOfItsOldSession() async throws {
      try await members.join("a") { a in
        let relay = try Relay(to: a.group.endpoint.port)
        try await members.join("b") { b in
          try await b.connect(to: a, at: relay.address)
          relay.stall { _ in true }
        }
        let lost = try await a.group.send("unheard")
        try await members.join("b", meeting: a) { b in
          try await waitUntil("the story") { a.story.filter { $0 != "b away" } == ["b joined", "b lost", "b joined"] }
          #expect(try await failure { try await lost[b.me]?.wait() } == .lost && b.messages.isEmpty)
        }
      }
    }

    @Test func whatIsSentToAMemberThatIsAwayArrivesWhenItIsBack() async throws {
      try await members.join("a") { a in
        try await members.join("b") { b in
          let relay = try Relay(to: a.group.endpoint.port)
          try await b.connect(to: a, at: relay.address)
          relay.stall { _ in true }
          relay.reset()
          try await a.waitFor("b away")
          for seed in 0..<40 { try await a.group.send(noise(60_000, seed: seed)) }
          try await a.group.send([0], with: .unreliable)
          relay.resume()
          try await waitUntil("the messages") { b.messages.count == 40 }
          #expect(b.messages.enumerated().allSatisfy { $1.bytes.isSame(as: noise(60_000, seed: $0)) })
          try await waitUntil("the story") { a.story == ["b joined", "b away", "b back"] }
        }
      }
    }

    @Test mutating func aMemberThatStaysAwayIsLost() async throws {
      members.options.session.timeout = .seconds(2)
      try await members.join("a") { [members] a in
        try await members.join("b") { b in
          let relay = try Relay(to: a.group.endpoint.port)
          try await b.connect(to: a, at: relay.address)
          relay.stall { _ in true }
          try await a.waitFor("b lost")
          #expect(a.group.members.isEmpty && a.story.suffix(2) == ["b away", "b lost"])
          relay.resume()
          try await waitUntil("the return") { a.story.last == "b joined" }
          b.group.removeAddress(relay.address)
          try await waitUntil("both to part") { a.group.members.isEmpty && b.group.members.isEmpty }
        }
      }
    }

    @Test func aMemberThatPausesMissesNothing() async throws {
      try await members.join("a") { a in
        try await members.join("b", meeting: a, reads: false) { b in
          for number in 0..<200 { try await a.group.send([UInt8](repeating: UInt8(number), count: 60_000)) }
          var numbers: [Int] = []
          for try await case .message(let message, _) in b.group.events {
            numbers.append(Int(message.bytes[0]))
            if numbers.count == 200 { break }
          }
          #expect(numbers == Array(0..<200) && !a.story.contains("b lost"))
        }
      }
    }

    @Test func aMemberThatReadsNothingHoldsUpNobodyAndIsLostWithoutAGap() async throws {
      try await members.join("a") { a in
        try await members.join("slow", meeting: a, reads: false) { slow in
          try await members.join("quick", meeting: a) { quick in
            var failures: [PeerError.Code] = []
            for number in 0..<1050 {
              let results = try await a.group.send([UInt8](repeating: UInt8(number % 256), count: 65_536))
              #expect(results[quick.me]?.failure == nil)
              if let failure = results[slow.me]?.failure { failures.append(failure.code) }
            }
            try await waitUntil("1,050 messages, not \(quick.messages.count): \(a.story), \(quick.story)") {
              quick.messages.count == 1050
            }
            let (numbers, code) = try await slow.readUntilLeft()
            #expect(failures == [.lost] && code == .lost && numbers == Array(0..<numbers.count))
            try await waitUntil("the return") { a.story.contains("slow lost") && a.group.members.contains(slow.me) }
          }
        }
      }
    }

    @Test func aMemberThatLeavesWithMessagesUnsentIsLost() async throws {
      try await members.join("a", reads: false) { a in
        try await members.join("b", meeting: a) { b in
          for number in 0..<60 { try await b.group.send([UInt8](repeating: UInt8(number), count: 60_000)) }
        }
        let (numbers, code) = try await a.readUntilLeft()
        #expect(code == .lost && numbers.count < 60 && numbers == Array(0..<numbers.count))
      }
    }

    @Test func optionsThatContradictTheArgumentsAreRefused() async throws {
      var (service, key, name) = (members, members, members)
      service.options.session.serviceType = "other"
      key.options.session.sharedKey = SharedKey()
      name.options.session.name = "other"
      for members in [service, key, name] {
        #expect(try await failure { try await members.join("a") { _ in } } == .invalidArgument)
      }
      try await name.join("other") { #expect($0.me.name == "other") }
    }

    @Test mutating func aRefusalIsToldOnceHoweverOftenItIsTried() async throws {
      members.trust = .pairedPeers
      try await members.join("a") { [members] a in
        try await members.join("b") { b in
          let relay = try Relay(to: a.group.endpoint.port)
          try b.group.addAddress(relay.address)
          try await waitUntil("three tries") { relay.connections >= 3 && !b.refusals.isEmpty }
          #expect(b.refusals.count == 1)
        }
      }
    }

    @Test func theLastMessagesComeBeforeLeft() async throws {
      try await members.join("a", reads: false) { a in
        try await members.join("b", meeting: a) { b in for number in 0..<300 { try await b.group.send(number) } }
        var numbers: [Int] = []
        for try await event in a.group.events {
          if case .message(let message, _) = event { numbers.append(try message.decode()) }
          if case .left(_, .quit) = event { break }
        }
        #expect(numbers == Array(0..<300))
      }
    }

    @Test func aResourceHasAResultForEachMemberAndAStreamGoesToOne() async throws {
      let url = URL(filePath: try members.files.write("photo", noise(2 << 20)))
      try await members.join("a") { a in
        try await members.join("b", meeting: a) { b in
          try await members.join("c", meeting: a, b) { c in
            let progress = Log<Peer>()
            async let sending = a.group.sendResource(at: url, context: [7]) { peer, _ in progress.add(peer) }
            #expect(try await b.offer().context == [7])
            try await b.offer().accept(into: URL(filePath: members.files["inbox"]))
            try await c.offer().decline()
            let results = try await sending
            #expect(try results[b.me]?.get().bytes == 2 << 20 && progress.all.contains(b.me))
            #expect(try await failure { try results[c.me]?.get() } == .declined)
            #expect(try members.files.read("inbox/photo").isSame(as: noise(2 << 20)))

            async let streaming = a.group.startStream(withName: "audio/opus", to: c.me) { try await $0.write([1, 2]) }
            #expect(try await c.offer(1).names == ["audio/opus"])
            #expect(try await c.offer(1).readAll() == [1, 2])
            #expect(try await streaming.bytes == 2)
          }
        }
      }
    }

    /// One member has dialled the sender, and the other was dialled by it.
    @Test mutating func membersPassAResourceOnToEachOther() async throws {
      members.options.session.bytesPerSecond = 4 << 20
      let url = URL(filePath: try members.files.write("film", noise(8 << 20)))
      try await members.join("b") { [members] b in
        try await members.join("a", meeting: b) { a in
          try await members.join("c", meeting: a, b) { c in
            async let sending = a.group.sendResource(at: url)
            let offers = try await (b.offer(), c.offer())
            async let atB = offers.0.accept(into: RawPath(members.files["at b"]))
            async let atC = offers.1.accept(into: RawPath(members.files["at c"]))
            let forwarded = try await [atB.forwardedBytes, atC.forwardedBytes]
            #expect(try await sending.values.map { try $0.get().files } == [1, 1])
            #expect(forwarded.allSatisfy { $0 > 0 }, "\(forwarded)")
          }
        }
      }
      for copy in ["at b", "at c"] { #expect(try members.files.read(copy + "/film").isSame(as: noise(8 << 20))) }
    }

    @Test func anotherKeyAndAProgramThatIsNoMemberStayOutside() async throws {
      let (key, others) = (SharedKey(), try Members())
      var (members, dialler) = (members, PeerOptions())
      (members.trust, dialler.sharedKey) = (.sharedKey(key), key)
      try await members.join("a") { a in
        #expect(try await failure { try await withPeerSession(to: a.address, options: dialler) { _ in } } == .declined)
        try await others.join("b") { b in
          let relay = try Relay(to: a.group.endpoint.port)
          try b.group.addAddress(relay.address)
          try await waitUntil("the refusal") { b.refusals == ["\(relay.address): the two ends have different keys"] }
          #expect(a.story == [] && b.story == [])
        }
      }
      #expect(
        try await failure { try await withPeerGroup("no service", trust: .pairedPeers) { _ in } } == .invalidArgument)
    }

    @Test mutating func pairedPeersAreMembersUnderTheirPairedNamesUntilTheyAreForgotten() async throws {
      var peers = try Peers()
      peers.trustNobody(pairsMutually: true)
      (peers.dialler.home, peers.listener.options.home) = (RawPath(members.files["a"]), RawPath(members.files["b"]))
      peers.listener.offersPairing = true
      try await peers.listening { [peers] port, code in
        try await withPeerSession(to: "127.0.0.1:\(port)", options: peers.dialler, pairingCode: { _ in code }) { _ in }
      }
      members.trust = .pairedPeers
      try await members.join("a") { [members] a in
        try await members.join("b", meeting: a) { b in
          try await a.waitFor("beta joined")
          try await b.waitFor("alpha joined")
          #expect(try PairedPeer.forget("BETA", home: RawPath(members.files["a"])))
          try await a.waitFor("beta lost")
        }
      }
    }
  }
}
