import Glibc
import P2PSystem
import TestSupport
import Testing

struct LabTests {
  @Test func aChildGetsBytesInputAndSignals() async throws {
    let script = #"printf %s "$0"; cat; echo ready >&2; exec sleep infinity"#
    let child = try await Command(["sh", "-c", script, BytePath([0xFF])], input: .pipe).start()
    try await child.write("a")
    child.closeInput()
    try await child.waitForErrors(containing: "ready")
    child.signal(SIGTERM)
    let outcome = try await child.finish()
    #expect(outcome.status == -SIGTERM && outcome.outputBytes == [0xFF, 0x61])
  }

  @Test(.needsNamespaces) func hostsFindAndReachEachOtherUntilCut() async throws {
    let lab = try await Lab()
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta", lans: [0, 1]))
    let gamma = try await lab.host("gamma", lans: [1], linkLocalOnly: true)
    async let daemons = [beta.startAvahi(), gamma.startAvahi()]
    let settings = try await beta.startSSH()
    _ = try await daemons
    #expect(try await gamma.shell("avahi-resolve -6 --name beta.local").contains("fe80::2:2"))

    let login = "ssh -F \(settings) -o ConnectTimeout=1 beta"
    try await alpha.cut()
    #expect(try await alpha.run(.shell("\(login) true")).status == 255)
    try await alpha.mend()
    try await alpha.shape(to: "100mbit")
    let answer = try await alpha.shell("head -c 1000000 /dev/zero | ssh -F \(settings) beta 'wc -c; uname -n; echo ~'")
    #expect(answer == "1000000\nbeta\n\(beta.home.path)\n")
    #expect(try await (1_000_000..<1_200_000).contains(alpha.bytesSent()))
    #expect(try await beta.listens(on: 22))
  }
}
