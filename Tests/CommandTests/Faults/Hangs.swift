import P2PSecurity
import P2PSystem
import P2PWire
import TestSupport
import Testing

extension Faults {
  @Suite struct Hangs {
    private let site: Site

    init() throws { site = try Site() }

    /// The second limit lets nothing but the handshake through.
    @Test(.needsNamespaces, arguments: [(1400, 0), (1100, 5)])
    func aLinkThatDropsLargePackets(limit: Int, code: Int) async throws {
      try site.files.write("film", noise(5.mebibytes))
      let lab = try await Lab()
      let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
      let receiver = try await beta.receiver("--key-file", site.keyFile)
      for (host, device) in [(alpha, "eth0"), (beta, "eth0")] {
        try await host.shell("ip link set \(device) gso_max_segs 1")
      }
      try await beta.firewall("meta length > \(limit) drop")
      let send = alpha.p2pcp(
        "send", site.files["film"], "--to", beta.address, "--key-file", site.keyFile, "--timeout", "8")
      let outcome = try await send.run(within: .seconds(60))
      if code == 0 {
        try outcome.expect(0)
        try expectSame(beta.home["inbox/film"], as: site.files["film"])
      } else {
        try outcome.expect(5, saying: "large packets", "MTU")
      }
      withExtendedLifetime((alpha, beta, receiver)) {}
    }

    @Test func manySendersWhoseChunksTrickleHoldUpNoFastOne() async throws {
      try site.files.write("film", noise(6.mebibytes))
      let identity = Identity()
      try await site.p2pcp(["trust", identity.fingerprint.description, "--name", "slow"], at: .receiver).run().expect(0)
      let receiver = try await site.receiver()
      let (isTrickling, isOver) = (Locked(false), Locked(false))
      defer { isOver.value = true }
      async let trickling: Void = offload("trickle") { [port = receiver.port] in
        let senders = try (0..<4).map { _ in try Rogue(to: port, as: identity) }
        let streams = try senders.flatMap { try (1...4).map($0.openStream) }
        let header = ChunkHeader([Extent(0..<UInt64(1.mebibytes))], wireSize: 1.mebibytes)
        for stream in streams { try stream.send(DataFrame.chunk(header).encoded) }
        while !isOver.value {
          for stream in streams { try stream.send([0]) }
          for sender in senders { try sender.showLife() }
          Machine.sleep(.milliseconds(200))
          isTrickling.value = true
        }
      }
      try await waitUntil("the trickle") { isTrickling.value }
      let relay = try Relay(to: receiver.port)
      // So that the streams are up before the control connection has carried it all.
      relay.throttle(bytesPerSecond: 8.mebibytes)
      try await site.send(["film"], to: relay.address).run().expect(0)
      isOver.value = true
      try await trickling
      withExtendedLifetime((relay, receiver)) {}
      try site.expectCopy(of: "film")
    }

    @Test func aRerunToASecondReceiverOnTheSameFolderTakesOver() async throws {
      try site.files.write("film", noise(8.mebibytes))
      let (first, second) = (try await site.receiver(["--timeout", "1h"]), try await site.receiver())
      let (sender, relay) = try await site.startSlowly(["film"], to: first)
      try await site.waitUntilKept(1)
      relay.stall { _ in true }
      try await sender.killAndWait()
      let summary = try await site.send(["film"], to: second.address).run().expect(0).summary()
      #expect(try summary.count("resumed_bytes") > 0)
      withExtendedLifetime((relay, first, second)) {}
      try site.expectCopy(of: "film")
    }

