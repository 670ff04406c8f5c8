import Glibc
import P2PSecurity
import P2PSystem
import TestSupport
import Testing

@Suite(.takesTurns) struct PairingTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("file")
  }

  private func expectNothingPinnedOrSent() async throws {
    for end in [Site.End.sender, .receiver] { #expect(try await site.pairedNames(at: end) == []) }
    #expect(try site.inbox() == [])
  }

  @Test(arguments: ["", " ", "-"])
  func aCodeServesOnePeerWhichThenNeedsNone(separator: String) async throws {
    let receiver = try await site.keylessReceiver("--pair")
    let typed = receiver.code.prefix(3) + separator + receiver.code.suffix(3)
    let first = try await site.introduce(to: receiver.address, code: String(typed)).run().expect(0)
    try site.expectCopy(of: "file")
    #expect(first.events("paired").map { $0.text("fingerprint") } == [receiver.listening.text("fingerprint")])
    #expect(try await receiver.process.waitForEvent("paired").text("fingerprint") == site.p2pcp(["id"]).line())

    try await site.introduce(to: receiver.address).run().expect(0)
    try await site.introduce(to: receiver.address, code: receiver.code, as: "latecomer").run().expect(4)
    #expect(try await site.pairedNames(at: .sender) == ["beta"])
    #expect(try await site.pairedNames(at: .receiver).count == 1)
  }

  @Test func withoutATerminalOrACodeFirstContactFailsAtOnce() async throws {
    let receiver = try await site.keylessReceiver("--pair")
    try await site.introduce(to: receiver.address).run().expect(4, saying: "P2PCP_CODE")
    try await expectNothingPinnedOrSent()
  }

  @Test(arguments: [(2, 0), (3, 4)])
  func theThirdWrongCodeClosesPairing(wrongTries: Int, code: Int) async throws {
    let receiver = try await site.keylessReceiver("--pair")
    for _ in 0..<wrongTries {
      try await site.introduce(to: receiver.address, code: receiver.wrongCode).run().expect(4, saying: "wrong")
    }
    try await expectNothingPinnedOrSent()
    try await site.introduce(to: receiver.address, code: receiver.code).run().expect(code)
  }

  @Test func wrongCodesInParallelGetOnlyThreeTries() async throws {
    let receiver = try await site.keylessReceiver("--pair")
    var (senders, tries): ([Child], Int) = ([], 0)
    for _ in 0..<8 { senders.append(try await site.introduce(to: receiver.address, code: receiver.wrongCode).start()) }
    for sender in senders {
      tries += try await sender.finish().expect(4).events("error").count { $0.text("code") == "wrong_secret" }
    }
    #expect(tries == 3)
    try await site.introduce(to: receiver.address, code: receiver.code).run().expect(4)
    try await expectNothingPinnedOrSent()
  }

  @Test func aRelayThatEndsTLSAtBothSidesCanUseNeitherCodeNorKey() async throws {
    let receiver = try await site.receiver(["--pair"])
    let middle = try Socket(listeningOn: .loopback(0))
    defer { middle.interrupt() }
    let context = try TLSContext(identity: Identity())
    try middle.serve { near in try spawn("middle") { try? Self.relay(near, to: receiver.port, context) } }
    let address = middle.localAddress!.description
    for command in [site.introduce(to: address, code: receiver.code), site.send(["file"], to: address)] {
      #expect(try await command.run().expect(4).events("error").map { $0.text("code") } == ["wrong_secret"])
    }
    try await expectNothingPinnedOrSent()
  }

  /// Passes on every plain byte unchanged, until either side hangs up.
  private static func relay(_ near: Socket, to port: UInt16, _ context: TLSContext) throws {
    let (far, deadline) = (try Socket(connectingTo: .loopback(port)), Instant.now + patience)
    try far.finishConnecting(by: deadline)
    let ends = try [(near, TLSConnection.Role.server), (far, .client)].map {
      try TLSConnection(context: context, socket: $0, role: $1, handshakeBy: deadline)
    }
    let buffer = Buffer(size: 16_384)
    repeat {
      for (source, sink) in zip(ends, ends.reversed()) {
        while case let count = try source.read(into: buffer.bytes), count > 0 {
          _ = try sink.write(buffer.prefix(count).readOnly)
          _ = try sink.flush()
        }
      }
    } while Descriptor.wait(for: [near, far].map { ($0.descriptor, .readable) }, until: deadline) != nil
  }

  @Test func aRunningReceiverOffersACodeOnRequest() async throws {
    let pair = site.p2pcp(["pair", "--json"], at: .receiver)
    try await pair.run().expect(1, saying: "recv")
    let receiver = try await site.keylessReceiver()
    try await site.introduce(to: receiver.address, code: "123456").run().expect(4, saying: "p2pcp pair")
    let offer = try await pair.start()
    try await site.introduce(to: receiver.address, code: offer.waitForEvent("pairing").text("code")).run().expect(0)
    try await offer.finish().expect(0, saying: "paired")
  }

  @Test func firstContactOnTerminalsForgivesAMistypedCode() async throws {
    let receiver = try await site.keylessRecv([]).onTerminal().start()
    let (_, address, code) = try await receiver.waitForScreen(/\((127[0-9.:]+)\)\. Pairing code: (\d{3} \d{3})/)
    let sender = try await site.p2pcp(["send", "file", "--to", String(address)]).onTerminal().start()
    try await sender.answer("Code on its screen", with: code == "000 000" ? "111111" : "000000")
    try await sender.answer("Wrong code", with: String(code))
    try await sender.answer("Pair both ways?", with: "")
    try await sender.finish().expect(0, saying: "needs no code")
    try site.expectCopy(of: "file")
  }

  @Test func aSecondReceiverOfTheSameNameGetsANumberAndTakesNothingOver() async throws {
    let first = try await site.keylessReceiver("--pair")
    try await site.introduce(to: first.address, code: first.code).run().expect(0)
    let other = site.keylessRecv(["--json", "--pair"]).setting("P2PCP_HOME", to: site.files["other"])
    let second = try await Receiver(other)
    try await site.introduce(to: second.address, code: second.code).run().expect(0)
    #expect(try await site.pairedNames(at: .sender) == ["beta", "beta-2"])

    let relay = try Relay(to: first.port)
    try site.files.write("file", noise(4.mebibytes))
    relay.stall { $0.connection > 0 && $0.offset > 64.kibibytes }
    let sender = try await site.introduce(to: relay.address).start()
    try await relay.waitForStall()
    relay.redirect(to: second.port)
    first.process.signal(SIGTERM)
    try await sender.finish().expect(4, saying: "HAS CHANGED")
    withExtendedLifetime((relay, second)) {}
  }

  @Test(arguments: [("y", 0), ("n", 4), ("", 4)])
  func anOfferWaitsForItsAnswer(answer: String, code: Int) async throws {
    let receiver = try await site.keylessRecv(["--ask", "--key-file", site.keyFile]).onTerminal().start()
    let (_, address) = try await receiver.waitForScreen(/\((127[0-9.:]+)\)/)
    let sender = try await site.send(["file"], to: String(address)).onTerminal().start()
    try await receiver.waitForScreen(/offers file/)
    try await sender.waitForScreen(/waiting for it to accept/)
    #expect(try site.inbox() == [])
    try await receiver.answer("Accept?", with: answer)
    try await sender.finish().expect(code)
    #expect(site.files.exists("inbox/file") == (code == 0))
  }
}
