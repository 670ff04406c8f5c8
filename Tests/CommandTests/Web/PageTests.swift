import P2PSystem
import TestSupport
import Testing

extension Web {
  /// The page in a real browser, on one host of a private network, with `p2pcp` on another.
  @Suite(.needsNamespaces, .serialized) struct PageTests {
    private let phone, desk: LabHost
    private let browser: Chromium

    private static let awkwardNames = [
      "plain.txt", "two  spaces .txt", "ünï😀/日本語.txt", "e\u{301}/50% #1?&+.txt", "<img src=x onerror=alert(1)>",
      "it's \"quoted\";.txt", "-dash/.hidden", "deep/er/and/deeper/file",
    ]

    init() async throws {
      let lab = try await Lab()
      (phone, desk) = (try await lab.host("phone"), try await lab.host("desk"))
      browser = try await Chromium(on: phone)
    }

    private func writeAlbum(in home: Scratch) throws {
      for name in Self.awkwardNames { try home.write("album/" + name, name) }
      try home.write("album/empty", "")
    }

    private func expectSameFiles(_ first: String, _ second: String) async throws {
      try await Command(["diff", "--recursive", "--no-dereference", first, second]).run().expect(0)
    }

    private func waitUntilKept(_ bytes: Int) async throws {
      try await waitUntil("a checkpoint") {
        try await Task.sleep(for: .milliseconds(200))
        let partials = try await desk.p2pcp("partials", "--json", "--dir", "inbox").run().events("partial")
        return partials.contains { $0.number("kept_bytes") ?? 0 >= bytes }
      }
    }