    @Test func aDelayedHelloReplacesNoHealthyConnection() async throws {
      let identity = Identity()
      try await site.p2pcp(["trust", identity.fingerprint.description, "--name", "late"], at: .receiver).run().expect(0)
      let receiver = try await site.receiver()
      try await offload("dialler") { [port = receiver.port] in
        let dialler = try Rogue(to: port, as: identity)
        let (abandoned, healthy) = (try dialler.dial(), try dialler.dial())
        func rejoin(_ line: Rogue.Line) throws -> Handshake? {
          try line.greet(
            .member(session: dialler.sessionID, proof: dialler.proof(for: line), .control(framesReceived: 0)))
        }
        guard case .joined = try rejoin(healthy) else { throw TestFailure("the return was refused") }
        #expect((try? rejoin(abandoned)) == nil)
        try healthy.send(ControlFrame.toReceiver(0, .offer(Proposal(kind: .files, names: []))).encoded)
        while let frame = try healthy.receive(ControlFrame.self) {
          if case .toSender(0, .credit) = frame { return }
        }
        throw TestFailure("the offer was not accepted")
      }
      withExtendedLifetime(receiver) {}
    }

    @Test(
      .disabled(if: Program.isSanitized, "a sanitizer cannot start under such limits"),
      arguments: [
        "--nofile=6", "--nofile=10", "--nofile=11", "--nofile=12", "--nofile=14", "--as=100000000", "--as=536870912",
      ])
    func aTightLimitWorksOrNamesItself(limit: String) async throws {
      try site.write("tree/a/b/c/d/e/f/g/h/file", "tree/file")
      try site.files.write("tree/film", noise(3.mebibytes))
      let receiver = try await site.receiver()
      let outcome = try await site.send(["tree"], to: receiver.address).under(["prlimit", limit]).run()
      withExtendedLifetime(receiver) {}
      guard outcome.status != 0, limit != "--as=536870912" else { return try site.expectCopy(of: "tree") }
      try outcome.expect(1, saying: "ulimit")
    }

    /// Each case is another user, who has no other processes to count.
    @Test(.needsNamespaces, arguments: 1...8) func tooFewThreadsWorkOrNameTheCause(count: Int) async throws {
      try site.files.write("film", noise(1.mebibytes))
      let receiver = try await site.receiver()
      let user = ["setpriv", "--ruid=\(1_900_000_000 + Int(receiver.port))", "--bounding-set=-all", "--inh-caps=-all"]
      let send = site.send(["film"], to: receiver.address).under(user + ["prlimit", "--nproc=\(count)"])
      let outcome = try await send.run()
      withExtendedLifetime(receiver) {}
      guard outcome.status != 0 else { return try site.expectCopy(of: "film") }
      try outcome.expect(1, saying: "cannot start a thread")
    }

    @Test func aBurstOfSmallSendersIsServedInTurn() async throws {
      // The third waits four seconds for its turn, which a busy machine can take to end one of the others.
      try await waitUntil("a burst that is served") {
        let receiver = try await Receiver(site.recv(["--no-sync"]).under(["prlimit", "--nofile=64"]))
        defer { receiver.process.kill() }
        var pipes: [Child] = []
        for name in ["a", "b", "c"] {
          let send = site.send(["-", "--as", name], to: receiver.address)
          pipes.append(try await send.with { $0.input = .pipe }.start())
          try await pipes[pipes.count - 1].waitForEvent("progress")
        }
        for pipe in pipes { pipe.closeInput() }
        for pipe in pipes.prefix(2) { try await pipe.finish().expect(0) }
        return try await pipes[2].finish().status == 0
      }
      #expect(try site.inbox() == ["a", "b", "c"])
    }

    @Test func sendersThatDoNotFitTheDescriptorsAreToldToTryLater() async throws {
      try site.write("note")
      let receiver = try await Receiver(site.recv().under(["prlimit", "--nofile=64"]))
      var pipes: [Child] = []
      for name in ["a", "b"] {
        pipes.append(try await site.send(["-", "--as", name], to: receiver.address).with { $0.input = .pipe }.start())
        try await pipes[pipes.count - 1].waitForEvent("progress")
      }
      try await site.send(["note"], to: receiver.address).run().expect(1, saying: "try again later")
      for pipe in pipes { try await pipe.killAndWait() }
      try await waitUntil("room") { try await site.send(["note"], to: receiver.address).run().status == 0 }
      try site.expectCopy(of: "note")
    }
  }
}
