import P2PStorage
import P2PSystem
import TestSupport
import Testing

struct ExcludesTests {
  @Test(arguments: ["\u{FEFF}*.log", "*.log\r", "*.log  \r", "./a.log", "\u{FEFF}./a.log\r"] as [BytePath])
  func aLineAsEditorsSaveItReadsAsACleanOne(line: BytePath) {
    let excludes = Excludes(lines: [line, "\r", ""])
    #expect(excludes.excludes("a.log", isFolder: false))
    #expect(!excludes.excludes("a.txt", isFolder: false))
  }

  @Test func commentsAndBlankLinesAreNoRules() {
    #expect(Excludes(lines: ["# a", "", "  ", "\r"]).isEmpty)
  }

  @Test func patternsMatchBytes() {
    let excludes = Excludes(lines: [BytePath([0xE9, 0x2A]), "x?"])
    #expect(excludes.excludes(BytePath([0xE9, 0xFF]), isFolder: false))
    #expect(!excludes.excludes("xé", isFolder: false))
  }

  /// Trying every way to share the path among the stars would never end.
  @Test func manyStarsTakeNoTime() {
    let stars = String(repeating: "*a", count: 40)
    let excludes = Excludes(lines: [BytePath(stars + "b*"), BytePath(String(repeating: "**/a*/", count: 40) + "b")])
    #expect(
      !excludes.excludes(
        BytePath(String(repeating: "a/", count: 200) + String(repeating: "a", count: 255)), isFolder: false))
  }

  @Test(arguments: 1...4 as ClosedRange<UInt64>)
  func agreesWithGit(seed: UInt64) async throws {
    var random = SeededGenerator(seed: seed)
    let scratch = try Scratch()
    var cases: [(lines: [String], tree: [String: Bool])] = []
    for number in 0..<60 {
      let lines = (0..<random.number(in: 1...6)).map { _ in Self.pattern(&random) }
      let tree = Self.tree(&random)
      try scratch.write("\(number)/.gitignore", lines.joined(separator: "\n") + "\n")
      for (path, isFolder) in tree {
        _ = try isFolder ? scratch.makeFolder("\(number)/\(path)") : scratch.write("\(number)/\(path)", "")
      }
      cases.append((lines, tree))
    }
    let paths = cases.enumerated().flatMap { number, one in one.tree.keys.map { "\(number)/\($0)\0" } }
    try scratch.write("paths", paths.joined())
    let git = Command(
      ["sh", "-ec", "git init -q; git check-ignore --stdin -z < paths"], environment: ["GIT_CONFIG_NOSYSTEM": "1"],
      folder: scratch.path)
    let ignored = Set(try await git.check().split(separator: "\0").map(String.init))
    #expect((paths.count / 10...paths.count * 9 / 10).contains(ignored.count), "the cases should go both ways")

    for (number, (lines, tree)) in cases.enumerated() {
      let excludes = Excludes(lines: lines.map { BytePath($0).bytes }, isIgnoreFile: true)
      // Git also names what lies in an ignored folder, where the walk never asks.
      for (path, isFolder) in tree where !ignored.contains(Self.parent(of: "\(number)/\(path)")) {
        let expected = ignored.contains("\(number)/\(path)")
        #expect(excludes.excludes(BytePath(path), isFolder: isFolder) == expected, "\(lines) on \"\(path)\"")
      }
    }
  }

  private static let names = [
    "a", "b", "a", "b", "ab", "ba", "aab", "A", "1", "a.b", ".a", "é", "a ", " ", "-", "]", "[", "*", "!a", "#a", "\\",
    ":",
  ]
  private static let common = ["a", "b", "*", "?"]
  private static let rare = [
    "[ab]", "[!a]", "[^b]", "[a-b]", "[b-a]", "[]a]", "[a-]", "[--a]", "[a/]", #"[\]]"#, #"[+-\]]"#, "[a-b-1]", "[",
    "]",
    "[[:alpha:]]", "[[:upper:][:digit:]]", "[![:punct:]]", "[[:space:]-a]", "[[:odd:]]", "[[:a]", "[[:]", "[!]", "?**",
    #"\*"#, #"\ "#, #"\\"#, #"\!"#, #"\#"#, #"\a"#, " ", ".b", "é", "#", "!", "-",
  ]

  private static func pattern(_ random: inout SeededGenerator) -> String {
    let parts = (0..<random.pick([1, 1, 1, 2, 2, 3, 4])).map { _ in
      if random.chance(0.2) { return random.pick(["**", "**", "***"]) }
      let part = (0..<random.pick([1, 1, 2, 3])).map { _ in random.pick(random.chance(0.6) ? common : rare) }.joined()
      // Against its manual, git before 2.52 lets the stars of `a**/b` cross slashes.
      return part.contains("**") ? "?" + part : part
    }
    return random.pick(["", "", "", "/", "!", "!/"]) + parts.joined(separator: "/")
      + random.pick(["", "", "", "", "", "/", "/", " ", "/ ", "\\"])
  }

  /// Paths, each with whether it is a folder.
  private static func tree(_ random: inout SeededGenerator, under prefix: String = "", depth: Int = 0) -> [String: Bool]
  {
    var entries: [String: Bool] = [:]
    for _ in 0..<(depth == 0 ? 8 : 2) {
      let (path, isFolder) = (prefix + random.pick(names), depth < 3 && random.chance(0.5))
      guard entries[path] == nil else { continue }
      entries[path] = isFolder
      if isFolder { entries.merge(tree(&random, under: path + "/", depth: depth + 1)) { $1 } }
    }
    return entries
  }

  private static func parent(of path: String) -> String { String(path[..<path.lastIndex(of: "/")!]) }
}
