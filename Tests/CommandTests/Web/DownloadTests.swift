import Foundation
import P2PSystem
import TestSupport
import Testing

extension Web {
  @Suite struct DownloadTests {
    private let site: Site
    private let film = noise(3.mebibytes)

    init() throws {
      site = try Site()
      try site.files.write("pub/film", film)
      try site.files.write("pub/sub/digits", "0123456789")
    }

    @Test func curlResumesAndThatEndsOnce() async throws {
      let sharer = try await site.webSharer(["pub", "--once"])
      let url = sharer.link + "shared/pub/film"
      #expect(try await site.request(url, "-I").headers["content-length"] == "\(film.count)")
      #expect(try await site.request(sharer.link + "shared/pub/").status == 200)
      #expect(try await site.request(url, "-r", "-1").status == 206)
      try await site.curl([url, "-r", "0-999999", "-o", "copy"]).check()
      try await site.curl([url, "-C", "-", "-R", "-o", "copy"]).check()
      let summary = try await sharer.process.finish().expect(0).summary()
      #expect(site.holds(film, at: "copy") && summary.number("resumed_bytes") == 1_000_000)
      #expect(try await site.shell("stat -c %Y copy pub/film | uniq | wc -l") == "1\n")
    }

    @Test func theLogNamesWhatWasDownloaded() async throws {
      let sharer = try await site.webSharer(["pub"])
      _ = try await site.request(sharer.link + "shared/pub/sub/digits")
      try await sharer.process.waitForErrors(containing: "browser:127.0.0.1: downloaded pub/sub/digits\n")
      try await site.curl([sharer.link + "shared/pub?zip", "-o", "all.zip"]).check()
      try await sharer.process.waitForErrors(containing: "downloaded pub\n")
      let paths = sharer.process.events("entry").compactMap { $0.text("path") }
      #expect(paths.sorted() == ["pub/film", "pub/sub/digits", "pub/sub/digits"])
    }

    @Test(
      .disabled(if: Program.isSanitized, "a sanitizer needs more memory than scaling is given"),
      arguments: [("", 1600), ("=icon", 192)])
    func aLargePictureIsScaledForItsPreview(size: String, width: Int)
      async throws
    {
      let picture = bitmap(width: 3200, height: 1600)
      try site.files.write("pub/photo.bmp", picture)
      let sharer = try await site.webSharer(["pub"])
      let preview = try await site.request(sharer.link + "shared/pub/photo.bmp?preview" + size)
      #expect(preview.headers["content-type"] == "image/jpeg" && preview.body.count < picture.count / 20)
      // A baseline JPEG gives its height and its width behind this marker.
      let frame = try #require(preview.body.firstRange(of: [0xFF, 0xC0, 0, 17, 8])).upperBound
      #expect(preview.body[frame..<frame + 4].reduce(0) { $0 << 8 | Int($1) } == (width / 2) << 16 | width)
      #expect(sharer.process.events("summary").isEmpty)
    }

    @Test func aPreviewIsNeverLargerThanItsOriginal() async throws {
      // With one bit for each pixel, noise takes far less than a JPEG of it does.
      let pixels = noise(2400 * 2400 / 8)
      let header = [62 + pixels.count, 0, 62, 40, 2400, 2400, 1 << 16 | 1, 0, 0, 0, 0, 2, 0, 0, 0xFF_FFFF]
      let picture = Array("BM".utf8) + words(header) + pixels
      try site.files.write("pub/noise.bmp", picture)
      let sharer = try await site.webSharer(["pub"])
      #expect(try await site.request(sharer.link + "shared/pub/noise.bmp?preview").body.count <= picture.count)
    }

    @Test func aPictureThatCannotBeScaledIsSentOnlyIfItIsSmall() async throws {
      try site.files.write("pub/small.png", film)
      try site.files.write("pub/large.png", film + film)
      try site.files.write("pub/vast.bmp", bitmap(width: 30_000, height: 30_000, rows: 60))
      let sharer = try await site.webSharer(["pub"])
      #expect(try await site.request(sharer.link + "shared/pub/small.png?preview").body == film)
      for name in ["large.png?preview", "small.png?preview=icon", "vast.bmp?preview"] {
        #expect(try await site.request(sharer.link + "shared/pub/" + name).status == 415)
      }
    }

