import TestSupport
import Testing

extension Web {
  /// Headers that say when an upload may replace a file, and how its body is coded.
  @Suite struct ConditionalUploadTests {
    private let site: Site
    private let unmodified = "If-Unmodified-Since: Mon, 10 Feb 2020 12:00:00 GMT"

    init() async throws {
      site = try Site()
      try site.files.write("new", "new")
      try site.files.write("inbox/name", "old")
      try await site.shell("touch -d '2020-02-10 12:00:00.5 UTC' inbox/name")
    }

    private func tag(at receiver: Receiver) async throws -> String {
      try #require(await site.request(receiver.link + "shared/inbox/name", "-I").headers["etag"])
    }

    @Test func aFalseConditionChangesNothingAndIsNoTransfer() async throws {
      let receiver = try await site.webReceiver(["--share", "inbox", "--on-conflict", "overwrite", "--once"])
      let (files, tag) = (receiver.link + "files/", try await tag(at: receiver))
      let statuses = [
        "If-Match: \"other\"": 412, "If-Match: W/\(tag)": 412, "If-None-Match: \(tag)": 412, "If-None-Match: *": 412,
        "If-Unmodified-Since: Mon, 10 Feb 2020 11:59:59 GMT": 412, "If-Unmodified-Since: whenever": 400,
        "If-Unmodified-Since: Monday, 10-Feb-20 11:59:59 GMT": 412,
        "If-Unmodified-Since: Mon Feb 10 11:59:59 2020": 412,
      ]
      for (condition, status) in statuses {
        try #require(await site.request(files + "name", "-T", "new", "-H", condition).status == status, "\(condition)")
        let metadata = "Upload-Metadata: filename bmFtZQ=="
        let answer = try await site.tus("POST", receiver.link + "tus/", "Upload-Length: 3", metadata, condition)
        #expect(answer.status == status, "\(condition)")
      }
      #expect(try await site.request(files + "in/absent", "-T", "new", "-H", "If-Match: *").status == 412)
      #expect(try site.inbox() == ["name"] && site.files.text("inbox/name") == "old")

      #expect(try await site.request(files + "name", "-T", "new", "-H", "If-Match: \"other\", \(tag)").status == 201)
      try await receiver.process.finish().expect(0)
      #expect(try site.files.text("inbox/name") == "new")
    }

    @Test(arguments: [true, false]) func anEditDuringTheUploadStays(usesTag: Bool) async throws {
      try site.files.write("large", noise(3.mebibytes))
      let receiver = try await site.webReceiver(["--share", "inbox"])
      let condition = usesTag ? "If-Match: " + (try await tag(at: receiver)) : unmodified
      let relay = try Relay(to: receiver.webPort)
      relay.stall(afterBytes: 1.mebibytes)
      async let answer = site.request(receiver.link(through: relay) + "files/name", "-T", "large", "-H", condition)
      try await relay.waitForStall()
      try await site.shell("printf er >>inbox/name")
      relay.resume()
      try #require(await answer.status == 412)
      #expect(try site.inbox() == ["name"] && site.files.text("inbox/name") == "older")
    }

    @Test(arguments: [true, false]) func aTusUploadKeepsItsConditionThroughARestart(isEdited: Bool) async throws {
      let first = try await site.webReceiver()
      let url = try await site.createUpload("name", size: 4, at: first, header: unmodified)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 0", body: "01").status == 204)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 2", "If-Match: \"other\"", body: "2").status == 412)
      try await first.process.killAndWait()
      if isEdited { try await site.shell("printf er >>inbox/name") }
      let second = try await site.webReceiver()
      let answer = try await site.tus(
        "PATCH", url.replacing(first.link, with: second.link), "Upload-Offset: 2", body: "23")
      #expect(answer.status == (isEdited ? 412 : 204))
      #expect(try site.files.text("inbox/name") == (isEdited ? "older" : "0123"))
    }

    @Test func aTusUploadThatMustBeNewYieldsToAFileThatComesFirst() async throws {
      let receiver = try await site.webReceiver()
      let url = try await site.createUpload("fresh", size: 2, at: receiver, header: "If-None-Match: *")
      try site.files.write("inbox/fresh", "first")
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 0", body: "01").status == 412)
      #expect(try site.inbox() == ["fresh", "name"] && site.files.text("inbox/fresh") == "first")
    }

    @Test func aPackedBodyIsRefused() async throws {
      let receiver = try await site.webReceiver()
      let (url, gzip, identity) = (receiver.link + "files/x", "Content-Encoding: gzip", "Content-Encoding: Identity")
      for headers in [[gzip], [identity + ", br"], [identity, gzip]] {
        let answer = try await site.request(url, ["-T", "new"] + headers.flatMap { ["-H", $0] })
        #expect(answer.status == 415 && answer.headers["accept-encoding"] == "identity", "\(headers)")
      }
      let metadata = "Upload-Metadata: filename eA=="
      #expect(
        try await site.tus("POST", receiver.link + "tus/", "Upload-Length: 1", metadata, gzip, body: "x").status == 415)
      let upload = try await site.createUpload("y", size: 1, at: receiver)
      #expect(try await site.tus("PATCH", upload, "Upload-Offset: 0", gzip, body: "y").status == 415)
      #expect(!site.files.exists("inbox/x") && !site.files.exists("inbox/y"))
      #expect(try await site.request(url, "-T", "new", "-H", identity).status == 201)
    }
  }
}
