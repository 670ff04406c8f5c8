import TestSupport
import Testing

/// Nothing becomes readable to more people than the source, or the file that it replaces, allowed.
@Suite(.takesTurns) struct PermissionTests {
  let site: Site

  init() async throws {
    site = try Site()
    try site.write("dump", "inbox/dump")
    try await site.shell("chmod 644 dump; chmod 600 inbox/dump")
  }

  @Test func aPipeAndAnUploadTakeTheModeOfWhatTheyReplace() async throws {
    try await site.transfer(["--exec", "echo new", "--as", "dump"]).expect(0)
    #expect(try await site.mode(of: "inbox/dump") == "600")
    let receiver = try await site.webReceiver([])
    #expect(try await site.request(receiver.link + "files/", "-T", "dump").status == 201)
    #expect(try await site.mode(of: "inbox/dump") == "600" && site.files.text("inbox/dump") == "dump")
  }

  @Test(.bothWays) func anExistingFileIsOpenedOnlyOnRequest() async throws {
    try await site.shell("echo old > inbox/dump; chmod 600 inbox/dump")
    for _ in 1...2 {
      #expect(try await site.transfer(["dump"]).expect(0).summary().notKept == ["wider_modes"])
      #expect(try await site.mode(of: "inbox/dump") == "600")
    }
    try await site.transfer(["dump", "-p", "-v"]).expect(0, saying: "corrected dump: its mode was 600, and is now 644")
    #expect(try await site.mode(of: "inbox/dump") == "644")
  }

  @Test func othersGainNoWriteThatTheUmaskForbids() async throws {
    try await site.run("mkdir -m 777 open; chmod 777 dump; umask 077; p2pcp dump open beta:new/").expect(
      0, saying: "-p")
    #expect(try await [site.mode(of: "beta/new/dump"), site.mode(of: "beta/new/open")] == ["775", "775"])
  }

  @Test(.needsRoot, arguments: [["dump"], ["--exec", "echo new", "--as", "dump"]])
  func theGroupAndTheACLOfAReplacedFileStay(source: [String]) async throws {
    try await site.shell("chmod 640 dump; chgrp 7 inbox/dump; setfacl -m u:8:r inbox/dump")
    let before = try await site.shell("getfacl -n inbox/dump")
    try await site.transfer(source).expect(0)
    #expect(try await site.shell("getfacl -n inbox/dump") == before && site.files.text("inbox/dump") != "inbox/dump")
  }

  @Test(.bothWays) func theMaskOfAnACLIsNotGivenToTheGroup() async throws {
    try site.write("folder/file")
    try await site.shell("chmod 700 folder; chmod 600 folder/file; setfacl -m u:8:rwX folder folder/file")
    try await site.transfer(["folder"]).expect(0)
    #expect(try await [site.mode(of: "inbox/folder"), site.mode(of: "inbox/folder/file")] == ["700", "600"])
  }

  @Test(.needsMounts) func anArchiveOntoXFSKeepsItsACLsOnEveryRun() async throws {
    let site = try Site()
    let mounts = try await Mounts(asInboxOf: site)
    defer { withExtendedLifetime(mounts) {} }
    try await mounts.make("xfs")
    try site.write("tree/file")
    try await site.shell("chmod 600 tree/file; setfacl -m u:8:rw tree/file; setfacl -m d:u:8:rx tree")
    for _ in 1...3 {
      #expect(try await site.archive("tree").expect(0).summary().notKept == [])
      #expect(try await site.shell("cd inbox; getfacl -Rn tree") == site.shell("getfacl -Rn tree"))
    }
    try await site.transfer(["inbox/tree", "-a"], receiving: ["--dir", "back", "--allow=owners"]).expect(0)
    #expect(try await !site.shell("getfattr -Rdm - back").contains("SGI"))
  }

  @Test(.needsRoot) func aLostAttributeIsSaidEvenWhenQuiet() async throws {
    try await site.shell("setfattr -n trusted.origin -v scanner dump")
    #expect(try await site.transfer(["dump", "-qa"]).expect(0).errors == "Not kept: extended attributes.\n")
  }
}
