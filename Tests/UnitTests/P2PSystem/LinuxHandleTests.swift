import Glibc
import P2PSystem
import TestSupport
import Testing

/// The facts about the kernel that the storage code leans on.
struct LinuxHandleTests {
  let scratch: Scratch
  let folder: any Handle

  init() throws {
    scratch = try Scratch()
    folder = try scratch.open()
  }

  @Test func aLinkIsNotFollowedUnlessAsked() throws {
    try scratch.write("file", "data")
    try folder.makeLink("link", to: "file")
    #expect(try folder.status(of: "link")?.kind == .link)
    #expect(throws: SystemError(ELOOP)) { try folder.open("link", .update) }
    #expect(throws: SystemError(EEXIST)) { try folder.open("link", .create(mode: 0o600)) }
    #expect(try folder.open("link", .read(following: true)).read(9, at: 0) == Array("data".utf8))
  }

  @Test func openingAFIFODoesNotWait() throws {
    try systemCall { mkfifo(scratch["fifo"], 0o600) }
    #expect(try folder.open("fifo", .read(following: false)).status().kind == .special)
  }

  @Test func timesKeepTheirNanoseconds() throws {
    let time = Timestamp(seconds: 1_700_000_000, nanoseconds: 123_456_789)
    try folder.open("file", .create(mode: 0o600)).setModified(time)
    #expect(try folder.status(of: "file")?.modified == time)
  }

  @Test func anExclusiveRenameKeepsWhatHasTheName() throws {
    try scratch.write("old", "old")
    try scratch.write("new", "new")
    #expect(throws: SystemError(EEXIST)) { try folder.rename("new", to: "old", in: folder, replacing: false) }
    #expect(try scratch.text("old") == "old")
  }

  @Test func aLockKeepsOutAnotherHandleOfTheSameProcess() throws {
    let first = try folder.open("file", .create(mode: 0o600))
    let second = try folder.open("file", .update)
    #expect(try first.lock(byte: 0, .exclusive, wait: false))
    #expect(try !second.lock(byte: 0, .exclusive, wait: false))
    try first.lock(byte: 0, .none, wait: false)
    #expect(try second.lock(byte: 0, .exclusive, wait: false))
  }

  @Test func aFolderThatIsRemovedHasNoMoreNames() throws {
    try folder.makeFolder("gone", mode: 0o700)
    let gone = try folder.open("gone", .folder(following: false))
    try folder.remove("gone", isFolder: true)
    #expect(try gone.nextNames() == [])
  }

  @Test func aListingGivesEveryNameAsItsBytes() throws {
    let names = Set((0..<600).map { BytePath([0xE9] + Array("long-enough-for-several-pages-\($0)".utf8)) })
    for name in names { try folder.makeFolder(name, mode: 0o700) }
    var listed: [BytePath] = []
    try folder.forEachName { listed.append($0.path) }
    #expect(listed.count == names.count && Set(listed) == names)
  }
}
