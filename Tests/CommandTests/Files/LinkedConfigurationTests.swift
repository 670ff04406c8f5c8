import TestSupport
import Testing

/// The receiver's configuration may lead, by any chain of links, into the folder that it receives into.
@Suite(.takesTurns) struct LinkedConfigurationTests {
  @Test(arguments: [
    ("ln -s ../inbox/dotfiles/peers settings/peers; cp -p list inbox/dotfiles/peers", "dotfiles/peers"),
    ("ln -s ../inbox/dotfiles/peers settings/peers", "dotfiles/peers"),
    ("ln -s $PWD/inbox/dotfiles/hop settings/peers; ln -s ../../peers inbox/dotfiles/hop", "dotfiles/hop"),
    ("ln -s ../inbox/hop/peers settings/peers; ln -s dotfiles inbox/hop", "hop"),
    ("ln -s ../inbox/hop/peers settings/peers; ln -s dotfiles inbox/hop", "dotfiles/peers"),
    ("mv settings real; ln -s inbox/hop settings; ln -s ../real inbox/hop", "hop"),
  ])
  func everyStepOfALinkIsRefused(links: String, path: String) async throws {
    let site = try Site()
    try site.write("tree/" + path, "tree/dotfiles/fine")
    try await site.shell("mkdir -p inbox/dotfiles; mkdir -m 700 settings")
    let receiver = try await Receiver(site.recv().setting("P2PCP_HOME", to: site.files["settings"]))
    // The list of peers is read again for each sender, so it must be a real one.
    try await site.p2pcp(["trust", site.p2pcp(["id"]).line(), "--name", "friend"], at: .receiver).check()
    try await site.shell("cp -p \(site.home(of: .receiver))/.config/p2pcp/peers list; " + links)
    let before = try Tree(site.files["inbox"]).items[path.word]
    let outcome = try await site.send(["tree", "--as", "."], to: receiver.address).run()
    try outcome.expect(3, saying: "own configuration")
    #expect(outcome.paths("failed") == [path])
    #expect(try Tree(site.files["inbox"]).items[path.word] == before)
    #expect(site.files.exists("inbox/dotfiles/fine"))
  }
}
