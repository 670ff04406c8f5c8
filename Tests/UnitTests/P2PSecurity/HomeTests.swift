import Foundation
import P2PSystem
import TestSupport
import Testing

@testable import P2PSecurity

@Suite struct HomeTests {
  /// The sample's key is the first of RFC 8032.
  private static let sampleKey = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"

  private let place: ScratchHome
  private var home: Home { place.home }

  init() throws { place = try ScratchHome() }

  @Test func aServiceGetsNoPeerThatTheSampleListsAsTheCommandsOwn() async throws {
    try await inOwnProcess {
      let scratch = try Scratch()
      try FileManager.default.copyItem(atPath: Repository.fixture("Home"), toPath: scratch["home"])
      setenv("P2PCP_HOME", scratch["home"], 1)
      let names = try Home.of(serviceType: "chess", at: nil).peers().records.map(\.name)
      #expect(names.contains("alpha") && !names.contains("beta"))
    }
  }

  @Test func opensTheSamples() throws {
    let sample = try Home(path: BytePath(Repository.fixture("Home")))
    #expect(try sample.identity().fingerprint == Fingerprint(publicKey: [UInt8](hex: Self.sampleKey)!))
    #expect(
      try sample.peers().records == [
        PeerRecord(name: "alpha", fingerprint: .repeating("a1"), maySend: true),
        PeerRecord(name: "beta", fingerprint: .repeating("b2"), isDestination: true, lastAddress: "192.0.2.20:7878"),
        PeerRecord(
          name: "Zoë's laptop", fingerprint: .repeating("c3"), maySend: true, isDestination: true,
          lastAddress: "[fe80::1%eth0]:7878"),
        PeerRecord(name: "kiosk 2", fingerprint: .repeating("d4")),
      ])
  }

  @Test func opensTheSampleOfListenersNames() throws {
    let scratch = try Scratch()
    try scratch.write("peers", fixtureBytes("Home/peers"))
    try scratch.write("receiver-names", fixtureBytes("receiver-names"))
    let peers = try Home(path: BytePath(scratch.path)).peers()
    #expect(peers.records.map(\.listenerName) == [nil, "Living room", nil])
    #expect(try peers.listenersText == fixtureBytes("receiver-names"))
  }

  @Test func theEnvironmentChoosesTheFolder() {
    func path(_ variables: [String: BytePath], home: BytePath? = "/home/ada") -> BytePath? {
      Home.usualPath(environment: { variables[$0] }, userHome: home)
    }
    #expect(path(["P2PCP_HOME": "/a", "XDG_CONFIG_HOME": "/b"]) == "/a")
    #expect(path(["XDG_CONFIG_HOME": "/b/"]) == "/b/p2pcp")
    #expect(path([:]) == "/home/ada/.config/p2pcp")
    #expect(path([:], home: nil) == nil)
  }

  @Test func lookingAtThePeersMakesNothing() throws {
    #expect(try home.peers().records.isEmpty)
    #expect(!place.scratch.exists("config"))
  }

  @Test func racersGetOnePrivateIdentity() async throws {
    let fingerprints = try await place.race(8) { home, _ in try home.identity().fingerprint }
    #expect(try Set(fingerprints) == [home.identity().fingerprint])
    #expect(try place.status("identity")?.mode == 0o600)
    #expect(try place.status(".")?.mode == 0o700)
  }

  /// The lock belongs to an open file, so threads meet it just as processes do.
  @Test func simultaneousChangesAreAllKept() async throws {
    let names = try await place.race(12) { home, _ in
      try home.updatePeers { $0.admitSender(Identity().fingerprint, callingItself: "twin") }
    }
    #expect(Set(names).count == 12)
    #expect(try Set(home.peers().records.map(\.name)) == Set(names))
    #expect(try place.status("peers")?.mode == 0o600)
  }

  @Test func aChangeThatFailsOrDoesNothingWritesNothing() throws {
    try home.updatePeers { try $0.trust(.repeating("aa"), as: "beta") }
    let before = try place.status("peers")
    try home.updatePeers { $0.forget("nobody") }
    #expect(throws: SystemError(1)) {
      try home.updatePeers { peers in
        _ = peers.forget("beta")
        throw SystemError(1)
      }
    }
    #expect(try place.status("peers") == before)
  }

  @Test func aLinkedListStaysLinkedAndALeftoverDraftIsHarmless() throws {
    try place.write("kept", "p2pcp peers 1\n")
    try place.write("kept.new", "half")
    try place.scratch.open().makeLink("config/p2pcp/peers", to: "kept")
    try home.updatePeers { try $0.trust(.repeating("aa"), as: "beta") }
    #expect(try place.status("peers")?.kind == .link)
    #expect(try place.text("kept").hasSuffix(" beta\n"))
  }

  @Test func anIdentityMayHaveBeenThroughAnEditor() throws {
    let made = try home.identity()
    let lines = try place.text("identity").uppercased().split(separator: "\n")
    try place.write("identity", "\u{FEFF}\r\n" + lines.joined(separator: " \r\n\r\n"))
    #expect(try home.identity().fingerprint == made.fingerprint)
  }

  @Test func aBadIdentityIsRefusedAndKept() throws {
    let seed = try home.identity().seed.hex
    let good = try place.text("identity")
    let cases = [
      ("", "it is empty"), (String(good.prefix(60)), "is damaged"),
      (good.replacing(seed, with: Identity().seed.hex), "does not match"),
      (good.replacing("identity 1", with: "identity 2"), "newer version"),
      (good.replacing("identity 1", with: "peers 1"), "does not start with"),
    ]
    for (text, cause) in cases {
      try place.write("identity", text)
      let error = try #require(securityRefusal { try home.identity() })
      #expect(error.message.hasPrefix("\(home.path)/identity ") && error.message.contains(cause))
      #expect(!error.message.contains(seed.prefix(12)) && !error.isUnwritable)
      #expect(try place.text("identity") == text)
    }
  }

  @Test func aDanglingLinkIsNotAMissingIdentity() throws {
    try place.scratch.makeFolder("config/p2pcp")
    try place.scratch.open().makeLink("config/p2pcp/identity", to: "unmounted")
    #expect(securityRefusal { try home.identity() }?.message.hasPrefix("cannot read") == true)
    #expect(try place.status("identity")?.kind == .link)
  }

  @Test func aBadListIsRefusedAndKept() throws {
    let cases = [
      ("", "it is empty"), ("p2pcp peers 1\n\nnonsense\n", "line 3"), ("p2pcp peers 2\n", "newer version"),
      ("p2pcp peers 1" + String(repeating: " ", count: 2 << 20), "larger than"),
    ]
    for (text, cause) in cases {
      try place.write("peers", text)
      let error = securityRefusal { try home.updatePeers { try $0.trust(.repeating("aa"), as: "beta") } }
      #expect(error?.message.contains(cause) == true)
      #expect(try place.text("peers") == text)
    }
  }

  @Test func aHomeThatCannotBeMadeSaysSo() throws {
    try place.scratch.write("config", "a file in the way")
    #expect(securityRefusal { try home.identity() }?.isUnwritable == true)
    #expect(securityRefusal { try home.updatePeers { $0.forget("beta") } }?.isUnwritable == true)
    #expect(securityRefusal { try CodeTries(home: home, ownCode: nil) }?.isUnwritable == true)
    #expect(try home.peers().records.isEmpty)
  }
}
