import TestSupport
import Testing

@Suite(.takesTurns) struct BackupTests {
  private static let git = "git -c user.name=Ada -c user.email=ada@example.org"

  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: [("work", "work", "work/.git/"), ("bare.git", "bare.git", "bare.git/"), ("bare.git", ".", "")])
  func aRepositoryThatIsSentTwiceIsSound(source: String, name: String, gitFolder: String) async throws {
    try await site.shell("git init -q -b main work; git init -q -b main --bare bare.git")
    var heads: [String] = []
    for text in ["first", "second", "the third"] {
      try site.files.write("work/notes", text)
      try await site.shell("cd work; git add notes; \(Self.git) commit -qm notes; git push -q ../bare.git main")
      heads.append(try await site.shell("git -C work rev-parse main"))
      let outcome = try await site.transfer([source, "--as", name]).expect(0)
      #expect(heads.count == 1 || outcome.output.contains("kept under .p2pcp-backups"))
    }
    #expect(try await site.shell("cd inbox/\(name); git fsck; git rev-parse main") == heads[2])
    for number in 1...2 {
      #expect(try site.files.text("inbox/.p2pcp-backups/\(gitFolder)refs/heads/main.~\(number)~") == heads[number - 1])
    }
    #expect(try await site.shell("stat -c %a inbox/.p2pcp-backups") == "700\n")
    let onward = try await site.transfer(["inbox"], receiving: ["--dir", "further"]).expect(0)
    #expect(onward.paths("skipped") == ["inbox/.p2pcp-backups"])
    if source == "work" { #expect(try site.files.text("inbox/work/notes.~1~") == "first") }
  }

  @Test(.needsMounts) func aRepositoryOnAnotherMountIsBackedUpThere() async throws {
    let mounts = try await Mounts(asInboxOf: site)
    defer { withExtendedLifetime(mounts) {} }
    try await mounts.shell("mount --mkdir -t tmpfs -o mode=755 none disk/code")
    try site.write("code/.git/HEAD", "inbox/code/.git/HEAD")
    try await site.transfer(["code"]).expect(0)
    #expect(try site.files.text("inbox/code/.p2pcp-backups/.git/HEAD.~1~") == "inbox/code/.git/HEAD")
  }

  @Test func longNamesThatBeginAlikeAreBackedUpWithFewLookups() async throws {
    let (count, stem) = (300, String(repeating: "n", count: 250))
    for number in 10_000..<10_000 + count {
      try site.files.write("tree/\(stem)\(number)", "new")
      try site.files.write("inbox/tree/\(stem)\(number)", "old \(number)")
    }
    let tracer = ["strace", "-f", "--seccomp-bpf", "-s", "300", "-e", "trace=statx", "-o", "calls"]
    let receiver = try await Receiver(site.recv(["--once"]).under(tracer))
    try await site.send(["tree"], to: receiver.address).run().expect(0)
    try await receiver.process.finish()
    #expect(try #require(Int(await site.shell("grep -c '~\"' calls").dropLast())) < 5 * count)
    #expect(try await site.shell("grep -h old inbox/tree/*~ | sort -u | wc -l") == "\(count)\n")
    #expect(site.files.exists("inbox/tree/\(stem.dropLast()).~\(count)~"))
  }
}
