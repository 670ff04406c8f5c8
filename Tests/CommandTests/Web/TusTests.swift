import Foundation
import P2PSystem
import TestSupport
import Testing

extension Web {
  @Suite struct TusTests {
    private let site: Site
    private let film = noise(3.mebibytes)

    init() throws {
      site = try Site()
      try site.files.write("film", film)
    }

    /// Creates the upload of ten bytes that has this name and a fixed time, with its first bytes.
    private func post(_ body: String, to receiver: Receiver, batch: String = "P2PCP-Batch:") async throws -> Answer {
      let metadata = "Upload-Metadata: filename bmFtZQ==,modified MTAwMA=="
      return try await site.tus("POST", receiver.link + "tus/", "Upload-Length: 10", metadata, batch, body: body)
    }

    /// tus-py-client, in small pieces. It prints the offset at which it has started, and the upload's id.
    private func client(to receiver: Receiver, resuming id: String = "", until end: Int) async throws -> [String] {
      let script = """
        import sys
        from tusclient.client import TusClient
        endpoint, id, end = sys.argv[1:]
        uploader = TusClient(endpoint).uploader(
            "film", url=endpoint + id if id else None, chunk_size=300_000, metadata={"filename": "in/fïlm"})
        print(uploader.offset)
        uploader.upload(stop_at=int(end))
        print(uploader.url.split("/")[-1])
        """
      let certificate = site.home(of: .receiver) + "/.config/p2pcp/web-certificate"
      return try await Command(
        ["/usr/bin/python3", "-c", script, receiver.link + "tus/", id, String(end)],
        environment: ["REQUESTS_CA_BUNDLE": certificate], folder: site.files.path
      ).check().split(separator: "\n").map(String.init)
    }

    @Test func anotherProjectsClientResumesAlsoAfterTheReceiverWasKilled() async throws {
      let first = try await site.webReceiver()
      let id = try await client(to: first, until: 600_000)[1]
      #expect(try await client(to: first, resuming: id, until: 1_500_000) == ["600000", id])
      try await first.process.killAndWait()
      #expect(!site.files.exists("inbox/in/fïlm"))

      let second = try await site.webReceiver(["--once"])
      #expect(try await client(to: second, resuming: id, until: film.count) == ["1500000", id])
      #expect(try await second.process.finish().expect(0).summary().number("resumed_bytes") == 1_500_000)
      #expect(try site.holds(film, at: "inbox/in/fïlm") && site.inbox() == ["in", "in/fïlm"])

      let third = try await site.webReceiver()
      #expect(try await site.tus("HEAD", third.link + "tus/" + id).headers["upload-offset"] == "\(film.count)")
    }

    @Test func followsTheProtocol() async throws {
      let receiver = try await site.webReceiver(["--max-size", "1K"])
      let endpoint = receiver.link + "tus/"
      let abilities = try await site.request(endpoint, "-X", "OPTIONS").headers
      #expect(abilities["tus-version"] == "1.0.0" && abilities["tus-max-size"] == "1024")
      #expect(try await site.request(endpoint, "-X", "POST", "-H", "Tus-Resumable: 0.2").status == 412)
      let mistakes = [
        ("5", "filename eA==, modified eA==", 400), ("5", "filename ?", 400), ("5", "name eA==", 400),
        ("5", "filename Li4veA==", 400), ("-5", "filename eA==", 400), ("1025", "filename eA==", 413),
        ("18446744073709551616", "filename eA==", 413),
      ]
      for (length, metadata, status) in mistakes {
        let answer = try await site.tus("POST", endpoint, "Upload-Length: " + length, "Upload-Metadata: " + metadata)
        #expect(answer.status == status && answer.headers["tus-resumable"] == "1.0.0", "\(length) \(metadata)")
      }

      let url = try await site.createUpload("name", size: 10, at: receiver)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 0", body: "01234").headers["upload-offset"] == "5")
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 0", body: "01234").status == 409)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 5", body: "too long").status == 413)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 5").status == 415)
      #expect(try await site.tus("HEAD", url + "AAAA").status == 404)
      #expect(try await site.tus("HEAD", url).headers["upload-offset"] == "5" && !site.files.exists("inbox/name"))
      let last = try await site.tus("POST", url, "X-HTTP-Method-Override: PATCH", "Upload-Offset: 5", body: "56789")
      #expect(try last.status == 204 && site.files.text("inbox/name") == "0123456789")
      #expect(try await site.tus("HEAD", url).headers["upload-offset"] == "10")

