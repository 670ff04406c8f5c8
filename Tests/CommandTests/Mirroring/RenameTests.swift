import TestSupport
import Testing

@Suite(.takesTurns) struct RenameTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(.bothWays) func whatWasRenamedOrMovedIsNotSentAgain() async throws {
    try site.files.write("tree/film", noise(1.mebibytes))
    try site.files.write("later/image", noise(2.mebibytes, seed: 2))
    for number in 1...50 { try site.files.write("tree/old/\(number)", noise(20.kibibytes, seed: UInt64(number))) }
    try await site.mirror("tree", "later").expect(0)
    try await site.shell("mv tree/old tree/new; mv tree/film tree/movie; mv later/image tree; touch later/empty")
    let summary = try await site.mirror("tree", "later").expect(0).summary()
    for name in ["tree", "later"] { try site.expectCopy(of: name) }
    #expect(
      try summary.count("reused_bytes") == 3.mebibytes + 1000.kibibytes && summary.count("wire_bytes") < 40.kibibytes)
  }

  @Test(.bothWays) func renamedFilesOfOneSizeAndTimeAreToldApart() async throws {
    for number in 1...6 { try site.files.write("tree/\(number)", noise(1.mebibytes, seed: UInt64(number))) }
    try await site.shell("touch -d @499162500 tree/*")
    try await site.mirror("tree").expect(0)
    try await site.shell("cd tree; for number in *; do mv $number part$((7 - number)); done")
    #expect(try await site.mirror("tree").expect(0).summary().count("reused_bytes") == 6.mebibytes)
    try site.expectCopy(of: "tree")
  }

  @Test(.bothWays, arguments: ["a", "first/a"]) func aNewHardLinkThatSortsFirstIsNotSent(name: String) async throws {
    try site.files.write("tree/z", noise(100.kibibytes))
    try await site.mirror("tree", "-a").expect(0)
    try await site.shell("mkdir tree/first; ln tree/z tree/\(name)")
    #expect(try await site.mirror("tree", "-a").expect(0).summary().count("wire_bytes") < 20.kibibytes)
    try await site.shell("cmp tree/z inbox/tree/z; test inbox/tree/z -ef inbox/tree/\(name)")
  }

  @Test func theSearchIsInProportionToTheFileAndStartsBesideIt() async throws {
    try await site.shell(
      "mkdir -p tree inbox; cd tree; for n in $(seq 60); do mkdir $n; (cd $n; touch $(seq 200)); done; cp -a ../tree ../inbox/"
    )
    try site.files.write("tree/30/new", noise(1.mebibytes))
    try site.files.write("tree/1/renamed", noise(1.mebibytes, seed: 2))
    try await site.shell("cp -p tree/1/renamed inbox/tree/1/old")
    let receiver = try await Receiver(
      site.recv(["--once"]).under(["strace", "-fqq", "--seccomp-bpf", "-etrace=statx", "-o", "calls"]))
    let summary = try await site.send(["tree"], to: receiver.address).run().expect(0).summary()
    try await receiver.process.finish().expect(0)
    #expect(try summary.count("reused_bytes") == 1.mebibytes)
    // Each of the 12,000 files takes one look anyway.
    #expect(try site.files.text("calls").split(separator: "\n").count { $0.contains("statx(") } < 18_500)
  }

  @Test func onlyEqualContentsInsideWhatIsSentCount() async throws {
    try site.files.write("tree/a", noise(2.mebibytes))
    try site.files.write("inbox/tree/lookalike", noise(2.mebibytes, seed: 2))
    try await site.shell(
      "touch -r tree/a inbox/tree/lookalike; mkdir inbox/private; cp -p tree/a inbox/private; ln -s ../private inbox/tree/link"
    )
    #expect(try await site.transfer(["tree"]).expect(0).summary().count("reused_bytes") == 0)
    try site.expectCopy(of: "tree/a")
  }
}
