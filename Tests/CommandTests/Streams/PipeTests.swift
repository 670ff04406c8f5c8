import Glibc
import TestSupport
import Testing

@Suite(.takesTurns) struct PipeTests {
  let site: Site

  init() throws { site = try Site() }

  private func sender(to address: String, _ options: String...) async throws -> Child {
    try await site.send(["-"] + options, to: address).with { $0.input = .pipe }.start()
  }

  @Test(arguments: [0, 1, 3.mebibytes + 1])
  func standardInputArrivesAsAFile(size: Int) async throws {
    let receiver = try await site.receiver()
    let sender = try await sender(to: receiver.address)
    try await sender.write(noise(size))
    sender.closeInput()
    #expect(try await sender.finish().expect(0).summary().number("bytes") == size)
    #expect(try site.files.read("inbox/stdin").elementsEqual(noise(size)))
    #expect(try site.inbox() == ["stdin"])
  }

  @Test func aFileGoesToStandardOutputAndAFolderIsDeclined() async throws {
    try site.files.write("tree/file", noise(3.mebibytes))
    let receiver = try await site.receiver(["--stdout"])
    let sent = try await site.send(["tree/file", "--chunk-size", "64K"], to: receiver.address).run().expect(0)
    #expect(try await receiver.process.finish().expect(0).outputBytes.elementsEqual(noise(3.mebibytes)))
    #expect(try sent.summary().flag("durable") == false)
    try await site.transfer(["tree"], receiving: ["--stdout"]).expect(4, saying: "standard output")
  }

  @Test func aSlowReaderSlowsTheWriterAndNothingIsSpooled() async throws {
    let (size, fifo) = (200.mebibytes, site.files["gate"])
    try await site.shell("mkfifo gate")
    // Neither end may write a file of even a megabyte.
    let withoutDisk = ["prlimit", "--fsize=\(1.mebibytes)"]
    let reader = ["bash", "-o", "pipefail", "-c", "\"$@\" | { read -r _ < \(fifo); cksum; }", "bash"]
    let writer = ["bash", "-c", "{ seq inf | head -c \(size); echo all written >&2; } | \"$@\"", "bash"]
    let receiver = try await Receiver(site.recv(["--stdout"]).under(withoutDisk).under(reader))
    let sender = try await site.send(["-", "--timeout", "2"], to: receiver.address).under(withoutDisk).under(writer)
      .start()
    // Longer than the timeout, which does not count the wait for a reader.
    try await sender.waitForStandstill(events: 15)
    #expect(sender.isRunning && !sender.errors.contains("all written"))
    try await site.shell("echo > gate")
    try await sender.finish().expect(0)
    #expect(try await receiver.process.finish().expect(0).output == site.shell("seq inf | head -c \(size) | cksum"))
  }

  @Test func aTrickleIsPassedOnLineByLine() async throws {
    let receiver = try await site.receiver(["--stdout"])
    let sender = try await sender(to: receiver.address)
    for line in ["one", "two", "three"] {
      try await sender.write(line + "\n")
      try await receiver.process.waitForLine(containing: line)
    }
    sender.closeInput()
    try await sender.finish().expect(0)
    #expect(try await receiver.process.finish().expect(0).output == "one\ntwo\nthree\n")
  }

  @Test func bothEndsFailWhenTheReaderGoesAway() async throws {
    let reader = ["bash", "-o", "pipefail", "-c", "\"$@\" | head -c 10", "bash"]
    let receiver = try await Receiver(site.recv(["--stdout"]).under(reader))
    let endless = site.send(["-"], to: receiver.address).with { $0.input = .file("/dev/zero") }
    try await endless.run().expect(1, saying: "receiver")
    try await receiver.process.finish().expect(1)
  }

  @Test(arguments: [["--stdout"], ["--once"]], [SIGKILL, SIGINT])
  func aCutStreamNeverLooksComplete(options: [String], signal: Int32) async throws {
    let receiver = try await site.receiver(options + ["--timeout", "2"])
    let sender = try await sender(to: receiver.address)
    try await sender.write(noise(2.mebibytes))
    try await receiver.process.waitForEvent("progress") { $0.number("bytes") ?? 0 > 0 }
    sender.signal(signal)
    let outcome = try await receiver.process.finish().expect(5)
    #expect(!site.files.exists("inbox/stdin") && !(outcome.output + outcome.errors).contains("resumes"))
  }

  @Test func aPipeArrivesWholeAfterAllItsConnectionsAreReset() async throws {
    let input = try site.files.write("input", noise(8.mebibytes))
    let receiver = try await site.receiver(["--stdout"])
    let relay = try Relay(to: receiver.port)
    relay.stall(afterBytes: 2.mebibytes)
    let command = site.send(["-", "--chunk-size", "64K"], to: relay.address)
    let sender = try await command.under(["sh", "-c", "cat \(input) | \"$@\"", "sh"]).start()
    for (stall, next) in [(2.mebibytes, 5.mebibytes), (5.mebibytes, .max)] {
      try await waitUntil("the stall") { relay.bytes(.toReceiver) >= stall }
      relay.reset()
      relay.stall(afterBytes: next)
    }
    #expect(try await !sender.finish().expect(0).events("reconnecting").isEmpty)
    #expect(try await receiver.process.finish().expect(0).outputBytes.elementsEqual(noise(8.mebibytes)))
  }
}
