import TestSupport
import Testing

/// Pipes and devices that are named as sources.
@Suite(.takesTurns) struct NamedPipeTests {
  let site: Site

  init() throws { site = try Site() }

  /// `"$@"` in the script is a `send` without sources.
  private func run(_ script: String) async throws -> Child.Outcome {
    let receiver = try await site.receiver()
    defer { receiver.process.kill() }
    return try await site.send([], to: receiver.address).under(["bash", "-ec", script, "bash"]).run()
  }

  @Test(arguments: [
    #""$@" <(echo hi) --as x"#,
    #"echo hi | "$@" /dev/stdin --as x"#,
    #"echo hi > file; "$@" /dev/stdin --as x < file"#,
    #"mkfifo x; (sleep 0.5; exec timeout 20 sh -c 'echo hi > x') >/dev/null 2>&1 & "$@" x"#,
    #"mkfifo f; ln -s f x; timeout 20 sh -c 'echo hi > f' >/dev/null 2>&1 & "$@" -L x"#,
    #"mkfifo f; echo hi > f & exec 7< f; wait; "$@" /dev/fd/7 --as x"#,
  ])
  func aNamedPipeArrivesAsItsBytes(script: String) async throws {
    try await run(script).expect(0)
    #expect(try await site.shell("test ! -L inbox/x; cat inbox/x") == "hi\n")
  }

  @Test func aDeviceIsReadAndAUsersLinkToOneStaysALink() async throws {
    try await run(#"ln -s /dev/null masked; "$@" /dev/null masked"#).expect(0)
    #expect(try await site.shell("test -f inbox/null; readlink inbox/masked") == "/dev/null\n")
  }

  @Test func aSocketCannotBeReadAndIsNoSuccess() async throws {
    try await run(#"python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("s")'; "$@" s"#)
      .expect(1, saying: "cannot read")
    #expect(!site.files.exists("inbox/s"))
  }

  @Test func aDryRunLeavesThePipeUnread() async throws {
    try await run(#"mkfifo x; echo hi > x & "$@" -n x; cat x > rest"#).expect(0)
    #expect(try site.files.text("rest") == "hi\n")
  }

  @Test func aPipeGoesToOnlyOnePeer() async throws {
    let second = try await site.receiver()
    try await run(#""$@" <(echo hi) --to \#(second.address)"#).expect(2, saying: "only one peer")
  }
}
