import TestSupport
import Testing

/// One user's receivers all have one key.
@Suite(.takesTurns) struct SecondReceiverTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("file", "later")
  }

  private func receiver(_ name: String, _ more: String...) async throws -> Receiver {
    try await Receiver(site.keylessRecv(["--json", "--name", name, "--dir", name, "--mkpath"] + more))
  }

  @Test func aPairedNameDoesNotLeadToAnotherReceiverThatHasTakenItsPort() async throws {
    let work = try await receiver("work", "--pair")
    try await site.introduce(to: work.address, code: work.code).run().expect(0)
    try await work.stop()
    let home = try await receiver("home", "--port", "\(work.port)", "--once")
    try await site.p2pcp(["send", "later", "--to", "work"]).run().expect(
      5, saying: "answers as \"home\"", "forget work")

    // Neither that visit nor one by address changes anything.
    try await site.introduce(to: home.address).run().expect(0)
    try await home.process.finish().expect(0)
    let moved = try await receiver("work")
    try await site.introduce(to: moved.address).run().expect(0)
    try await site.p2pcp(["send", "later", "--to", "work"]).run().expect(0)
    #expect(try await site.shell("echo home/* work/*") == "home/file work/file work/later\n")
  }

  @Test func aSenderThatWaitsFindsItsReceiverOnceThatHasThePortAgain() async throws {
    let work = try await receiver("work", "--pair")
    try await site.introduce(to: work.address, code: work.code).run().expect(0)
    try await work.stop()
    let home = try await receiver("home", "--port", "\(work.port)")
    let sender = try await site.p2pcp(["send", "later", "--to", "work", "--timeout", "5m"]).start()
    try await Task.sleep(for: .seconds(2))
    try await home.stop()
    let back = try await receiver("work", "--port", "\(work.port)")
    try await sender.finish().expect(0)
    #expect(site.files.exists("work/later") && !site.files.exists("home/later"))
    withExtendedLifetime(back) {}
  }

  @Test func aNicknameFollowsItsReceiverToAnotherPort() async throws {
    let first = try await receiver("work", "--pair")
    try await site.introduce(to: first.address, code: first.code).run().expect(0)
    try await site.p2pcp(["trust", "work", "--name", "office"]).run().expect(0)
    let moved = try await receiver("work")
    try await first.stop()
    try await site.introduce(to: moved.address).run().expect(0)
    try await site.p2pcp(["send", "later", "--to", "office"]).run().expect(0)
    #expect(site.files.exists("work/later"))
  }

  @Test func aShareTellsAPairedSenderWhatItLacks() async throws {
    let first = try await receiver("work", "--pair")
    try await site.introduce(to: first.address, code: first.code).run().expect(0)
    let sharer = try await Receiver(
      site.p2pcp(["share", "work", "--json", "--pair", "--bind", "127.0.0.1", "--port", "0"], at: .receiver))
    try await site.p2pcp(["ls", "--from", sharer.address]).run().expect(4, saying: "not allowed to read", "--with")
  }

  @Test func aPairedNameAmongTheSourcesIsPointedOut() async throws {
    let work = try await receiver("work", "--pair", "--dir", "inbox")
    try await site.introduce(to: work.address, code: work.code).run().expect(0)
    try await site.p2pcp(["send", "later", "work"]).run().expect(2, saying: "--to work")
  }
}