      _ = try await site.createUpload("empty", size: 0, at: receiver)
      let unwanted = try await site.createUpload("unwanted", size: 10, at: receiver)
      #expect(try await site.tus("PATCH", unwanted, "Upload-Offset: 0", body: "01234").status == 204)
      #expect(try await site.tus("DELETE", unwanted).status == 204)
      #expect(try await site.tus("HEAD", unwanted).status == 404)
      #expect(try site.inbox() == ["empty", "name"])
    }

    @Test func aBatchHasOneSizeLimitAndOneFolderOfBackups() async throws {
      try site.write("inbox/a", "inbox/b")
      let receiver = try await site.webReceiver(["--max-size", "10", "--backup-dir", "kept", "--once"])
      let batch = try await site.request(receiver.link + "batches/?names=a/b&count=2&files=2&size=8", "-X", "POST")
      let header = "P2PCP-Batch: " + (try #require(batch.headers["p2pcp-batch"]))
      for (name, status) in [("a", 201), ("b", 201), ("c", 413)] {
        let answer = try await site.request(receiver.link + "files/" + name, "-X", "PUT", "-d", "four", "-H", header)
        #expect(answer.status == status)
      }
      try await receiver.process.finish().expect(1, saying: "limit of 10 B")
      #expect(try await site.shell("ls kept/*") == "a\nb\n" && site.inbox() == ["a", "b"])
    }

    @Test func aBatchTakesNoMoreThanItHasAnnounced() async throws {
      let receiver = try await site.webReceiver()
      let batch = try await site.beginBatch("files=2&size=12", at: receiver)
      for _ in 1...2 { #expect(try await post("0123456789", to: receiver, batch: batch).status == 201) }
      for (name, body, status) in [("long", "123", 403), ("fits", "1", 201), ("third", "1", 403)] {
        let answer = try await site.request(receiver.link + "files/" + name, "-X", "PUT", "-d", body, "-H", batch)
        #expect(answer.status == status, "\(name)")
      }
      _ = try await site.request(receiver.link + "batches/" + batch.split(separator: " ")[1], "-X", "DELETE")
      #expect(try site.inbox() == ["fits", "name"])
    }

    @Test(arguments: [("old", 204), ("9876543210", 409)])
    func anUploadThatDoesNotWaitLearnsItsEndFromTheNextRequest(existing: String, status: Int) async throws {
      try site.files.write("inbox/name", existing)
      let receiver = try await site.webReceiver(["--on-conflict", status == 204 ? "overwrite" : "skip"])
      let batch = try await site.beginBatch("files=1&size=10", at: receiver)
      let metadata = "Upload-Metadata: filename bmFtZQ=="
      let answer = try await site.tus(
        "POST", receiver.link + "tus/", "Upload-Length: 10", metadata, batch, "Prefer: respond-async",
        body: "0123456789")
      let url = receiver.link + "tus/" + (try #require(answer.headers["location"]?.split(separator: "/").last))
      #expect(answer.status == 202 && answer.headers["upload-offset"] == nil)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 10", batch, body: "").status == status)
      #expect(try site.files.text("inbox/name") == (status == 204 ? "0123456789" : existing))
    }

    @Test func onlyTheRequestThatAsksForItIsAnsweredBeforeTheFlush() async throws {
      let receiver = try await site.webReceiver()
      let batch = try await site.beginBatch("files=3&size=20", at: receiver)
      func post(_ name: String, length: Int, body: String, goesOn: Bool) async throws -> Answer {
        try await site.tus(
          "POST", receiver.link + "tus/", "Upload-Length: \(length)", "Upload-Metadata: filename \(name),modified MQ==",
          batch,
          goesOn ? "Prefer: respond-async" : "Prefer:", body: body)
      }
      #expect(try await post("YQ==", length: 0, body: "", goesOn: true).status == 201)
      #expect(try await post("Yg==", length: 10, body: "01234", goesOn: true).headers["upload-offset"] == "5")
      #expect(try await post("Yg==", length: 10, body: "0123456789", goesOn: false).status == 201)
      let location = try await post("Yw==", length: 10, body: "0123456789", goesOn: true).headers["location"]
      let url = receiver.link + "tus/" + (try #require(location?.split(separator: "/").last))
      #expect(try await site.tus("HEAD", url, batch).headers["upload-offset"] == "10")
      #expect(try ["a", "b", "c"].map { try site.files.text("inbox/" + $0) } == ["", "0123456789", "0123456789"])
    }

    @Test func bytesThatComeAgainDecideRatherThanSizeAndTime() async throws {
      let receiver = try await site.webReceiver()
      for (body, offset) in [("aaaaaa", "6"), ("aaa", "6"), ("abb", "3"), ("abbbbbbbbb", "10"), ("abbbbbbbbb", "10")] {
        #expect(try await post(body, to: receiver).headers["upload-offset"] == offset, "\(body)")
      }
      try await receiver.process.waitForEvent("summary") { $0.number("unchanged") == 1 }
      #expect(try await post("0123456789", to: receiver).status == 201)
      #expect(try site.paths(in: "inbox") == ["name"] && site.files.text("inbox/name") == "0123456789")
      #expect(try site.backupTexts(of: "name") == ["abbbbbbbbb"])
    }

    @Test func askingAfterADisplacedUploadLeavesItsSuccessorAlone() async throws {
      let receiver = try await site.webReceiver()
      let first = try await site.createUpload("name", size: 4, at: receiver)
      #expect(try await site.tus("PATCH", first, "Upload-Offset: 0", body: "aa").status == 204)
      let second = try await site.createUpload("name", size: 4, at: receiver)
      #expect(try await site.tus("PATCH", second, "Upload-Offset: 0", body: "b").status == 204)
      #expect(try await site.tus("HEAD", first).headers["upload-offset"] == "0")
      #expect(try await site.tus("PATCH", first, "Upload-Offset: 2", body: "aa").status == 409)
      #expect(try await site.tus("PATCH", second, "Upload-Offset: 1", body: "bbb").status == 204)
      #expect(try site.files.text("inbox/name") == "bbbb")
    }

    @Test func aClientTakesOverFromItsOwnSilentConnection() async throws {
      let receiver = try await site.webReceiver()
      let url = try await site.createUpload("film", size: film.count, at: receiver)
      let relay = try Relay(to: receiver.webPort)
      relay.stall(afterBytes: 1.mebibytes)
      let headers = ["Tus-Resumable: 1.0.0", "Upload-Offset: 0", "Content-Type: application/offset+octet-stream"]
      let silent = try await site.curl(
        [url.replacing(receiver.link, with: receiver.link(through: relay)), "-X", "PATCH", "-T", "film"]
          + headers.flatMap { ["-H", $0] }
      ).start()
      try await relay.waitForStall()
      try await site.waitUntilKept(1.mebibytes - 32.kibibytes)

      try await waitUntil("an offset that stays") {
        let offset = try #require(await site.tus("HEAD", url).headers["upload-offset"].flatMap { Int($0) })
        try site.files.write("rest", Array(film[offset...]))
        return try await site.tus("PATCH", url, "Upload-Offset: \(offset)", body: "@rest").status == 204
      }
      relay.resume()
      #expect(try await silent.finish().status != 0 && site.holds(film, at: "inbox/film"))
    }

    @Test func anAbandonedUploadGivesWayToAPeerAndNeverMixesWithIt() async throws {
      let receiver = try await site.webReceiver()
      let url = try await site.createUpload("film", size: film.count, at: receiver)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 0", body: "other").status == 204)
      try await site.send(["film"], to: receiver.address).run().expect(0)
      try site.expectCopy(of: "film")
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 5", body: "bytes").status == 409)
    }

    @Test func damageToThePartialFileCostsAResend() async throws {
      let first = try await site.webReceiver()
      let id = try await client(to: first, until: 900_000)[1]
      first.process.signal(SIGINT)
      try await first.process.finish().expect(130)
      try site.overwrite(site.staged("part"), at: 700_000, with: [1, 2, 3])
      let second = try await site.webReceiver()
      #expect(try await client(to: second, resuming: id, until: film.count)[0] == "600000")
      #expect(site.holds(film, at: "inbox/in/fïlm"))
    }

    @Test func aSilentUploadIsLostAfterTheTimeoutAndStillResumes() async throws {
      let receiver = try await site.webReceiver(["--timeout", "2"])
      let url = try await site.createUpload("name", size: 4, at: receiver)
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 0", body: "01").status == 204)
      try await receiver.process.waitForEvent("summary") { $0.number("exit_code") == 5 }
      #expect(try await site.tus("PATCH", url, "Upload-Offset: 2", body: "23").status == 204)
      #expect(try site.files.text("inbox/name") == "0123")
    }
  }
}
