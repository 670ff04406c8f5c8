import TestSupport
import Testing

extension Web {
  /// What is not the one transfer of `--once`.
  @Suite struct OnceTests {
    private let site: Site

    init() throws {
      site = try Site()
      try site.files.write("pub/small", "small")
    }

    @Test(arguments: [["pub", "--stdout"], ["pub/small", "--max-size", "1"]])
    func aFetchThatItsReaderRefuses(arguments: [String]) async throws {
      let sharer = try await site.sharer("pub", "--once")
      let get = site.p2pcp(["get", "--key-file", site.keyFile, "--from", sharer.address] + arguments)
      #expect(try await get.run().status != 0)
      try await sharer.process.waitForEvent("summary")
      try await site.get(["pub"], from: sharer.address).run().expect(0)
      try await sharer.process.finish().expect(0)
    }

    @Test func askingAfterAnUpload() async throws {
      let first = try await site.webReceiver()
      var offsets: [String: String] = [:]
      for (name, body) in [("whole", "0123"), ("half", "01")] {
        let url = try await site.createUpload(name, size: 4, at: first)
        #expect(try await site.tus("PATCH", url, "Upload-Offset: 0", body: body).status == 204)
        offsets[url] = "\(body.count)"
      }
      try await first.process.killAndWait()

      let second = try await site.webReceiver(["--once"])
      for (url, offset) in offsets {
        let answer = try await site.tus("HEAD", url.replacing(first.link, with: second.link))
        #expect(answer.headers["upload-offset"] == offset)
      }
      #expect(try await site.request(second.link + "files/", "-T", "pub/small").status == 201)
      #expect(try await second.process.finish().expect(0).events("summary").count == 1)
    }

    @Test func anUploadThatIsGivenUpBeforeItsFirstByte() async throws {
      let receiver = try await site.webReceiver(["--once", "--timeout", "3"])
      func waitForSummaries(_ count: Int) async throws {
        try await waitUntil("\(count) summaries") { receiver.process.events("summary").count == count }
      }
      #expect(try await site.tus("DELETE", site.createUpload("cancelled", size: 4, at: receiver)).status == 204)
      try await waitForSummaries(1)
      let batch = try await site.beginBatch("files=1&size=4", at: receiver)
      #expect(try await site.request(receiver.link + "batches/" + batch.suffix(16), "-X", "DELETE").status == 204)
      try await waitForSummaries(2)
      _ = try await site.createUpload("abandoned", size: 4, at: receiver)
      try await waitForSummaries(3)
      #expect(try await site.request(receiver.link + "files/", "-T", "pub/small").status == 201)
      try await receiver.process.finish().expect(0)
    }

    @Test(arguments: [("/small", 0), ("?zip", 0), ("/large", 64)])
    func aDownloadThatIsDroppedAfterItsHeaders(path: String, mebibytes: Int) async throws {
      try await site.shell("truncate -s \(mebibytes)M pub/large")
      let sharer = try await site.webSharer(["pub", "--once", "--timeout", "3"])
      let url = sharer.link + "shared/pub" + path
      try await site.python(
        "import ssl, sys, urllib.request as r; r.urlopen(sys.argv[1], context=ssl._create_unverified_context()).close()",
        url)
      #expect(try await sharer.process.waitForEvent("summary").number("exit_code") == 5)
      try await site.curl([url, "--fail", "-o", "/dev/null"]).check()
      try await sharer.process.finish().expect(0)
    }
  }
}