    /// With 24 bits for each pixel. It holds only the first `rows`.
    private func bitmap(width: Int, height: Int, rows: Int? = nil) -> [UInt8] {
      let header = [54 + width * height * 3, 0, 54, 40, width, height, 24 << 16 | 1, 0, 0, 0, 0, 0, 0]
      let row = (0..<width * 3).map { UInt8(truncatingIfNeeded: $0 / 48) }
      return Array("BM".utf8) + words(header) + repeatElement(row, count: rows ?? height).joined()
    }

    private func words(_ numbers: [Int]) -> [UInt8] {
      numbers.flatMap { number in (0..<4).map { UInt8(truncatingIfNeeded: number >> (8 * $0)) } }
    }

    @Test func sharesSingleFilesOfAnySize() async throws {
      try site.files.write("empty", "")
      let sharer = try await site.webSharer(["empty", "pub/sub/digits"])
      let empty = try await site.request(sharer.link + "shared/empty")
      #expect(empty.status == 200 && empty.body.isEmpty)
      #expect(try await sharer.process.waitForEvent("summary").number("files") == 1)
      #expect(
        try await site.shell("curl -skf -OJ '\(sharer.link)shared/?zip'; unzip -Z1 shared.zip") == "empty\ndigits\n")
    }

    @Test func aRangeHoldsOnlyForTheSameVersion() async throws {
      let sharer = try await site.webSharer(["pub"])
      let url = sharer.link + "shared/pub/sub/digits"
      let part = try await site.request(url, "-r", "2-4")
      #expect(part.status == 206 && part.text == "234" && part.headers["content-range"] == "bytes 2-4/10")
      let condition = "If-Range: " + (try #require(part.headers["etag"]))
      #expect(try await site.request(url, "-r", "-3", "-H", condition).text == "789")
      #expect(try await site.request(url, "-r", "10-").status == 416)
      try site.files.write("pub/sub/digits", "another version")
      #expect(try await site.request(url, "-r", "-3", "-H", condition).text == "another version")
    }

    @Test func curlCannotJoinTwoVersions() async throws {
      let sharer = try await site.webSharer(["pub"])
      let url = sharer.link + "shared/pub/sub/digits"
      #expect(try await site.request(url, "-r", "0-4").text == "01234")
      try site.files.write("pub/sub/digits", "another version")
      #expect(try await site.request(url, "-r", "-7").text == "version")
      for rest in ["5-", "50-"] { #expect(try await site.request(url, "-r", rest).status == 412) }
      #expect(try await site.request(url, "-r", "0-3").text == "anot")
      #expect(try await site.request(url, "-r", "4-").text == "her version")
      #expect(try await site.request(url, "-r", "5-").status == 412)
    }

    @Test func curlCannotJoinTwoVersionsAfterARestart() async throws {
      let first = try await site.webSharer(["pub"])
      #expect(try await site.request(first.link + "shared/pub/sub/digits", "-r", "0-4").text == "01234")
      try await first.process.killAndWait()
      let second = try await site.webSharer(["pub"])
      #expect(try await site.request(second.link + "shared/pub/sub/digits", "-r", "5-").text == "56789")
      try await second.process.killAndWait()
      try site.files.write("pub/sub/digits", "another version")
      let third = try await site.webSharer(["pub"])
      let url = third.link + "shared/pub/sub/digits"
      for address in ["127.0.0.2", "127.0.0.1"] {
        #expect(try await site.request(url, "-r", "5-", "--interface", address).status == 412)
      }
    }

    @Test func noLaterDownloadVouchesForAnEarlierOne() async throws {
      let sharer = try await site.webSharer(["pub"])
      let url = sharer.link + "shared/pub/film"
      func drop(_ name: String, after bytes: Int) async throws {
        try await site.shell("curl -sk '\(url)' | head -c \(bytes) > \(name)")
      }
      func resume(_ name: String) async throws -> Int {
        try await site.request(url, "-r", "\(site.files.read(name).count)-").status
      }
      try site.files.write("pub/film", noise(48.mebibytes))
      try await drop("first", after: 1000)
      try await drop("second", after: 2000)
      try await site.curl([url, "-o", "whole"]).check()
      let film = noise(49.mebibytes, seed: 2)
      try site.files.write("pub/film", film)
      try await drop("new", after: 3000)
      for name in ["first", "first", "whole", "second", "first"] { #expect(try await resume(name) == 412) }
      try await site.curl([url, "-C", "-", "-o", "new"]).check()
      #expect(site.holds(film, at: "new"))
    }

    @Test func aConditionOnAnotherVersionFails() async throws {
      try await site.shell("touch -d '2020-02-10 12:00:00 UTC' pub/sub/digits")
      let sharer = try await site.webSharer(["pub"])
      let url = sharer.link + "shared/pub/sub/digits"
      let tag = try #require(await site.request(url, "-I").headers["etag"])
      let statuses = [
        "If-Match: \"old\", \(tag)": 206, "If-Match: *": 206, "If-Match: \"old\"": 412,
        "If-Unmodified-Since: Mon, 10 Feb 2020 12:00:00 GMT": 206, "If-Unmodified-Since: whenever": 206,
        "If-Unmodified-Since: Fri, 31 Jan 2020 13:00:00 GMT": 412,
      ]
      for (condition, status) in statuses {
        #expect(try await site.request(url, "-r", "2-", "-H", condition).status == status, "\(condition)")
      }
    }

    @Test func aVersionThatTheClientHasIsNotSentAgain() async throws {
      try await site.shell("touch -d '2020-02-10 12:00:00.5 UTC' pub/sub/digits")
      let sharer = try await site.webSharer(["pub", "--once"])
      let url = sharer.link + "shared/pub/sub/digits"
      let tag = try #require(await site.request(url, "-I").headers["etag"])
      let (then, before) = ("Mon, 10 Feb 2020 12:00:00 GMT", "Mon, 10 Feb 2020 11:59:59 GMT")
      for condition in ["If-None-Match: \"old\", W/\(tag)", "If-None-Match: *", "If-Modified-Since: \(then)"] {
        let answer = try await site.request(url, "-H", condition)
        try #require(answer.status == 304 && answer.body.isEmpty && answer.headers["etag"] == tag, "\(condition)")
        #expect(answer.headers["content-length"] ?? "10" == "10")
      }
      #expect(try await site.request(url, "-I", "-H", "If-Modified-Since: \(before)").status == 200)
      let answer = try await site.request(url, "-H", "If-None-Match: \"old\"", "-H", "If-Modified-Since: \(then)")
      #expect(answer.text == "0123456789")
      #expect(try await sharer.process.finish().expect(0).events("summary").count == 1)
    }

    @Test func curlKeepsANameInAnyScript() async throws {
      try site.write("pub/报告 5%.txt", "pub/été/file")
      let sharer = try await site.webSharer(["pub"])
      for path in ["%E6%8A%A5%E5%91%8A%205%25.txt", "%C3%A9t%C3%A9?zip"] {
        try await site.curl([sharer.link + "shared/pub/" + path, "-OJ"]).check()
      }
      #expect(site.files.exists("报告 5%.txt") && site.files.exists("été.zip"))
    }

    @Test func showsNothingButWhatIsShared() async throws {
      try site.write("secret", "pub/private.key", "pub/.p2pcp/part")
      try await site.shell("ln -s ../secret pub/link; ln -s .. pub/up; mkfifo pub/fifo; cp \(site.keyFile) pub/team")
      let sharer = try await site.webSharer(["pub", "--exclude", "*.key", "--key-file", "pub/team"])
      let stranger = try await site.request(sharer.origin + "/")
      let paths = [
        "secret", "../secret", "pub/../secret", "pub/%2E%2E%2Fsecret", site.files["secret"], "pub/link",
        "pub/up/secret",
        "pub/private.key", "pub/team", "pub/fifo", "pub/.p2pcp/part", "pub/f*", "pub/film%00", "pub/up/secret?zip",
      ]
      for path in paths {
        let answer = try await site.request(sharer.link + "shared/" + path)
        #expect(answer.status == 404 && answer.body == stranger.body, "\(path)")
      }
      let listing = Event.all(in: try await site.request(sharer.link + "shared/pub").text)
      #expect(
        listing.map { "\($0.text("href")!) \($0.text("kind")!)" } == [
          "film file", "link link", "sub folder", "up link",
        ])
      #expect(try await site.request(sharer.link + "files/x", "-T", "secret").status == 403)

      try await site.curl([sharer.link + "shared/pub?zip", "-o", "all.zip"]).check()
      let names = ["pub/", "pub/film", "pub/link", "pub/sub/", "pub/sub/digits", "pub/up"]
      #expect(try await site.shell("unzip -Z1 all.zip | sort").split(separator: "\n").map(String.init) == names)
    }

    @Test func aNameStaysTextInTheHeaders() async throws {
      try site.files.write("pub/é\"; x=\r\nSet-Cookie: a.html", "<script></script>")
      let sharer = try await site.webSharer(["pub"])
      let name = "%C3%A9%22%3B%20x%3D%0D%0ASet-Cookie%3A%20a.html"
      let headers = try await site.request(sharer.link + "shared/pub/" + name).headers
      #expect(
        headers["content-disposition"] == "attachment; filename=\"é__ x=__Set-Cookie: a.html\"; filename*=UTF-8''"
          + name)
      #expect(headers["content-type"] == "application/octet-stream" && headers["x-content-type-options"] == "nosniff")
      #expect(headers["content-security-policy"]?.contains("sandbox") == true && headers["set-cookie"] == nil)
    }

    @Test func aZipHoldsAnyNameAndSaysWhatItLacks() async throws {
      try site.write("pub/ünï😀", "pub/locked")
      try await site.shell(
        #"mkdir pub/empty; ln -s film pub/link; echo x >"pub/$(printf 'caf\351')"; chmod 0 pub/locked; chmod 755 pub/film"#
      )
      let command = [
        "share", "pub", "--json", "--once", "--web", "--web-port", "0", "--port", "0", "--bind", "127.0.0.1",
      ]
      let sharer = try await Receiver(site.p2pcp(command, at: .receiver).unprivileged)
      try await site.curl([sharer.link + "shared/pub?zip", "-O", "-J"]).check()
      #expect(try await sharer.process.finish().expect(3).paths("failed") == ["pub/locked"])
      let check =
        "import zipfile; z = zipfile.ZipFile('pub.zip'); assert not z.testzip(); print(z.read('pub/ünï😀').decode())"
      #expect(try await site.shell("python3 -c \"\(check)\"") == "pub/ünï😀\n")
      try await site.shell(
        """
        unzip -q pub.zip -d out; cmp pub/film out/pub/film; test -x out/pub/film; test -d out/pub/empty
        test "$(readlink out/pub/link)" = film; grep -q '^pub/locked: ' 'out/NOT INCLUDED.txt'
        """)
    }

    /// The script is as strict as Java's `ZipInputStream`, which never sees the directory at the end.
    @Test func aZipCanBeReadFromItsStart() async throws {
      try await site.shell("touch pub/empty; ln -s film pub/link; head -c 131070 pub/film >pub/two-blocks")
      let sharer = try await site.webSharer(["pub"])
      try await site.curl([sharer.link + "shared/pub?zip", "-o", "pub.zip"]).check()
      let script = """
        import os, struct, zlib
        rest = open("pub.zip", "rb").read()
        while rest.startswith(b"PK\\3\\4"):
            flags, method, _, crc, packed, size, named, extra = struct.unpack("<HHIIIIHH", rest[6:30])
            name, rest = rest[30 : 30 + named].decode(), rest[30 + named + extra :]
            if flags & 8:
                assert method == 8, "only a deflated entry shows where it ends"
                inflater = zlib.decompressobj(-15)
                data = inflater.decompress(rest)
                used, rest = len(rest) - len(inflater.unused_data), inflater.unused_data
                (mark, crc, packed, size), rest = struct.unpack("<4sIII", rest[:16]), rest[16:]
                assert (mark, packed) == (b"PK\\7\\10", used) and data == open(name, "rb").read()
            else:
                data, rest = rest[:packed], rest[packed:]
            assert (crc, size) == (zlib.crc32(data), len(data))
            print(name, end=" ")
        assert rest.startswith(b"PK\\1\\2")
        """
      #expect(
        try await site.python(script) == "pub/ pub/empty pub/film pub/link pub/sub/ pub/sub/digits pub/two-blocks ")
    }

