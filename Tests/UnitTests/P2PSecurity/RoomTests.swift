import P2PSystem
import TestSupport
import Testing

@testable import P2PSecurity

struct RoomTests {
  private let url = "relay://relay.example.org:443/7k2m-9xq4-tb8w"

  @Test(arguments: [
    " RELAY://Relay.Example.ORG:443/7K2M-9XQ4-TB8W/\r\n", "relay://relay.example.org:443/7k2m9xq4tb8w",
    "relay://relay.example.org:443/7k2m 9xq4 tb8w",
  ])
  func aURLIsReadAsPeopleTypeIt(typed: String) { #expect(RelayURL(typed)?.description == url) }

  @Test func lettersThatLookLikeDigitsAreDigitsAndThePortHasADefault() {
    #expect(
      RelayURL("relay://[2001:db8::1]/OoIi-Ll00-0000")?.description == "relay://[2001:db8::1]:7880/0011-1100-0000")
  }

  @Test(arguments: [
    "", "a b", "user@host", "host/room", "host:0", "host:", "host:x", "https://host", "fe80::1%eth0", "h?x",
  ])
  func anAddressHoldsNothingButAHostAndAPort(typed: String) { #expect(RelayAddress(typed) == nil) }

  @Test func whatMeansAnotherMachineToEachIsNotOrdinary() {
    let hosts = [
      "example.org", "192.0.2.1", "localhost", "a.localhost.", "127.0.0.1", "::1", "169.254.169.254", "0", "127.1",
    ]
    #expect(hosts.filter { RelayAddress($0)?.isOrdinary == true } == ["example.org", "192.0.2.1"])
  }

  @Test func aRoomStaysWhatItWas() {
    #expect(Room(of: .none, salt: Array(0..<16)).description == "g6yj-k8w8-nfgg")
  }

  @Test func theURLThatHasWorkedStaysUntilThePeerNamesAnother() throws {
    let (inside, outside, moved) = try (
      #require(RelayURL(url.replacing("relay.example.org", with: "192.168.1.5"))), #require(RelayURL(url)),
      #require(RelayURL(url.replacing("443", with: "444")))
    )
    let known = RememberedRelay.after(nil, used: outside, announced: inside)
    #expect(RememberedRelay.after(known, used: nil, announced: inside)?.url == outside)
    #expect(RememberedRelay.after(known, used: nil, announced: nil)?.url == outside)
    #expect(RememberedRelay.after(known, used: moved, announced: nil)?.url == outside)
    #expect(RememberedRelay.after(known, used: nil, announced: moved)?.url == moved)
  }

  @Test func theSamplesOpen() throws {
    let scratch = try Scratch()
    for (folder, name) in [("Home/", "peers"), ("Relay/", "relays"), ("Relay/", "room")] {
      try scratch.write(name, fixtureBytes(folder + name))
    }
    let home = try Home(path: BytePath(scratch.path))
    #expect(try home.roomSecret() == Array(0..<32))
    #expect(try home.peers().record(named: "beta")?.relay?.url.description == url)
    #expect(try home.peers().relaysText == fixtureBytes("Relay/relays"))

    try scratch.write("room", "p2pcp room 1\nsecret 00\n")
    #expect(throws: SecurityError.self) { try home.roomSecret() }
    #expect(try scratch.text("room").hasSuffix("secret 00\n"))
  }
}
