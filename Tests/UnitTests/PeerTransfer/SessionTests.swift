import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Sessions {
    var peers: Peers

    init() throws { peers = try Peers() }

    @Test(arguments: [nil, 0, 3], [ServiceClass.bulk, .interactive])
    mutating func everythingRunsAtOnceInBothDirections(streams: Int?, serviceClass: ServiceClass) async throws {
      (peers.dialler.streams, peers.dialler.serviceClass) = (streams, serviceClass)
      peers.listener.options.serviceClass = serviceClass
      try await peers.relayed { alpha, beta, relay in
        try await peers.exchangeEverything(alpha, beta, size: 1 << 20)
        #expect(streams != 0 || relay.connections == 1 && alpha.link.streams == 0)
      }
    }

    @Test(arguments: [nil, 0]) mutating func everythingArrivesWholeOnceAndInOrderThroughResets(streams: Int?)
      async throws
    {
      peers.dialler.streams = streams
      try await peers.relayed { [peers] alpha, beta, relay in
        relay.stall(afterBytes: 1 << 20)
        async let resets: Void = {
          for _ in 0..<3 {
            try await relay.waitForStall()
            let states = alpha.states
            relay.reset()
            relay.stall(afterBytes: relay.bytes(.toReceiver) + 1 << 20)
            _ = await states.dropFirst().first { $0 == .connected }
          }
          relay.resume()
        }()
        try await peers.exchangeEverything(alpha, beta, size: 3 << 20)
        try await resets
      }
    }

    @Test mutating func aStreamThatDiesWhileItJoinsHoldsNothingUp() async throws {
      peers.listener.options.streams = 1
      let (url, inbox) = (try peers.file("a", size: 3 << 20), peers.inbox)
      try await peers.relayed { alpha, beta, relay in
        // The stream's TLS handshake passes. The listener's answer, and the chunks that follow it, never do.
        relay.stall { $0.direction == .toSender && $0.connection == 1 && $0.offset > 0 }
        relay.throttle(bytesPerSecond: 1 << 20)
        async let sending = beta.sendResource(at: url)
        async let receiving = alpha.nextOffer().accept(into: inbox)
        try await relay.waitForStall()
        relay.throttle(bytesPerSecond: .max)
        #expect(try await [sending.files, receiving.files] == [1, 1])
      }
    }

    @Test func statesTellOfEachLossAndEndWithTheSession() async throws {
      let seen = Log<PeerSession.State>()
      var watcher: Task<Void, Never>?
      try await peers.relayed { alpha, _, relay in
        watcher = Task { [states = alpha.states] in for await state in states { seen.add(state) } }
        relay.reset()
        try await waitUntil("the return") { seen.count == 3 }
      }
      await watcher?.value
      #expect(seen.all == [.connected, .reconnecting(reason: "the connection was closed"), .connected, .closed])
    }

    @Test mutating func aPeerThatStaysAwayFailsAllThatWaitsForIt() async throws {
      (peers.dialler.timeout, peers.listener.options.timeout) = (.seconds(1), .seconds(1))
      let url = try peers.file("a", size: 10)
      try await peers.relayed { alpha, beta, relay in
        relay.stall { _ in true }
        async let offers = failure { try await beta.nextOffer() }
        async let messages = failure { try await alpha.nextMessage() }
        async let resource = failure { try await alpha.sendResource(at: url) }
        #expect(try await [offers, messages, resource] == [.lost, .lost, .lost])
        try await waitUntil("both ends to close") { alpha.state == .closed && beta.state == .closed }
      }
    }

    @Test mutating func theLinkReportCountsWhatTheWireCarries() async throws {
      peers.dialler.streams = 3
      try await peers.relayed { alpha, beta, relay in
        async let bytes = beta.nextOffer().readAll()
        try await alpha.startStream(withName: "log") { stream in
          try await stream.write(noise(1 << 20))
          try await waitUntil("the streams, and a rate") { alpha.link.streams == 3 && alpha.link.bytesPerSecond > 0 }
        }
        let (size, link) = (try await bytes.count, alpha.link)
        #expect(link.remoteAddress == relay.address && link.localAddress.hasPrefix("127.0.0.1:"))
        #expect(link.roundTrip > .zero && link.bytesReceived < size / 2)
        try await waitUntil("the counts to agree") {
          [alpha.link.bytesSent, beta.link.bytesReceived].allSatisfy { (size...relay.bytes(.toReceiver)).contains($0) }
        }
      }
    }

    @Test func aSessionThatIsKeptIsOfNoUseOnceClosed() async throws {
      var kept: PeerSession?
      try await peers.connected { alpha, _ in kept = alpha }
      let session = try #require(kept)
      #expect(await session.states.reduce(into: []) { $0.append($1) } == [.closed])
      #expect(try await session.offers.first { _ in true } == nil)
      #expect(try await failure { try await session.send([1]) } == .lost)
      #expect(try await failure { try await session.startStream(withName: "log") { _ in } } == .lost)
    }

    @Test func anErrorInServeEndsOnlyThatSession() async throws {
      try await peers.listening(serve: { if try await $0.nextMessage().decode() { throw Mishap() } }) { port, _ in
        for fails in [true, false] {
          let code = try await failure {
            try await withPeerSession(to: "127.0.0.1:\(port)", options: peers.dialler) { session in
              try await session.send(fails)
              for try await _ in session.messages {}
            }
          }
          #expect(code == (fails ? .other : nil))
        }
      }
    }

    /// In a process of its own, where no other test has threads or descriptors.
    @Test func sessionsThreadsAndDescriptorsAreReleased() async throws {
      try await inOwnProcess {
        func list(_ folder: String) throws -> [String] { try FileManager.default.contentsOfDirectory(atPath: folder) }
        func threadNames() throws -> Set<String> {
          Set(
            try list("/proc/self/task").compactMap {
              try? String(contentsOfFile: "/proc/self/task/\($0)/comm", encoding: .utf8)
            })
        }
        // The runtime opens its timers whenever it first needs them.
        func descriptorCount() throws -> Int {
          try list("/proc/self/fd").count {
            (try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/\($0)"))
              != "anon_inode:[timerfd]"
          }
        }
        try await Task.sleep(for: .milliseconds(1))
        let (descriptors, threads) = (try descriptorCount(), try threadNames())
        weak var first: PeerSession?
        weak var second: PeerSession?
        do {
          let peers = try Peers()
          try await peers.relayed { alpha, beta, relay in
            (first, second) = (alpha, beta)
            try await peers.exchangeEverything(alpha, beta, size: 1 << 20)
            relay.reset()
            async let _ = alpha.startStream(withName: "unanswered") { _ in }
            async let _ = beta.startStream(withName: "cut") { _ in try await Task.sleep(for: .seconds(100)) }
            async let _ = alpha.nextOffer().accept(into: peers.inbox)
            try await waitUntil("the return") { relay.connections > 5 }
          }
        }
        do {
          let members = try Members()
          try await members.join("a") { a in
            try await members.join("b", meeting: a) { b in
              try await b.group.send([1], with: .latest(key: "k"))
              try await waitUntil("the value") { a.messages.count == 1 }
            }
          }
        }
        try await waitUntil("the sessions to go") { first == nil && second == nil }
        try await waitUntil("the threads to go") { try threadNames().isSubset(of: threads) }
        try await waitUntil("the descriptors to go") { try descriptorCount() <= descriptors }
      }
    }
  }
}