    @Test func aZipHoldsMoreNamesThanSixteenBitsCount() async throws {
      try await site.shell("mkdir pub/many; cd pub/many; seq 65536 | xargs touch; touch -d '2020-02-10 12:00:04' 1")
      let sharer = try await site.webSharer(["pub/many"])
      try await site.curl([sharer.link + "shared/many?zip", "-o", "many.zip"]).check(within: patience * 3)
      let script = "import zipfile; z = zipfile.ZipFile('many.zip'); print(z.getinfo('many/1').date_time)"
      #expect(try await site.python(script) == "(2020, 2, 10, 12, 0, 4)\n")
      #expect(try await site.shell("unzip -tqq many.zip; unzip -Z1 many.zip | wc -l") == "65537\n")
    }

    @Test func aPathThatIsTooLongForAZipIsLeftOutAndListed() async throws {
      try await site.python(
        """
        import os
        os.chdir("pub")
        for _ in range(255):
            os.mkdir("d" * 255)
            os.chdir("d" * 255)
        for name in "f" * 251, "g" * 252:
            open(name, "w").write("text")
        """)
      let sharer = try await site.webSharer(["pub"])
      try await site.curl([sharer.link + "shared/pub?zip", "-o", "pub.zip"]).check()
      let script = """
        import zipfile
        z = zipfile.ZipFile("pub.zip")
        print(z.testzip(), max(map(len, z.namelist())), z.read("NOT INCLUDED.txt").decode())
        """
      let output = try await site.python(script)
      #expect(output.hasPrefix("None 65535 pub/ddd") && output.contains("ggg: its path is too long"))
      #expect(try await sharer.process.waitForEvent("summary").number("exit_code") == 3)
    }

