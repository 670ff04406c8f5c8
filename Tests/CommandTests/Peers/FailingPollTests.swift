import TestSupport
import Testing

@Suite(.takesTurns) struct FailingPollTests {
  /// The first `poll` of each thread fails, as it does while the kernel is short of memory.
  @Test func aListenerAndItsSenderGoOn() async throws {
    let site = try Site()
    try site.files.write("file", noise(2.mebibytes))
    func shortage(log: String) -> [String] {
      ["strace", "-f", "-o", log, "-e", "trace=?poll,ppoll", "-e", "inject=?poll,ppoll:error=ENOMEM:when=1"]
    }
    let receiver = try await Receiver(site.recv(["--once"]).under(shortage(log: "received")))
    try await site.send(["file", "--timeout", "15"], to: receiver.address).under(shortage(log: "sent")).run().expect(0)
    try await receiver.process.finish().expect(0)
    try site.expectCopy(of: "file")
    for log in ["sent", "received"] { #expect(try site.files.text(log).contains("ENOMEM")) }
  }
}