extension Peers {
  /// Sends a file, a folder, a stream and messages each way, all at once, and checks what arrives.
  fileprivate func exchangeEverything(_ alpha: PeerSession, _ beta: PeerSession, size: Int) async throws {
    try await withThrowingTaskGroup(of: Void.self) { group in
      for (side, (sender, receiver)) in [(alpha, beta), (beta, alpha)].enumerated() {
        let (large, bytes) = (try file("large\(side)", size: size + side), noise(size, seed: side))
        let small = try (0..<20).map { try file("folder\(side)/\($0)", size: $0 * 100) }
        group.addTask { () throws in
          #expect(try await sender.sendResource(at: large).files == 1)
          #expect(try hasArrived("large\(side)"))
        }
        group.addTask { () throws in
          #expect(try await sender.sendResource(at: small[0].deletingLastPathComponent()).files == 20)
          #expect(try (0..<20).allSatisfy { try hasArrived("folder\(side)/\($0)") })
        }
        group.addTask {
          try await sender.startStream(withName: "stream") { stream in
            for (number, start) in stride(from: 0, to: size, by: size / 64).enumerated() {
              try await stream.write(bytes[start..<start + size / 64])
              try await sender.send(number)
            }
          }
        }
        group.addTask { () throws in
          for number in 0..<64 { #expect(try await receiver.nextMessage().decode() == number) }
        }
        for _ in 0..<3 {
          group.addTask {
            let offer = try await receiver.nextOffer()
            if offer.kind == .stream {
              #expect(try await offer.readAll().isSame(as: bytes))
            } else {
              #expect(try await offer.accept(into: inbox).isComplete)
            }
          }
        }
      }
      while try await group.next() != nil {}
    }
  }
}
