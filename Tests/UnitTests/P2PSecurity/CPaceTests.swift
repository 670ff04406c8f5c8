import P2PSystem
import Testing

@testable import P2PSecurity

@Suite struct CPaceTests {
  private func draftEnd(_ role: CPace.Role, scalar: String) -> CPace {
    let context = CPace.Context(
      sessionID: [UInt8](hex: "7e4b4791d6a8ef019b936c79fb7f2c57")!,
      channel: [UInt8](hex: "0b415f696e69746961746f720b425f726573706f6e646572")!,
      initiatorData: Array("ADa".utf8), responderData: Array("ADb".utf8))
    return CPace(role: role, password: Array("Password".utf8), context: context, scalar: [UInt8](hex: scalar)!)
  }

  private func end(
    _ role: CPace.Role, password: String = "482193", binding: UInt8 = 1, client: String = "aa", server: String = "bb"
  ) -> CPace {
    CPace(
      role: role, password: Array(password.utf8), channelBinding: [UInt8](repeating: binding, count: 32),
      client: .repeating(client), server: .repeating(server))
  }

  /// Whether each end accepts the other.
  private func verdicts(_ first: CPace, _ second: CPace) throws -> [Bool] {
    let one = try #require(first.finish(peerShare: second.share))
    let other = try #require(second.finish(peerShare: first.share))
    return [one.verifies(other.tag), other.verifies(one.tag)]
  }

  @Test func matchesTheDraftsVector() {
    let a = draftEnd(.initiator, scalar: "da3d23700a9e5699258aef94dc060dfda5ebb61f02a5ea77fad53f4ff0976d08")
    let b = draftEnd(.responder, scalar: "d2316b454718c35362d83d69df6320f38578ed5984651435e2949762d900b80d")
    #expect(a.share.hex == "d6bac480f2c386c394efc7c47adb9925dcd2630b64f240c50f8d0eec482b9157")
    #expect(b.share.hex == "3ea7e0b19560d7c0b0f5734f63b955286dfa8232b5ebe63324e2d9e7433f7258")
    let key =
      "b69effbf61b51d56401c0f65601abe428de8206feaaf0e32198896dcae7b35cd"
      + "2b38950a39dfd5d4a79164614c2984f7daa460b588c1e80c3fa2068af7900447"
    #expect(a.sessionKey(peerShare: b.share)?.hex == key)
    #expect(b.sessionKey(peerShare: a.share)?.hex == key)
    // Not in the draft's vector: worked out from its key with Python's hmac.
    #expect(
      a.finish(peerShare: b.share)?.tag.hex.prefix(64)
        == "30478d28d83ae3b214295e91f4a3eb62999a8ed94575075db4a7d3bc3e4d26f1")
  }

  @Test func abortsOnAnImproperShare() {
    let good = end(.responder).share
    let shares: [[UInt8]] = [
      [UInt8](hex: "2b3c6b8c4f3800e7aef6864025b4ed79bd599117e427c41bd47d93d654b4a51c")!,
      [UInt8](repeating: 0, count: 32), good.dropLast() + [good[31] | 0x80], good.dropLast(), good + [0], [],
    ]
    for share in shares { #expect(end(.initiator).finish(peerShare: share) == nil) }
  }

  @Test(arguments: ["482193", String(repeating: "long", count: 100)])
  func theSamePasswordIsConfirmed(password: String) throws {
    #expect(try verdicts(end(.initiator, password: password), end(.responder, password: password)) == [true, true])
  }

  @Test func anyDisagreementFailsAtBothEnds() throws {
    let others = [
      end(.responder, password: "482194"), end(.responder, binding: 2), end(.responder, client: "cc"),
      end(.responder, server: "cc"), end(.responder, client: "bb", server: "aa"), end(.initiator),
    ]
    for other in others { #expect(try verdicts(end(.initiator), other) == [false, false]) }
  }

  @Test func anEchoProvesNothing() throws {
    let lonely = end(.initiator)
    let confirmation = try #require(lonely.finish(peerShare: lonely.share))
    #expect(confirmation.tag.count == 64)
    #expect(!confirmation.verifies(confirmation.tag))
    #expect(!confirmation.verifies([]))
  }

  @Test func sharesAreFresh() { #expect(end(.initiator).share != end(.initiator).share) }

  @Test func proofsAreHMACSHA256() {
    // RFC 4231, case 2.
    let proof = Proof.make(key: Array("Jefe".utf8), Array("what do ya want for nothing?".utf8))
    #expect(proof.hex == "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")
    #expect(Proof.equal(proof, proof))
    #expect(!Proof.equal(proof, proof.dropLast()))
    #expect(!Proof.equal(proof, proof.dropLast() + [0]))
  }
}
