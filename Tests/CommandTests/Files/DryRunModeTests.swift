import TestSupport
import Testing

@Suite(.takesTurns) struct DryRunModeTests {
  @Test(arguments: ["tree/folder/file", "tree/empty", "tree/folder"])
  func aDryRunListsWhatDiffersOnlyInItsMode(path: String) async throws {
    let site = try Site()
    try site.write("tree/folder/file")
    try site.files.write("tree/empty", "")
    try await site.shell("chmod -R u=rwX,go=rX tree")
    let receiver = try await site.receiver()
    let send = ["send", "tree", "--key-file", site.keyFile, "--to", receiver.address]
    try await site.p2pcp(send).check()
    try await site.shell("chmod 700 \(path)")
    let before = try Tree(site.files["inbox"])
    #expect(try await site.p2pcp(send + ["-nc"]).check() == path + "\n")
    let outcome = try await site.send(["tree", "-nv"], to: receiver.address).run().expect(0)
    #expect(outcome.paths("transferred") == [path] && !outcome.paths("unchanged").contains(path))
    #expect(try Tree(site.files["inbox"]) == before)

    try await site.p2pcp(send).check()
    #expect(try await site.p2pcp(send + ["-nc"]).check() == "")
    try site.expectCopy(of: "tree")
  }
}