    @Test func manySmallFilesShareTheirFlushes() async throws {
      let photos = try (0..<200).map {
        try phone.home.write("photos/\($0).jpg", noise(2000, seed: UInt64($0)))
      }
      let receiver = try await desk.receiver("--web", "--once")
      let words = [
        "-f", "-p", "\(receiver.process.id)", "-e", "trace=fsync,fdatasync,syncfs", "-o", desk.home["calls"],
      ]
      let tracer = try await Command(["strace"] + words).start()
      try await tracer.waitForErrors(containing: "attached")
      try await browser.open(receiver.link).pick(photos, into: "files")
      try await receiver.process.finish(within: patience * 4).expect(0)
      try await tracer.finish()
      try await expectSameFiles(phone.home["photos"], desk.home["inbox"])
      let flushes = try desk.home.text("calls").split(separator: "\n").count { $0.contains(/sync(fs)?\(/) }
      // By itself, each file would need two.
      #expect((1...300).contains(flushes))
    }

    @Test func twoPicksOfOneNameAreBothKeptAndARerunMakesNoThird() async throws {
      let photos = [try phone.home.write("one/image.jpg", "first"), try phone.home.write("two/image.jpg", "second")]
      let receiver = try await desk.receiver("--web")
      let tab = try await browser.open(receiver.link)
      for (index, photo) in (photos + photos).enumerated() {
        try await tab.pick([photo], into: "files")
        try await waitUntil("the upload") { receiver.process.events("summary").count > index }
      }
      #expect(try Tree(desk.home["inbox"]).paths == ["image (2).jpg", "image.jpg"])
      #expect(try desk.home.text("inbox/image.jpg") == "first")
    }

    @Test func aFolderArrivesAsOneTransferThoughTheLinkIsCutHalfway() async throws {
      try writeAlbum(in: phone.home)
      try phone.home.write("album/film", noise(12.mebibytes))
      let receiver = try await desk.receiver("--web", "--once")
      try await phone.shape(to: "8mbit")
      let tab = try await browser.open(receiver.link)
      try await tab.pick([phone.home["album"]], into: "folder-input")
      try await tab.wait(for: "/[0-9]% · .*B.s · .* left/.test(document.body.innerText)")
      try await waitUntilKept(3.mebibytes)

      try await desk.firewall("tcp dport 7879 reject with tcp reset")
      try await tab.wait(forText: "No connection. Trying again")
      #expect(!desk.home.exists("inbox/album/film"))
      try await phone.shape(to: "1gbit")
      let sentBefore = try await phone.bytesSent()
      try await desk.firewall("accept")

      try await tab.wait(forText: "Sent 10 files")
      let outcome = try await receiver.process.finish().expect(0)
      try await expectSameFiles(phone.home["album"], desk.home["inbox/album"])
      #expect(try await phone.bytesSent() - sentBefore < 10.mebibytes)
      #expect(try outcome.events("summary").count == 1 && outcome.summary().number("files") == 10)
      let times = try [phone.home["album/film"], desk.home["inbox/album/film"]].map { try Tree($0).items[""]?.modified }
      #expect(times[0]?.seconds == times[1]?.seconds)
      #expect(try await tab.evaluate("document.querySelectorAll('#uploads img').length") == "0")
      #expect(browser.complaints == [])
    }

    @Test func anUploadGoesOnAfterAReloadAndAfterARestartOfTheReceiver() async throws {
      let film = try phone.home.write("film", noise(16.mebibytes))
      let first = try await desk.receiver("--web")
      try await phone.shape(to: "8mbit")
      let closed = try await browser.open(first.link)
      try await closed.pick([film], into: "files")
      try await waitUntilKept(1.mebibytes)
      try await closed.call("Page.close")

      let tab = try await browser.open(first.link)
      try await tab.pick([film], into: "files")
      try await first.process.waitForEvent("error") { $0.text("message") == "the browser has started again" }
      try await waitUntilKept(2.mebibytes)
      try await first.process.killAndWait()

      let second = try await desk.receiver("--web", "--once")
      try await tab.wait(forText: "The receiver has a new link")
      try await phone.shape(to: "1gbit")
      _ = try await browser.open(second.link)
      let summary = try await second.process.finish().expect(0).summary()
      #expect(try summary.count("resumed_bytes") >= 2.mebibytes)
      try await expectSameFiles(film, desk.home["inbox/film"])
      #expect(try Tree(desk.home["inbox"]).paths == ["film"])
    }

    @Test func twinsBothArriveAndAFileThatIsRewrittenDoesNot() async throws {
      let twins = try ["one", "two"].map { try phone.home.write($0 + "/x.txt", $0) }
      try await phone.shell("touch -r one/x.txt two/x.txt")
      let receiver = try await desk.receiver("--web")
      let tab = try await browser.open(receiver.link)
      try await tab.pick(twins, into: "files")
      try await tab.wait(forText: "Sent 2 files")
      #expect(try desk.home.text("inbox/x.txt") == "one" && desk.home.text("inbox/x (2).txt") == "two")

      try await phone.shape(to: "8mbit")
      try await tab.pick([phone.home.write("film", noise(32.mebibytes))], into: "files")
      try await waitUntilKept(1)
      try await phone.shell("echo new 1<>film")
      try await phone.shape(to: "1gbit")
      try await tab.wait(forText: "The file has changed")
      try await receiver.process.waitForEvent("summary") { $0.number("exit_code") == 3 }
      #expect(try Tree(desk.home["inbox"]).paths == ["x (2).txt", "x.txt"] && browser.complaints == [])
    }

    /// With its time put back, Chromium notices as little of the change as Firefox does of any.
    @Test func aRewriteThatTheBrowserMissesIsNotSent() async throws {
      let film = try phone.home.write("film", noise(24.mebibytes))
      try phone.home.write("other", noise(24.mebibytes, seed: 2))
      try await phone.shell("touch -d 2020-01-01 film other")
      let receiver = try await desk.receiver("--web")
      let tab = try await browser.open(receiver.link)
      try await phone.shape(to: "8mbit")
      try await tab.pick([film], into: "files")
      try await waitUntilKept(1)
      try await phone.shell("cat other 1<>film; touch -r other film")
      try await phone.shape(to: "1gbit")
      try #require(await receiver.process.waitForEvent("summary").number("exit_code") == 3)
      try await tab.wait(forText: "The file has changed")
      #expect(try Tree(desk.home["inbox"]).paths == [] && browser.complaints == [])
    }

    @Test func anotherFileOfTheSameNameSizeAndTimeIsNeitherResumedNorPassedOver() async throws {
      var bytes = noise(10.mebibytes, seed: 2)
      let first = try phone.home.write("1/film", noise(bytes.count))
      let second = try phone.home.write("2/film", bytes)
      bytes[bytes.count - 1] ^= 1
      let third = try phone.home.write("3/film", bytes)
      try await phone.shell("touch -d 2020-01-01 ?/film")
      let receiver = try await desk.receiver("--web", "--on-conflict", "overwrite")
      try await phone.shape(to: "8mbit")
      let closed = try await browser.open(receiver.link)
      try await closed.pick([first], into: "files")
      try await waitUntilKept(1.mebibytes)
      try await closed.call("Page.close")
      try await phone.shape(to: "1gbit")

      for (film, isNew) in [(second, true), (third, true), (third, false)] {
        let (tab, sentBefore) = (try await browser.open(receiver.link), try await phone.bytesSent())
        try await tab.pick([film], into: "files")
        try await tab.wait(forText: "Sent 1 file")
        try await expectSameFiles(film, desk.home["inbox/film"])
        #expect(try await (phone.bytesSent() - sentBefore > 1.mebibytes) == isNew)
      }
      #expect(try Tree(desk.home["inbox"]).paths == ["film"] && browser.complaints == [])
    }

    @Test func aFileWhoseTimeIsAlwaysThePresentStillResumes() async throws {
      let film = try phone.home.write("film", noise(12.mebibytes))
      let receiver = try await desk.receiver("--web")
      try await phone.shape(to: "8mbit")
      let tab = try await browser.open(
        receiver.link, after: "Object.defineProperty(File.prototype, 'lastModified', { get: Date.now })")
      try await tab.pick([film], into: "files")
      try await waitUntilKept(3.mebibytes)
      try await desk.firewall("tcp dport 7879 reject with tcp reset")
      try await tab.wait(forText: "No connection. Trying again")
      try await phone.shape(to: "1gbit")
      let sentBefore = try await phone.bytesSent()
      try await desk.firewall("accept")
      try #require(await receiver.process.waitForEvent("summary").number("exit_code") == 0)
      try await expectSameFiles(film, desk.home["inbox/film"])
      #expect(try await phone.bytesSent() - sentBefore < 10.mebibytes)
    }

    @Test func aBrowserThatIsTooOldIsToldSo() async throws {
      let receiver = try await desk.receiver("--web")
      let tab = try await browser.open(receiver.link, after: "delete window.BroadcastChannel")
      try await tab.wait(forText: "too old")
      withExtendedLifetime(receiver) {}
    }

    @Test func droppingPastingCancellingAndRetrying() async throws {
      try phone.home.write("dropped/inner/note", "note")
      try phone.home.makeFolder("dropped/nothing")
      let receiver = try await desk.receiver("--web", "--on-conflict", "skip")
      let tab = try await browser.open(receiver.link)
      try await tab.drop([phone.home["dropped"]])
      try await receiver.process.waitForEvent("summary") { $0.number("exit_code") == 0 }
      try await expectSameFiles(phone.home["dropped"], desk.home["inbox/dropped"])

      try await tab.evaluate(
        """
        (data => (data.setData("text/plain", "pasted ✓"),
          document.dispatchEvent(new ClipboardEvent("paste", { clipboardData: data }))))(new DataTransfer())
        """)
      try await tab.press("Tab", code: 9)
      try await tab.call("Input.insertText", ["text": "words.txt"])
      try await tab.press("Enter", code: 13, text: "\r")
      try await receiver.process.waitForEvent("entry") { $0.text("path") == "words.txt" }
      #expect(try desk.home.text("inbox/words.txt") == "pasted ✓")

      try await tab.pick([phone.home.write("words.txt", "others")], into: "files")
      try await tab.wait(forText: "A different file has that name")

      try await phone.shape(to: "8mbit")
      let film = try phone.home.write("film", noise(16.mebibytes))
      try await tab.pick([film], into: "files")
      try await waitUntilKept(1)
      try await tab.click("[aria-label='Cancel film']")
      try await receiver.process.waitForEvent("entry") { $0.text("reason") == "the browser has cancelled it" }
      try await waitUntil("the batch to end") { !desk.home.exists("inbox/.p2pcp") }
      try await phone.shape(to: "1gbit")
      try await tab.click("[aria-label='Retry film']")
      try await receiver.process.waitForEvent("entry") {
        $0.text("path") == "film" && $0.text("status") == "transferred"
      }
      try await expectSameFiles(film, desk.home["inbox/film"])
      #expect(browser.complaints == [])
    }

    @Test func browsingPreviewingAndDownloading() async throws {
      try writeAlbum(in: desk.home)
      let script = "<script>localStorage.setItem('ran', 'yes')</script>"
      try desk.home.write("album/page.html", script)
      try desk.home.write(
        "album/drawing.svg", #"<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">\#(script)</svg>"#)
      let sharer = try await Receiver(desk.p2pcp("share", "album", "--web", "--json"))
      let tab = try await browser.open(sharer.link)
      try await tab.wait(forText: "<img src=x onerror=alert(1)>")

      try await tab.click("a.entry[aria-haspopup]")
      try await tab.wait(for: "document.querySelector('dialog[open] img').naturalWidth === 40")
      try await tab.press("Escape", code: 27)
      try await tab.wait(for: "!document.querySelector('dialog[open]')")
      #expect(sharer.process.events("summary").isEmpty)
      let tree = try await tab.call("Accessibility.getFullAXTree")["nodes"] as? [[String: Any]] ?? []
      func field(_ name: String, of node: [String: Any]) -> String {
        (node[name] as? [String: Any])?["value"] as? String ?? ""
      }
      let controls = tree.filter { ["link", "button"].contains(field("role", of: $0)) }.map { field("name", of: $0) }
      #expect(controls.contains("Download deep as ZIP") && !controls.contains(""))

      try await tab.click("#zip")
      try await waitUntil("the ZIP") { phone.home.exists("downloads/album.zip") }
      try await phone.shell("unzip -q downloads/album.zip")
      try await expectSameFiles(desk.home["album"], phone.home["album"])

      try await tab.click("a.entry[href^='#/album/%C3%BC']")
      try await tab.wait(forText: "日本語.txt")
      try await tab.click("a.entry")
      try await waitUntil("the file") { phone.home.exists("downloads/日本語.txt") }
      #expect(try phone.home.text("downloads/日本語.txt") == "ünï😀/日本語.txt")
      #expect(browser.complaints == [])

      for name in ["page.html", "drawing.svg?preview"] {
        try await tab.evaluate("location.assign('shared/album/\(name)')")
        try await waitUntil("\(name) to be saved") { phone.home.exists("downloads/" + name.prefix { $0 != "?" }) }
      }
      #expect(try await tab.evaluate("localStorage.getItem('ran')") == "null")
    }
  }
}
