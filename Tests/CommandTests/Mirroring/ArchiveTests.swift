import TestSupport
import Testing

@Suite(.takesTurns, .needsRoot) struct ArchiveTests {
  let site: Site

  init() throws { site = try Site() }

  private func makeTreeOfAllKinds() async throws {
    try site.write("tree/theirs", "tree/readonly", "tree/setuid", "tree/shared/file")
    try site.files.write("tree/large", noise(2.mebibytes))
    try await site.shell(
      """
      cd tree; mkfifo fifo; mknod null c 1 3; ln -s theirs link; ln -P link link2
      chown -h 1:2 theirs large setuid link fifo shared
      setfattr -n user.note -v theirs theirs large shared; setfattr -n user.note -v locked readonly
      setfattr -n trusted.note -v secret theirs; setcap cap_net_raw+ep setuid
      setfacl -m u:3:rw,g::- theirs; setfacl -m d:g:4:rwx,u:3:rx shared
      chmod 444 readonly; chmod 6755 setuid; chmod g+s shared
      """)
  }

  @Test(.bothWays) func asRootAllSurvivesAndAChangeOfOwnerAloneIsCarried() async throws {
    try await makeTreeOfAllKinds()
    // What the receiver's folder passes on must not stick to the copy.
    try await site.shell("mkdir inbox; setfacl -m d:u:9:rwx inbox")
    #expect(try await site.archive("tree").expect(0).summary().notKept == [])
    try await site.expectFaithfulCopy(of: "tree")
    #expect(try await site.archive("tree", "-n").expect(0).paths("transferred") == [])

    try await site.shell(
      "cd tree; chown -h 5 theirs large link shared; setfattr -x user.note readonly; chgrp 6 setuid; chmod 6755 setuid")
    let changed = [
      "tree/large", "tree/link", "tree/link2", "tree/readonly", "tree/setuid", "tree/shared", "tree/theirs",
    ]
    #expect(try await site.archive("tree", "-n").expect(0).paths("transferred") == changed)
    #expect(try await site.archive("tree").expect(0).summary().count("wire_bytes") < 32.kibibytes)
    try await site.expectFaithfulCopy(of: "tree")
  }

  @Test(arguments: [true, false]) func withoutLeaveOrPowerTheDataArrivesAndOneNoticeSaysTheRest(hasLeave: Bool)
    async throws
  {
    try await makeTreeOfAllKinds()
    let receiver = try await Receiver(site.recv(hasLeave ? Site.allowingAll : []).unprivileged)
    for _ in 1...2 {
      let outcome = try await site.send(["tree", "-a"], to: receiver.address).run().expect(0)
      #expect(try outcome.summary().notKept == ["owners", "groups", "setuid_bits", "devices", "xattrs"])
      #expect(outcome.errors.count { $0 == "\n" } == 1 && outcome.errors.contains("Not kept: owners"))
    }
    let found = try await site.shell(
      "cd inbox/tree; stat -c %a setuid readonly; getfattr --only-values -n user.note readonly theirs; getfacl -cn theirs; test -p fifo; test ! -e null; cmp large ../../tree/large"
    )
    #expect(found == "755\n444\nlockedtheirsuser::rw-\nuser:3:rw-\ngroup::---\nmask::rw-\nother::r--\n\n")
  }

  @Test(.needsMounts, arguments: [true, false]) func accountsGoByNameUnlessTheyAreToGoByNumber(byName: Bool)
    async throws
  {
    try site.write("file")
    try await site.shell(
      "chown 1:1 file; setfacl -m u:1:r file; sed -E 's/^([^:]*:x):1:/\\1:4321:/' /etc/passwd > passwd")
    let elsewhere = ["unshare", "--mount", "sh", "-ec", "mount --bind passwd /etc/passwd; exec \"$@\"", "-"]
    let receiver = try await Receiver(site.recv(Site.allowingAll).under(elsewhere))
    try await site.send(["file", "-a"] + (byName ? [] : ["--numeric-ids"]), to: receiver.address).run().expect(0)
    let id = byName ? 4321 : 1
    #expect(
      try await site.shell("stat -c %u:%g inbox/file; getfacl -cn inbox/file | grep user:[0-9]")
        == "\(id):1\nuser:\(id):r--\n")
  }

  @Test(.bothWays) func hardLinksSpanSourcesSurviveAnInterruptionAndSplitCleanly() async throws {
    try site.files.write("one/a", noise(4.mebibytes))
    try await site.shell("mkdir two; ln one/a one/b; ln one/a two/c; echo small > one/s; ln one/s two/s")
    let receiver = try await site.receiver(Site.allowingAll)
    let (first, relay) = try await site.startAndStall(["one", "two", "-a"], to: receiver, after: 2.mebibytes)
    try await first.killAndWait()
    relay.reset()
    #expect(try await site.archive("one", "two").expect(0).summary().count("wire_bytes") < 4.mebibytes + 256.kibibytes)
    try await site.expectFaithfulCopy(of: "one", "two")

    try await site.shell("for name in one/a two/s; do cp -p $name split; mv split $name; done; echo more >> two/s")
    #expect(try await site.archive("one", "two").expect(0).summary().count("wire_bytes") < 64.kibibytes)
    try await site.expectFaithfulCopy(of: "one", "two")
    #expect(
      try await site.shell("cd inbox; stat -c %h one/a one/b two/c one/s two/s; cat one/s") == "1\n2\n2\n1\n1\nsmall\n")
  }

  @Test func plainCopiesBecomeLinksWhicheverNameIsExcluded() async throws {
    try site.write("tree/a")
    try await site.shell("ln tree/a tree/b; ln tree/a tree/c")
    try await site.transfer(["tree"]).expect(0)
    try await site.transfer(["tree", "-a", "--exclude", "a"]).expect(0)
    #expect(try await site.shell("stat -c %h inbox/tree/*") == "1\n2\n2\n")
  }

  @Test func withoutLeaveAFolderThatIsThereOpensNoWider() async throws {
    try await site.shell("mkdir -p tree inbox/tree; chmod 700 inbox/tree; setfacl -m u:3:rwx tree")
    #expect(try await site.transfer(["tree", "-a"]).expect(0).summary().notKept == ["acls", "folder_modes"])
    #expect(try await site.shell("getfacl -c inbox/tree") == "user::rwx\ngroup::---\nother::---\n\n")
  }

  @Test func aFurtherNameThatOnlyLooksTheSameIsBackedUp() async throws {
    try await site.shell(
      """
      mkdir -p tree inbox/tree; echo A > tree/a; ln tree/a tree/b; echo B > inbox/tree/a; echo C > inbox/tree/b
      touch -r tree/a inbox/tree/*
      """)
    try await site.transfer(["tree", "-a", "-c"]).expect(0)
    #expect(try await site.shell("cd inbox; cat tree/? .p2pcp-backups/*/tree/? | xargs printf %s") == "AABC")
  }
}
