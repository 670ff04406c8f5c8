import TestSupport
import Testing

extension Web {
  /// A link that was opened with `http://`.
  @Suite struct ExposedLinkTests {
    private let site: Site

    init() throws {
      site = try Site()
      try site.files.write("small", "small")
    }

    /// Returns the new link.
    private func expose(_ link: String, of receiver: Receiver) async throws -> String {
      let count = receiver.process.events("link_replaced").count
      #expect(try await site.request(link.replacing("https:", with: "http:")).status == 400)
      try #require(await site.request(link).status == 404)
      return try await eventually("the new link") {
        receiver.process.events("link_replaced").dropFirst(count).first?.text("web_url")
      }
    }

    @Test func onlyTheRealSecretIsReplaced() async throws {
      let receiver = try await site.webReceiver(["--quiet"])
      let plain = receiver.link.replacing("https:", with: "http:")
      for url in [plain.dropLast(33) + "", plain.dropLast(2) + (plain.hasSuffix("0/") ? "1/" : "0/")] {
        #expect(try await site.request(String(url)).status == 400)
      }
      #expect(try await site.request(receiver.link).status == 200)

      let second = try await expose(receiver.link, of: receiver)
      try await receiver.process.waitForErrors(containing: "In a browser: " + second)
      #expect(try await site.request(plain).status == 400)
      #expect(try await site.request(second + "files/", "-T", "small").status == 201)
      #expect(try await site.request(expose(second, of: receiver)).status == 200)
    }

    @Test func whatIsUnderWayGoesOnAndNothingElseDoes() async throws {
      try site.files.write("large", noise(3.mebibytes))
      let receiver = try await site.webReceiver(["--share", "small"])
      let (old, relay) = (receiver.link, try Relay(to: receiver.webPort))
      relay.stall(afterBytes: 1.mebibytes)
      let slow = try await site.curl([receiver.link(through: relay) + "files/", "-T", "large", "--fail"]).start()
      try await relay.waitForStall()
      let batch = try await site.beginBatch("files=1&size=5", at: receiver)
      let upload = try await site.createUpload("tus", size: 4, at: receiver)
      let new = try await expose(old, of: receiver)

      let stranger = try await site.request(receiver.origin + "/")
      let refused = [
        ("shared/small", ["-H", batch]), ("files/x", ["-T", "small"]),
        ("files/x", ["-T", "small", "-H", batch, "--interface", "127.0.0.2"]),
        ("batches/?names=x&count=1&files=1&size=1", ["-X", "POST", "-H", batch]),
        ("tus/", ["-X", "POST", "-H", "Tus-Resumable: 1.0.0"]),
      ]
      for (path, options) in refused { #expect(try await site.request(old + path, options) == stranger, "\(path)") }

      let metadata = "Upload-Metadata: filename bmFtZQ=="
      let created = try await site.tus("POST", old + "tus/", "Upload-Length: 5", metadata, batch, body: "small")
      #expect(created.status == 201 && !created.headers.values.contains { $0.contains(new.suffix(33)) })
      #expect(try await site.request(old + "batches/" + batch.suffix(16), "-X", "DELETE").status == 204)
      #expect(try await site.tus("PATCH", upload, "Upload-Offset: 0", body: "0123").status == 204)
      relay.resume()
      try await slow.finish().expect(0)
      #expect(try site.inbox() == ["large", "name", "tus"])
    }
  }
}
