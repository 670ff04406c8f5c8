import TestSupport
import Testing

@Suite(.takesTurns) struct URLTests {
  let site: Site
  let server: WebServer
  let bytes = noise(4.mebibytes)

  init() async throws {
    site = try Site()
    server = try await WebServer()
    try server.files.write("my image", bytes)
  }

  @Test(arguments: ["", "?redirect=/my%2520image", "?length=chunked", "?length=none", "?ranges=no&validator=none"])
  func aDownloadArrivesUnderItsDecodedName(query: String) async throws {
    try await site.transfer([server.url("my%20image" + query)]).expect(0)
    #expect(try site.inbox() == ["my image"])
    #expect(try site.files.read("inbox/my image").elementsEqual(bytes))
  }

  @Test(arguments: [("gone", "404"), ("my%20image?redirect=again", "redirect"), ("my%20image?cut=999&ranges=no", "")])
  func aFailedDownloadIsNeverAFile(target: String, cause: String) async throws {
    let outcome = try await site.transfer([server.url(target), "--as", "file"])
    #expect([1, 3].contains(outcome.status) && (cause.isEmpty || outcome.errors.contains(cause)), "\(outcome)")
    #expect(!site.files.exists("inbox/file"))
  }

  @Test(arguments: [[], ["--as", "file"]])
  func aMissingLibcurlIsNamed(options: [String]) async throws {
    try server.files.write("libcurl.so.4", "")
    let receiver = try await site.receiver()
    let command = site.send([server.url("my%20image")] + options, to: receiver.address)
    try await command.setting("LD_LIBRARY_PATH", to: server.files.path).run().expect(1, saying: "apt install libcurl4")
    #expect(try site.inbox() == [])
  }

  @Test func aCertificateMustBeTrusted() async throws {
    let server = try await WebServer(tls: true)
    try server.files.write("file", "text")
    let receiver = try await site.receiver()
    let command = site.send([server.url("file")], to: receiver.address)
    try await command.run().expect(1, saying: "certificate")
    #expect(try site.inbox() == [])
    try await command.setting("SSL_CERT_FILE", to: server.certificate).run().expect(0)
    #expect(try site.files.text("inbox/file") == "text")
  }

  @Test(arguments: ["my%20image?login=ada:open-sesame", "gone"])
  func aPasswordIsNeverShown(target: String) async throws {
    let receiver = try await site.receiver(["-v"])
    let sent = try await site.send([server.url(target, login: "ada:open-sesame"), "-v"], to: receiver.address).run()
    try sent.expect(target == "gone" ? 1 : 0)
    for end: any Transcript in [sent, receiver.process] { #expect(!(end.output + end.errors).contains("sesame")) }
  }

  @Test(arguments: ["backup", "skip"]) func aComparisonFindsAnEqualFileUnchanged(policy: String) async throws {
    try await site.transfer([server.url("my%20image")]).expect(0)
    let again = try await site.transfer([server.url("my%20image"), "-c"], receiving: ["--on-conflict", policy])
    #expect(try again.expect(0).summary().count("unchanged") == 1)
  }

  @Test(arguments: [("", false, true), ("", true, false), ("&ranges=no", false, false)])
  func aRerunResumesOnlyTheSameFile(query: String, changes: Bool, asksForTheRest: Bool) async throws {
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    // The first chunks ride the control connection, which must get them through however far the stream is ahead.
    relay.stall { $0.direction == .toReceiver && $0.total >= ($0.connection == 0 ? 3584 : 3072).kibibytes }
    let arguments = [server.url("my%20image?" + query), "--chunk-size", "64K", "--streams", "1"]
    let sender = try await site.send(arguments, to: relay.address).start()
    try await site.waitForKeptBytes(atLeast: 1.mebibytes)
    sender.kill()
    relay.reset()
    if changes { try server.files.write("my image", noise(bytes.count, seed: 2)) }
    let summary = try await site.send(arguments, to: receiver.address).run().expect(0).summary()
    #expect(try site.files.read("inbox/my image").elementsEqual(server.files.read("my image")))
    if asksForTheRest {
      #expect(try summary.count("resumed_bytes") >= 1.mebibytes && server.ranges().last != "-")
    }
  }
}
