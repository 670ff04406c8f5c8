import P2PSystem
import Testing

struct BytePathTests {
  @Test func twoSpellingsOfOneLetterStayApart() {
    #expect(BytePath("\u{E9}") != BytePath("e\u{301}"))
  }

  @Test func aSlashBeforeACombiningMarkStillSeparates() {
    #expect(BytePath("a/\u{301}b").components == ["a", "\u{301}b"])
  }

  @Test func componentsDropDotsAndEmptyParts() {
    #expect(BytePath("./a//b/./").components == ["a", "b"])
    #expect(BytePath("a/").appending("b") == "a/b")
    #expect(BytePath("").appending("b") == "b")
  }

  @Test(arguments: ["/etc", "..", "a/../b"] as [BytePath])
  func aPathThatCouldLeaveItsFolderHasNoNames(path: BytePath) {
    #expect(path.names == nil)
  }

  @Test(arguments: ["", ".", "..", "a/b", "a\0b", BytePath(String(repeating: "x", count: 256))] as [BytePath])
  func notAName(path: BytePath) {
    #expect(Name(path) == nil)
  }

  @Test(arguments: ["...", ".a", " ", BytePath([0xFF]), BytePath(String(repeating: "x", count: 255))] as [BytePath])
  func anOddNameIsKeptAsItIs(path: BytePath) {
    #expect(Name(path)?.path == path)
  }

  @Test func printableTextCannotSteerATerminal() {
    #expect(printable("a\u{1B}[2J\n\u{202E}é".utf8) == #"a\x1b[2J\n\u{202e}é"#)
    #expect(printable([0x61, 0xFF, 0xC3]) == #"a\xff\xc3"#)
  }
}
