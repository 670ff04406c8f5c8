import Glibc
import TestSupport
import Testing

@Suite(.takesTurns) struct MoveTests {
  let site: Site

  init() throws { site = try Site() }

  @Test func noByteIsLostToALookalikeAnAppendOrAnInterruption() async throws {
    for number in 100..<200 { try site.files.write("spool/\(number)", noise(60.kibibytes, seed: UInt64(number))) }
    try await site.shell(
      """
      cp -a spool original; mkdir -p inbox/spool; cp -p spool/100 inbox/spool
      cp spool/102 inbox/spool/101; touch -r spool/101 inbox/spool/101
      """)
    let receiver = try await site.receiver()
    let (sender, relay) = try await site.startAndStall(
      ["spool", "--remove-source", "--streams", "1"], to: receiver, after: 3.mebibytes)
    try await waitUntil("the first sources to go") { !site.files.exists("spool/110") }
    try await sender.killAndWait()
    relay.reset()
    try await site.shell(
      "for name in $(seq 100 199); do [ -e spool/$name ] || cmp original/$name inbox/spool/$name; done; test -e spool/199"
    )

    // The acknowledgement is held back until the source has grown.
    let second = try Relay(to: receiver.port)
    second.stall { [site] in $0.direction == .toSender && site.files.exists("inbox/spool/199") }
    let rerun = try await site.send(["spool", "--remove-source"], to: second.address).start()
    try await waitUntil("the last file") { site.files.exists("inbox/spool/199") }
    try await site.shell("echo more | tee -a spool/199 >> original/199")
    second.resume()
    #expect(try await rerun.finish().expect(0, saying: "sender keeps it").paths("skipped") == ["spool/199"])
    let again = site.send(["spool/100", "spool/199", "--into", "spool", "--remove-source"], to: receiver.address)
    try await again.run().expect(0, saying: "moved already")
    try await site.shell("diff -r original inbox/spool; rmdir spool")
  }

  @Test func aSourceGoesOnlyOnceEveryPeerHasIt() async throws {
    try site.write("a", "b", "other/b")
    try await site.shell("ln a c")
    let (first, second) = (
      try await site.receiver(), try await site.receiver(["--dir", "other", "--on-conflict", "skip"])
    )
    try await site.send(["a", "b", "c", "--remove-source", "--to", ClosedPort().address], to: first.address).run()
      .expect(3)
    #expect(site.files.exists("a"))
    try await site.send(["a", "b", "c", "--remove-source", "--to", second.address], to: first.address).run().expect(3)
    #expect(["a", "b", "c", "other/a", "other/c"].map(site.files.exists) == [false, true, false, true, true])
  }

  @Test func aSourceStaysIfThePeersHaveDifferentVersionsOfIt() async throws {
    try await site.shell("mkdir spool; echo old > spool/file")
    let (first, second) = (try await site.receiver(), try await site.receiver(["--dir", "other"]))
    let relay = try Relay(to: second.port)
    relay.stall(afterBytes: 0)
    let sender = try await site.send(["spool", "--remove-source", "--to", relay.address], to: first.address).start()
    try await waitUntil("the first copy") { site.files.exists("inbox/spool/file") }
    try await site.shell("echo new > spool/file; touch -r inbox/spool/file spool/file")
    relay.resume()
    try await sender.finish().expect(0, saying: "sender keeps it")
    #expect(try site.files.text("spool/file") == "new\n")
  }

  @Test(arguments: [(["--no-sync"], 4), (["--stdout"], 4), (["--dir", "."], 3)])
  func aSourceStaysWithoutASecondCopyOnADisk(options: [String], code: Int) async throws {
    try site.write("file")
    let receiver = try await site.receiver(options.first == "--stdout" ? options + ["-q"] : options)
    try await site.send(["file", "--remove-source"], to: receiver.address).run().expect(code)
    #expect(try site.files.text("file") == "file")
  }

  @Test(arguments: ["echo more | tee -a spool/*", "chmod 600 spool/*"])
  func aSourceThatChangesIsStillNotTakenForItsOwnCopy(change: String) async throws {
    try await site.shell("mkdir spool; seq 600 | split -l1 -a3 - spool/; cp -al spool links")
    let receiver = try await site.receiver(["--dir", "."])
    let (sender, relay) = try await site.startAndStall(["spool", "--remove-source"], to: receiver, after: 8.kibibytes)
    try await site.shell(change)
    relay.resume()
    #expect([0, 3].contains(try await sender.finish().status))
    try await site.shell("diff -r links spool")
  }

  @Test func hardLinksStayTogetherThoughTheFirstNameHasGone() async throws {
    try site.write("a/first")
    try await site.shell("mkdir many z; ln a/first z/last; cd many; seq 12000 | xargs touch")
    try await site.transfer(["a", "many", "z", "-a", "--remove-source"]).expect(0)
    try await site.shell("test inbox/a/first -ef inbox/z/last; rmdir a many z")
  }

  @Test func aFurtherNameThatIsRewrittenUnderItsOldTimeBringsItsOwnContents() async throws {
    try await site.shell("mkdir a many z; echo old > a/first; ln a/first z/last; cd many; seq 30000 | xargs touch")
    let receiver = try await site.receiver()
    let sender = try await site.send(["a", "many", "z", "-a", "--remove-source"], to: receiver.address).start()
    try await waitUntil("the first name to go") { !site.files.exists("a/first") }
    sender.signal(SIGSTOP)
    try await site.shell("sleep 0.05; touch -r z/last time; echo new > z/last; touch -r time z/last")
    sender.signal(SIGCONT)
    try await sender.finish().expect(0)
    #expect(try site.files.text(site.files.exists("z/last") ? "z/last" : "inbox/z/last") == "new\n")
  }
}
