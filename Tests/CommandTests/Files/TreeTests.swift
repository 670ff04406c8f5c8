import P2PSystem
import TestSupport
import Testing

/// What arrives, and where.
@Suite(.takesTurns) struct TreeTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: [
    [], ["--chunk-size", "64K", "--streams", "1", "--compress", "off"],
    ["--chunk-size", "1M", "--streams", "64", "--compress", "3"],
  ])
  func sizesAroundEveryChunkAndBufferArrive(options: [String]) async throws {
    for size in [1, 4.kibibytes, 16.kibibytes, 64.kibibytes, 128.kibibytes, 256.kibibytes, 1.mebibytes, 2.mebibytes] {
      for size in size - 1...size + 1 { try site.files.write("sizes/\(size)", noise(size, seed: UInt64(size))) }
    }
    try await site.transfer(["sizes"] + options).expect(0)
    try site.expectCopy(of: "sizes")
    #expect(try Tree(site.files["inbox"]).leftovers == [])
  }

  @Test(arguments: [0, 1, 64.kibibytes + 1])
  func aLoneFileWithFewerChunksThanStreamsArrives(size: Int) async throws {
    try site.files.write("file", noise(size))
    try await site.transfer(["file", "--streams", "8", "--chunk-size", "64K"]).expect(0)
    try site.expectCopy(of: "file")
  }

  @Test func manySmallFilesArriveCompressed() async throws {
    for number in 0..<1500 {
      try site.files.write("tree/\(number % 7)/\(number % 11)/\(number)", String(repeating: "\(number) ", count: 300))
    }
    let summary = try await site.transfer(["tree", "--compress", "1"]).expect(0).summary()
    try site.expectCopy(of: "tree")
    #expect(summary.number("files") == 1500)
    #expect(try summary.count("wire_bytes") < summary.count("bytes") / 3)
  }

  @Test func aTreeOfOnlyEmptyFoldersArrives() async throws {
    try await site.shell("mkdir -p tree/a/b/c tree/d")
    try await site.transfer(["tree"]).expect(0)
    try site.expectCopy(of: "tree")
  }

  @Test func linksModesAndTimesArriveAtAnOrdinaryUser() async throws {
    try site.write("tree/old", "tree/script", "tree/locked/read-only")
    try await site.shell(
      """
      cd tree
      ln -s nowhere dangling; ln -s loop loop; ln -s locked folder; ln -s /etc/passwd absolute; ln -s .. locked/up
      touch -d '1969-07-20 20:17:40.123456789' old; touch -h -d '2100-01-01 00:00:00.000000001' dangling locked
      chmod 751 script; chmod 400 locked/read-only; chmod 500 locked
      """)
    let receiver = try await Receiver(site.recv().unprivileged)
    try await site.send(["tree"], to: receiver.address).run().expect(0)
    try site.expectCopy(of: "tree")

    try await site.shell("cd tree; chmod u+w locked; echo new > locked/new; chmod u-w locked; chmod 700 script")
    try await site.send(["tree"], to: receiver.address).run().expect(0)
    try site.expectCopy(of: "tree")
  }

  @Test func specialFilesAreSkippedAndSetuidIsDropped() async throws {
    try site.write("tree/tool")
    try await site.shell(
      "cd tree; chmod 6755 tool; mkfifo fifo; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"socket\")'"
    )
    #expect(try await site.transfer(["tree"]).expect(0).paths("skipped") == ["tree/fifo", "tree/socket"])
    #expect(try site.inbox() == ["tree", "tree/tool"])
    #expect(try Tree(site.files["inbox/tree"]).items["tool"]?.mode == 0o755)
  }

  @Test func oddNamesArriveByteForByte() async throws {
    let long = String(repeating: "x", count: 254)
    let names =
      [BytePath([0x63, 0x61, 0x66, 0xE9])]
      + ["\u{E9}", "e\u{301}", "two\nlines", "-n", " a\\b* ", long + "1", long + "2"].map { BytePath($0) }
    let folder = try site.files.open().makeFolders("odd", mode: 0o755)
    for name in names { try folder.open(name, .create(mode: 0o644)).write(Array(name.bytes), at: 0) }
    let receiver = try await site.receiver()
    try await site.send(["odd"], to: receiver.address).run().expect(0)
    try site.expectCopy(of: "odd")

    let oneByOne = site.send(["--into", "named", "--"] + names, to: receiver.address)
    try await oneByOne.with { $0.folder = site.files["odd"] }.run().expect(0)
    for name in names {
      try expectSame(
        BytePath(site.files["inbox/named"]).appending(name), as: BytePath(site.files["odd"]).appending(name))
    }
    try await receiver.process.waitForEvent("entry") { $0.text("path_base64") == "b2RkL2NhZuk=" }
  }

  @Test(arguments: [
    (["a/photos"], "photos"), (["a/photos/"], "photos"), (["a/photos/."], "photos"), (["a/photos/2024/.."], "photos"),
    (["a/photos", "--as", "album"], "album"), (["a/photos", "--into", "x/y"], "x/y/photos"),
    (["a/photos", "--as", "album", "--into", "./x/"], "x/album"),
  ])
  func aSourceLandsUnderItsLastName(arguments: [String], place: String) async throws {
    try site.write("a/photos/2024/cat")
    try await site.transfer(arguments).expect(0)
    try site.expectCopy(of: "a/photos", as: place)
  }

  @Test func contentsMergeIntoAFolderThatKeepsItsModeAndItsOwnFiles() async throws {
    try site.write("site/index", "site/css/main", "inbox/css/theirs")
    try await site.shell("chmod 777 site site/css; chmod 700 inbox inbox/css")
    try await site.transfer(["site", "--as", "."]).expect(0)
    let inbox = try Tree(site.files["inbox"])
    #expect(inbox.paths == ["css", "css/main", "css/theirs", "index"])
    #expect(inbox.items[""]?.mode == 0o700 && inbox.items["css"]?.mode == 0o700)
  }

  @Test func holesAreNeitherSentNorStored() async throws {
    try site.files.write("data", noise(1.mebibytes))
    try await site.shell(
      "truncate -s 8G image; for at in 3 5000; do dd if=data of=image bs=1M seek=$at conv=notrunc; done")
    let summary = try await site.transfer(["image", "--compress", "off"]).expect(0).summary()
    #expect(try summary.count("wire_bytes") < 3.mebibytes)
    let copy = try site.files.open().open("inbox/image", .read(following: false))
    var (data, offset): ([UInt8], UInt64) = ([], 0)
    while let run = try copy.nextData(from: offset), data.count < 3.mebibytes {
      data += try copy.read(min(run.count, 3.mebibytes), at: run.lowerBound)
      offset = run.upperBound
    }
    #expect(try copy.status().size == 8 << 30)
    #expect(data.count == 2.mebibytes)
    for start: UInt64 in [3 << 20, 5000 << 20] {
      #expect(try copy.read(1.mebibytes, at: start).elementsEqual(noise(1.mebibytes)))
    }
  }
}
