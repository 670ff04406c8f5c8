import TestSupport
import Testing

/// The options of scp and rsync.
@Suite(.takesTurns) struct HabitTests {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("file", "other", "tree/a", "2026", "config")
    try site.files.write("key", "-----BEGIN OPENSSH PRIVATE KEY-----\n")
  }

  @Test(arguments: [
    ("-i key file", "-i key"), ("-ri key -F config -J hop file", "-i key -F config -J hop"),
    ("-a -i key file", "-i key"),
    ("-P 2222 -o Compression=no file", "-p 2222 -o Compression=no"), ("-P2222 -oUser=ada file", "-p 2222 -o User=ada"),
    ("-a -F other file", "-F other"), ("-4B -l 8000 file", "-4 -o BatchMode=yes"), ("-avP file", ""), ("-avi file", ""),
    ("-l -o -P file", ""),
    ("-rlptDS --partial --stats --info=progress2 --bwlimit 1.5m --compress file", ""),
  ])
  func whatIsMeantForSSHReachesIt(line: String, words: String) async throws {
    try await site.run("LOGINS=$PWD/logins p2pcp \(line) beta:").expect(0)
    #expect(try site.files.text("logins").firstMatch(of: #/-T (.*?) ?-- /#)?.1 == words[...])
    #expect(try site.paths(in: "beta") == ["file"])
  }

  @Test(arguments: [
    ("-P 2026 file beta:", "-P2026"), ("-l 2026 file beta:", "-l2026"), ("-i other file beta:", "ssh -i other"),
    ("-i key beta:", "the destination is missing"), ("-a -F --delete tree beta:", "-F"), ("-rz tree/ beta:", "tree/."),
    ("-r --exclude x tree/ beta:", "tree/."), ("-p 2222 file beta:", "-P 2222"), ("-into file other beta:", "--into"),
    ("-avi key file beta:", "ssh -i key"), ("-S /usr/bin/ssh file beta:", "--ssh"), ("-rlt tree/ beta:", "tree/."),
    ("-aF tree beta:", "--exclude"), ("-a --inplace tree beta:", "not supported"), ("-aR tree beta:", "--files-from"),
    ("--include-from=x tree beta:", "--include"), ("--min-size=1 tree beta:", "find -size"),
    ("tree beta:dir --bogus", "no option --bogus"),
    ("--info=name file beta:", "progress2"), ("tree web{1..2}:/srv", "send tree --to web1:/srv --to web2:/srv"),
    ("get file --from ./usb", "path on this machine"), ("--delete tree beta:~ada/", "names no folder"),
  ])
  func whatIsNotCertainOrNotSupportedIsRefused(line: String, saying: String) async throws {
    let outcome = try await site.run("p2pcp " + line).expect(2, saying: saying)
    #expect(!site.files.exists("beta") && !(line.hasPrefix("tree") && outcome.errors.contains("p2pcp get")))
  }

  @Test(
    .needsRoot,
    arguments: ["-rlt", "-rH", "-rlptD", "-rlptgoD", "-rpo", "-rpg", "-rX", "-rA", "-rlptHAX"])
  func eachPartOfAnArchiveIsKeptAsByRsync(options: String) async throws {
    try await site.shell(
      """
      cd tree; ln a b; mkfifo pipe; echo text > old; chown 4242:4343 a; setfattr -n user.mark -v one a
      echo text > listed; setfacl -m u:4242:r listed; cd ..
      for copy in theirs beta; do mkdir -p $copy/tree; echo o > $copy/tree/old; chmod 600 $copy/tree/old; done
      """)
    try await site.run("rsync \(options) tree theirs/ && p2pcp \(options) tree beta:").expect(0)
    func describe(_ folder: String) async throws -> String {
      try await site.shell("cd \(folder)/tree; stat -c '%n %F %h %u %g %a' *; getfattr -dm - *")
    }
    #expect(try await describe("beta") == describe("theirs"))
  }

  @Test func aKeyIsNeverTakenForASource() async throws {
    try await site.run("echo file > list; p2pcp send -i key --files-from list beta:").expect(0)
    try await site.run("p2pcp send -i key --exec date --as today --to beta: && p2pcp ls -i key --from beta:").expect(0)
    try await site.run("p2pcp -avi typo other beta:").expect(1, saying: "typo")
    #expect(try site.paths(in: "beta") == ["file", "today"])
  }

  @Test func aRateAndAMoveAreTakenOver() async throws {
    try await site.run("p2pcp --remove-source-files --bwlimit=500 tree beta:").expect(0)
    #expect(try site.paths(in: "tree") == [] && site.files.exists("beta/tree/a"))
  }

  @Test(.needsMounts) func anotherUsersHomeIsFoundByName() async throws {
    try await site.shell("mkdir ada; { cat /etc/passwd; echo ada:x:4242:4242::$PWD/ada:/bin/sh; } > passwd")
    try site.files.write("login", "mount --bind \(site.files["passwd"]) /etc/passwd && exec \"$@\"")
    let start = "set -e; export FAR_END='unshare --mount sh \(site.files["login"])'; "
    try await site.run(start + "p2pcp file beta:~ada; p2pcp file beta:~ada/new; p2pcp beta:~ada/new back").expect(0)
    #expect(try site.paths(in: "ada") == ["file", "new"] && site.files.text("back") == "file")
    try await site.run(start + "p2pcp file beta:~eve/").expect(1, saying: "no user")
  }
}
