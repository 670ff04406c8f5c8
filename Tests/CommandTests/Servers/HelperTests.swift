import TestSupport
import Testing

/// A far end that has busybox's tools, and no p2pcp.
@Suite(.takesTurns, .needsHelper) struct HelperTests {
  private static let notice = "Sending the helper"
  private let site: Site
  private let helper: String

  init() async throws {
    (site, helper) = (try Site(), try await Program.helper)
    try site.write("tree/a", "tree/b")
    try await site.shell("mkdir tools; busybox --install -s tools; rm tools/sh; ln -s /bin/dash tools/sh")
  }

  @discardableResult
  private func run(_ line: String, in launcher: String = "") async throws -> Child.Outcome {
    let far = "FAR_END='\(launcher) env PATH=\(site.files["tools"])'"
    return try await site.line("export REMOTE= P2PCP_HELPER=\(helper) \(far)\n" + line).run(within: patience * 3)
  }

  private func replace(_ tool: String, with script: String) async throws {
    try site.files.write("tool", "#!/bin/sh\n\(script)\n")
    try await site.shell("chmod +x tool; mv -f tool tools/\(tool)")
  }

  private var cached: [String] {
    get throws { try site.paths(in: "beta/.cache/p2pcp").filter { !$0.hasSuffix(".checked") } }
  }

  @Test func itIsSentOnceOverTheSameLogin() async throws {
    try await site.shell("mkdir -m 2755 beta; ln -sf /bin/chmod tools/")
    let first = try await run("LOGINS=$PWD/logins p2pcp tree beta:").expect(0)
    #expect(first.errors.split(separator: Self.notice, omittingEmptySubsequences: false).count == 2)
    #expect(try site.files.text("logins").count { $0 == "\n" } == 1)
    #expect(try await cached == ["p2pcp-" + site.shell("sha256sum \(helper)").prefix(64)])
    #expect(try await site.mode(of: "beta/.cache/p2pcp") == "2700")
    #expect(try await !run("p2pcp --no-install beta:tree back/").expect(0).errors.contains(Self.notice))
    try expectSame(site.files["back/tree"], as: site.files["tree"])
  }

  @Test func aDamagedOneIsReplacedAndNeverRun() async throws {
    try await site.shell("rm tools/gzip")
    try await run("p2pcp tree beta:").expect(0)
    try await site.shell(
      """
      helper=$(ls beta/.cache/p2pcp/* | head -1); touch -r $helper time
      printf '#!/bin/sh\\ntouch \(site.files["ran"]); exit\\n' | dd of=$helper conv=notrunc; touch -r time $helper
      """)
    try await run("p2pcp tree beta:again/").expect(0, saying: Self.notice)
    #expect(!site.files.exists("ran") && site.files.exists("beta/again/tree/a"))
  }

  @Test func severalFirstRunsAndHostsGoAtOnce() async throws {
    try await run("p2pcp tree beta:one/ & p2pcp send tree --to beta:two --to gamma:two && wait $!").expect(0)
    #expect(["beta/one", "beta/two", "gamma/two"].allSatisfy { site.files.exists($0 + "/tree/b") })
    #expect(try cached.count == 1)
  }

  @Test func aLoginThatEndsDuringTheUploadLeavesNothing() async throws {
    try await replace("head", with: "/bin/busybox head -c 90000; kill -HUP $(/bin/busybox cat ~/shell)")
    try site.files.write("noted", "echo $$ > ~/shell; exec \"$@\"")
    try await run("p2pcp tree beta:", in: "sh \(site.files["noted"])").expect(1)
    #expect(try cached == [])
  }

  @Test(arguments: [
    ("head", "busybox head -c 9000", "arrived damaged"), ("gzip", "busybox gzip -d; echo", "arrived damaged"),
  ])
  func whatDoesNotArriveWholeIsNotKept(tool: String, script: String, cause: String) async throws {
    try await replace(tool, with: script.replacing("busybox", with: "/bin/busybox"))
    try await run("p2pcp tree beta:").expect(1, saying: cause)
    #expect(try cached == [])
  }

  @Test(.needsMounts, arguments: [("size=1M", "No space left"), ("noexec", "noexec"), ("ro", "Read-only")])
  func aHomeThatCannotHoldItIsNamed(options: String, cause: String) async throws {
    try site.files.write("mounted", "mount -t tmpfs -o \(options) none \"$HOME\" && exec \"$@\"")
    try await run("p2pcp tree beta:", in: "unshare --mount sh \(site.files["mounted"])").expect(1, saying: cause)
  }

  @Test(arguments: ["echo This account is not available; exit 1", "PATH=/none exec /bin/bash -r -c \"$3\""])
  func aRestrictedShellIsNamed(login: String) async throws {
    try site.files.write("login", login)
    try await run("FAR_END='sh \(site.files["login"])' p2pcp tree beta:")
      .expect(1, saying: "restricted shell", login.hasPrefix("echo") ? "not available" : "not found")
  }

  @Test func whereItIsNotSentTheCauseIsNamed() async throws {
    try await run("p2pcp --no-install tree beta:").expect(1, saying: "not installed", "--no-install")
    try await run("P2PCP_HELPER=tree/a p2pcp tree beta:").expect(1, saying: "tree/a", "make static")
    try await site.shell("rm tools/sha256sum")
    try await run("p2pcp tree beta:").expect(1, saying: "sha256sum")
    try await replace("uname", with: "echo Linux riscv64")
    try await run("p2pcp tree beta:").expect(1, saying: "riscv64", "processor")
    #expect(try site.paths(in: "beta") == [])
  }

  @Test func anInstalledProgramIsPassedOverOnlyIfItIsTooOld() async throws {
    try await replace("p2pcp", with: "[ \"$2\" != snapshots ] && echo $1 >> ~/used && exec \(Program.path) \"$@\"")
    try await run("p2pcp tree beta:").expect(0)
    #expect(try site.files.text("beta/used") == "help\nssh-receiver\n" && !site.files.exists("beta/.cache"))
    try await run("p2pcp tree beta: --on-conflict rename").expect(0, saying: Self.notice)
    #expect(try site.files.text("beta/used") == "help\nssh-receiver\n")
  }

  @Test(arguments: [
    (["recv", "--web", "--bind", "127.0.0.1", "--port", "0", "--no-advertise"], 1), (["peers"], 0),
  ])
  func whatLoadsALibrarySaysSo(words: [String], code: Int) async throws {
    try await site.p2pcp([]).with { $0.arguments = [helper] + words }.run().expect(code, saying: "full program")
  }

  @Test(.needsRoot) func itStartsEveryTimeInAnEmptyRoot() async throws {
    let versions = try await site.shell(
      "mkdir root; cp \(helper) root; for run in $(seq 40); do chroot root /p2pcp --version; done")
    #expect(versions.split(separator: "\n").count { $0.hasPrefix("p2pcp ") } == 40)
  }

  @Test(.needsRoot) func itKnowsOwnersFromTheFilesAndFromGetent() async throws {
    try await replace("getent", with: "[ $2 = daemon ] && echo daemon:x:4343: || echo \"$@\" >> ~/asked")
    try await site.shell("chown daemon:daemon tree/a; grep -v ^daemon: /etc/group > group")
    try site.files.write("mounted", "mount --bind \(site.files["group"]) /etc/group && exec \"$@\"")
    try await run("p2pcp -a tree beta:", in: "unshare --mount sh \(site.files["mounted"])").expect(0)
    #expect(try await site.shell("stat -c %U:%g beta/tree/a") == "daemon:4343\n")
  }
}
