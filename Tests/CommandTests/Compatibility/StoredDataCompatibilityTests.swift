import Foundation
import P2PSystem
import TestSupport
import Testing

/// This version takes over what the release has stored. What release 1.0 stored is in `Fixtures/`.
@Suite(.takesTurns, .needsRelease) struct StoredDataCompatibilityTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: [[.sender], [.receiver], []] as [[Site.End]])
  func whatTheReleaseLeftHalfDoneIsFinishedWithoutResending(stillOld: [Site.End]) async throws {
    let size = 8.mebibytes
    try site.files.write("tree/image", noise(size))
    let first = try await Receiver(site.recv().released())
    let stalled = try Relay(to: first.port)
    stalled.stall(afterBytes: 5.mebibytes)
    let sender = try await site.send(["tree", "--chunk-size", "64K"], to: stalled.address).released().start()
    let kept = try await site.waitForKeptBytes(atLeast: 3.mebibytes)
    for process in [first.process, sender] { try await process.killAndWait() }

    let second = try await Receiver(site.recv().released(if: stillOld.contains(.receiver)))
    let relay = try Relay(to: second.port)
    let summary = try await site.send(["tree"], to: relay.address).released(if: stillOld.contains(.sender))
      .run().expect(0).summary()
    try site.expectCopy(of: "tree")
    #expect(try summary.count("resumed_bytes") >= kept)
    #expect(relay.bytes < size - kept + 512.kibibytes)
    try await waitUntil("the unfinished files to go") { (try? site.inbox()) == ["tree", "tree/image"] }
    withExtendedLifetime(second) {}
  }

  @Test func theReleasesIdentitiesAndPeersOpen() async throws {
    try site.write("file")
    let first = try await Receiver(site.keylessRecv(["--json", "--pair", "--once"]).released())
    try await site.introduce(to: first.address, code: first.code).released().run().expect(0)
    try await first.process.finish().expect(0)
    for end in Release.ends {
      let id = site.p2pcp(["id"], at: end)
      #expect(try await id.released().line() == id.line())
      #expect(try await site.pairedNames(at: end).count == 1)
    }
    #expect(try await site.pairedNames(at: .sender) == ["beta"])

    try site.files.write("file", "a later version")
    let second = try await site.keylessReceiver("--once")
    try await site.introduce(to: second.address).run().expect(0)
    try await second.process.finish().expect(0)
    try site.expectCopy(of: "file")
  }

  @Test func theReleaseStillOpensAHomeThatThisVersionHasChanged() async throws {
    let fingerprint = try await site.p2pcp(["id"]).line()
    try await site.p2pcp(["trust", noise(32).hex, "--name", "gamma"]).check()
    #expect(try await site.p2pcp(["id"]).released().line() == fingerprint)
    #expect(try await site.p2pcp(["peers", "--wait", "0"]).released().check().contains("gamma"))
  }

  @Test func aReaderThatTheReleaseKnowsIsLetInByItsName() async throws {
    try site.write("pub/file")
    let share = ["share", "pub", "--json", "--bind", "127.0.0.1", "--port", "0"]
    let first = try await Receiver(site.p2pcp(share + ["--pair"], at: .receiver).released())
    try await site.p2pcp(["ls", "--from", first.address]).setting("P2PCP_CODE", to: first.code).released().check()
    let name = try #require(await first.process.waitForEvent("paired").text("name"))
    let second = try await Receiver(site.p2pcp(share + ["--with", name], at: .receiver))
    try await site.p2pcp(["get", "pub", "--from", second.address, "--dir", "inbox"]).run().expect(0)
    try site.expectCopy(of: "pub")
    withExtendedLifetime(second) {}
  }

  @Test(arguments: [true, false]) func aCodeOfOneVersionServesAReceiverOfTheOther(offerIsOld: Bool) async throws {
    try site.write("file")
    let receiver = try await Receiver(site.keylessRecv(["--json"]).released(if: !offerIsOld))
    let offer = try await site.p2pcp(["pair", "--json", "--name", "laptop"], at: .receiver).released(if: offerIsOld)
      .start()
    try await site.introduce(to: receiver.address, code: offer.waitForEvent("pairing").text("code")).run().expect(0)
    try await offer.finish().expect(0, saying: "laptop")
    #expect(try await site.pairedNames(at: .receiver) == ["laptop"] && receiver.process.isRunning)
  }

  @Test func aKeyFileOfTheReleaseAdmits() async throws {
    try site.write("file")
    try await site.p2pcp(["keygen", "key"]).released().check()
    let receiver = try await Receiver(site.recv(["--key-file", "key", "--once"]).released())
    try await site.p2pcp(["send", "file", "--key-file", "key", "--to", receiver.address]).run().expect(0)
    try await receiver.process.finish().expect(0)
  }

  @Test func aBrowserFindsTheSameCertificateAndResumesItsUpload() async throws {
    let web = ["--web", "--web-port", "0"]
    let tus = ["-H", "Tus-Resumable: 1.0.0", "-H", "Content-Type: application/offset+octet-stream"]
    let first = try await Receiver(site.recv(web).released())
    let creation = ["-H", "Upload-Length: 10", "-H", "Upload-Metadata: filename bmFtZQ==", "--data-binary", "01234"]
    let location = try #require(await site.request(first.link + "tus/", tus + creation).headers["location"])
    try await first.process.killAndWait()

    let second = try await Receiver(site.recv(web))
    let fingerprint = try #require(first.listening.text("web_fingerprint"))
    #expect(second.listening.text("web_fingerprint") == fingerprint)
    let upload = second.link + "tus/" + (location.split(separator: "/").last ?? "")
    #expect(try await site.request(upload, tus + ["-I"]).headers["upload-offset"] == "5")
    let rest = ["-X", "PATCH", "-H", "Upload-Offset: 5", "--data-binary", "56789"]
    #expect(try await site.request(upload, tus + rest).status == 204)
    #expect(try site.files.text("inbox/name") == "0123456789" && second.process.isRunning)
  }
}