    @Test(arguments: [("echo more >>pub/large", true), ("echo new 1<>pub/large", false)], ["/large", "?zip"])
    func aFileThatChangesArrivesAsItWasOrNotAtAll(change: (script: String, arrives: Bool), path: String) async throws {
      try await site.shell("truncate -s 64M pub/large")
      let sharer = try await site.webSharer(["pub"])
      let relay = try Relay(to: sharer.webPort)
      relay.stall { $0.direction == .toSender && $0.total > 4.mebibytes }
      let curl = try await site.curl([sharer.link(through: relay) + "shared/pub" + path, "-o", "/dev/null"]).start()
      try await relay.waitForStall()
      try await site.shell(change.script)
      relay.resume()
      #expect(try await (curl.finish().status == 0) == change.arrives)
      #expect(try await sharer.process.waitForEvent("summary").number("exit_code") == (change.arrives ? 0 : 1))
    }

    @Test func keepsToTheRateLimit() async throws {
      let sharer = try await site.webSharer(["pub", "--limit", "4M"])
      let start = Instant.now
      try await site.curl([sharer.link + "shared/pub/film", "-o", "copy"]).check()
      #expect(Instant.now - start > .milliseconds(600) && site.holds(film, at: "copy"))
    }

    @Test(.enabled(if: Faults.Endurance.isSoak)) func aZipHoldsAFileOfFiveGibibytes() async throws {
      try await site.shell("truncate -s 5G pub/huge; echo end >>pub/huge")
      let sharer = try await site.webSharer(["pub"])
      let check = "import zipfile; z = zipfile.ZipFile('pub.zip'); print(z.testzip(), z.getinfo('pub/huge').file_size)"
      let script = "curl -skf -o pub.zip '\(sharer.link)shared/pub?zip'; unzip -tqq pub.zip; python3 -c \"\(check)\""
      let output = try await Command.shell(script).with { $0.folder = site.files.path }.check(within: patience * 20)
      #expect(output == "None \(5120.mebibytes + 4)\n")
      #expect(try Program.isSanitized || #require(sharer.process.peakMemory) < 64.mebibytes)
    }
  }
}
