import P2PSystem
import TestSupport
import Testing

@testable import P2PSecurity

@Suite struct PairingTests {
  private let place: ScratchHome
  private let gate: CodeTries
  private let alpha = Fingerprint.repeating("a1")
  private var home: Home { place.home }

  init() throws {
    place = try ScratchHome()
    gate = try CodeTries(home: place.home, ownCode: nil)
  }

  @Test func aCodeIsReadAsPeopleTypeIt() {
    for text in ["048219", "048 219", "048-219", " 048\u{2013}219\r\n"] {
      #expect(PairingCode(text)?.spaced == "048 219")
    }
    for text in ["", "48219", "0482193", "04821x", "０４８２１９"] { #expect(PairingCode(text) == nil) }
  }

  @Test func everyDigitTurnsUpInEveryPlace() {
    let codes = (0..<1000).map { _ in Array(PairingCode().digits) }
    #expect(codes.allSatisfy { $0.count == 6 })
    for place in 0..<6 { #expect(Set(codes.map { $0[place] }).count == 10) }
  }

  @Test func withoutACodeThereIsNoTry() { #expect(!gate.isOpen && gate.beginTry() == nil) }

  @Test func theOwnCodeGivesThreeTriesEvenInParallel() async throws {
    let gate = try CodeTries(home: nil, ownCode: PairingCode())
    #expect(gate.isOpen)
    let tries = try await place.race(10) { _, _ in gate.beginTry() }.compactMap { $0 }
    #expect(tries.count == 3 && tries.count(where: \.isLast) == 1 && !gate.isOpen)
    #expect(tries.map { $0.succeed(peerName: "alpha", fingerprint: alpha) } == [true, false, false])
  }

  @Test func theOwnCodeServesOnePeer() throws {
    let gate = try CodeTries(home: nil, ownCode: PairingCode())
    #expect(gate.beginTry()?.succeed(peerName: "alpha", fingerprint: alpha) == true)
    #expect(!gate.isOpen && gate.beginTry() == nil)
  }

  @Test func anOfferedCodeComesFirstAndServesOnePeer() throws {
    let own = PairingCode()
    let gate = try CodeTries(home: home, ownCode: own)
    let offer = try PairingOffer(home: home)
    #expect(try offer.state() == .waiting)
    #expect(try place.status("pairing")?.mode == 0o600)
    let tries = [gate.beginTry(), gate.beginTry()].compactMap { $0 }
    #expect(tries.map(\.code) == [offer.code, offer.code])
    #expect(tries.map { $0.succeed(peerName: "Ada's laptop", fingerprint: alpha) } == [true, false])
    #expect(try offer.state() == .paired(name: "Ada's laptop", fingerprint: alpha))
    #expect(gate.beginTry()?.code == own)
  }

  @Test func receiversShareAnOffersThreeTries() async throws {
    let offer = try PairingOffer(home: home)
    #expect(gate.isOpen)
    let tried = try await place.race(10) { home, _ in try CodeTries(home: home, ownCode: nil).beginTry() != nil }
    #expect(tried.count { $0 } == 3 && !gate.isOpen)
    #expect(try offer.state() == .closed)
  }

  @Test func theLastTryMayStillSucceed() throws {
    let offer = try PairingOffer(home: home)
    #expect([gate.beginTry()?.isLast, gate.beginTry()?.isLast] == [false, false])
    let last = try #require(gate.beginTry())
    #expect(try last.isLast && offer.state() == .waiting)
    #expect(last.succeed(peerName: "alpha", fingerprint: alpha))
    #expect(try offer.state() == .paired(name: "alpha", fingerprint: alpha))
  }

  @Test func anOfferExpires() throws {
    let offer = try PairingOffer(home: home, lifetime: .zero)
    #expect(gate.beginTry() == nil)
    #expect(try offer.state() == .expired)
  }

  @Test func anOfferEndsWithItsOwner() throws {
    var offer: PairingOffer? = try PairingOffer(home: home)
    let (begun, left) = (try #require(gate.beginTry()), try place.text("pairing"))
    #expect(begun.code == offer?.code)
    offer = nil
    #expect(try place.text("pairing").isEmpty)
    // As a killed process would leave it.
    try place.write("pairing", left)
    #expect(gate.beginTry() == nil)
    #expect(!begun.succeed(peerName: "alpha", fingerprint: alpha))
    #expect(try PairingOffer(home: home).state() == .waiting)
  }

  @Test func anOfferNeedsAReceiverAndNoRival() throws {
    let place = try ScratchHome()
    #expect(securityRefusal { try PairingOffer(home: place.home) }?.message.hasPrefix("no receiver") == true)
    var gate: CodeTries? = try CodeTries(home: place.home, ownCode: nil)
    let offer = try PairingOffer(home: place.home)
    #expect(securityRefusal { try PairingOffer(home: place.home) }?.message.hasPrefix("another") == true)
    #expect(gate?.isOpen == true)
    gate = nil
    #expect(try offer.state() == .receiverGone)
  }

  @Test func opensTheSampleAndLeavesANewerFileAlone() throws {
    let file = try LinuxHandle.workingFolder.open(BytePath(Repository.fixture("Home/pairing")), .read(following: true))
    let sample = try #require(OfferedCode(parsing: file.read(4096, at: 0)))
    #expect(sample.code.digits == "482193" && sample.expiry == 1_700_000_600 && sample.tries == 2)
    #expect(sample.paired?.name == "alpha" && sample.paired?.fingerprint == alpha)

    try place.write("pairing", "p2pcp pairing 2\n")
    #expect(securityRefusal { try PairingOffer(home: home) }?.message.contains("newer version") == true)
    #expect(try place.text("pairing") == "p2pcp pairing 2\n")
  }
}
