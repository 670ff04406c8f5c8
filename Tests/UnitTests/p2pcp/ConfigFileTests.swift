import Foundation
import P2PSystem
import TestSupport
import Testing

@testable import p2pcp

@Suite struct ConfigFileTests {
  private func settings(_ text: String) throws(Failure) -> [Setting] {
    try ConfigFile(named: "config", for: Command.all).settings(in: Array(text.utf8))
  }

  private func summary(_ text: String) throws(Failure) -> [String] {
    try settings(text).filter { !$0.name.isEmpty }.map { "\($0.section) \($0.name)=\($0.value)" }
  }

  /// The options that a line ends up with.
  private func merged(_ line: String, with text: String, for peers: [BytePath] = []) throws -> String {
    let words = line.split(separator: " ").map { BytePath(String($0)) }
    let implied = Command.implied(by: words)
    var arguments = try Arguments(
      typed: words.dropFirst(implied == nil ? 1 : 0), for: implied ?? .named(words[0]), isSCP: implied != nil)
    arguments.settings = try settings(text)
    return arguments.configured(for: peers).given.map { $0.name + ($1.isEmpty ? "" : "=\($1)") }.joined(separator: " ")
  }

  @Test func theSampleOfVersion1Opens() throws {
    #expect(
      try summary(String(contentsOfFile: Repository.root + "/Fixtures/config", encoding: .utf8)) == [
        #"command("recv") dir=~/Inbox"#, #"command("recv") per-sender="#, #"command("recv") max-size=50G"#,
        #"command("send") exclude=*.o"#, #"command("send") exclude=#*#"#, #"peer("living room") limit=10M"#,
      ])
  }

  @Test(arguments: 0..<40 as Range<UInt64>) func everySpellingGivesTheSame(seed: UInt64) throws {
    var dice = SeededGenerator(seed: seed)
    func any(_ choices: String...) -> String { choices.randomElement(using: &dice)! }
    func line(_ text: String) -> String {
      any("", " ", "\t") + text + any("", " ", "\t ") + any("\n", "\r\n")
        + any("", "\r\n", " \n", "# note\n", "; note\r\n")
    }
    func option(_ name: String, _ value: String) -> String {
      let quote = any("", "\"", "'")
      return line(
        any("", "--") + any(name, name.uppercased()) + any(" ", "=", " = ", "\t", ": ") + quote + value + quote)
    }
    let text =
      any("", "\u{FEFF}") + any("", line("p2pcp config 1")) + line(any("[recv]", "[ Recv ]", "[recv] # [x]"))
      + option("dir", "/a b/C#") + line(any("web", "--web", "web = yes", "WEB # on")) + option("port", "7")
      + line(any("[peer Beta]", "[PEER  Beta ]", "[peer \"Beta\"]")) + option("ssh", "ssh -o A=b")
    #expect(
      try summary(text) == [
        #"command("recv") dir=/a b/C#"#, #"command("recv") web="#, #"command("recv") port=7"#,
        #"peer("Beta") ssh=ssh -o A=b"#,
      ], "\(text)")
  }

  @Test(arguments: [
    ("[recv]\nprot 1", "Did you mean port?"), ("\n[rcev]", "Did you mean [recv]?"), ("\n[peer]", "[peer beta]"),
    ("\ndir /x", "under [get] or [recv]"), ("[send]\nper-sender", "under [recv]"),
    ("[recv]\nweb = no", "leave the line out"),
    ("[recv]\ndir", "dir = DIR"), ("[recv]\ndir Inbox", "/ or ~/"), ("[recv]\ndir $HOME/In", "Variables"),
    ("[send]\nexclude a # b", "in quotes"), ("\n[recv] web", "line of its own"), ("\np2pcp config 2", "Upgrade"),
    ("\n[recv]\rweb", "LF or CRLF"), ("[send]\ndry-run", "command line"), ("[send]\nconfig /x", "command line"),
    ("[peer a]\nto b", "under [send]"), ("\n[peer *]", "under [send]"), ("\n[peer a b]", "in quotes"),
    ("\nHost beta", "[peer NAME]"),
    ("[send]\nexclude .env *.key", "a line of its own"), ("[send]\nexclude a,b", "a line of its own"),
    ("[send]\nexclude = [\"a\"]", "a line of its own"), ("[recv]\ndir /x ; note", "in quotes"),
    ("[recv]\nnotify = no", "no-notify"), ("[send]\n-a", "Did you mean archive?"),
  ])
  func aMistakeGetsItsLineAndASuggestion(text: String, hint: String) {
    let failure = #expect(throws: Failure.self) { try settings(text) }
    #expect(
      failure?.message.hasPrefix("config, line 2: ") == true && failure?.hint?.contains(hint) == true,
      "\(failure as Any)")
  }

  @Test(arguments: [
    "[send]\ndelete", "[get]\nremove-source", "[peer a]\n--delete", "[recv]\nkeep last=1", "[backups]\ndiscard",
    "[partials]\ndiscard", "[recv]\nallow forward, Delete", "[share]\nallow remove", "[send]\nallow-empty",
  ])
  func whatDeletesIsRefused(text: String) {
    #expect(#expect(throws: Failure.self) { try settings(text) }?.message.contains("can delete") == true)
  }

  @Test(arguments: [
    ("recv --port 2", "[recv]\nport 1\nask", "ask port=2"),
    ("recv /here", "[recv]\ndir /there", ""),
    ("recv --from a", "[recv]\nfrom b\nfrom c", "from=a"),
    ("recv --stdout", "[recv]\ndir /x\nweb\nweb-port 1\nper-sender\nport 1", "port=1 stdout"),
    ("send f --exclude a", "[send]\nexclude b\nto beta", "exclude=b to=beta exclude=a"),
    ("f host:name", "[send]\ninto x", ""),
    ("send f host:dir", "[send]\nto beta\nmax-delete 3\nnumeric-ids", ""),
    ("f host:dir --delete", "[send]\nto beta\nmax-delete 3", "max-delete=3 delete"),
    ("host:f .", "[get]\ndir /x\nfrom beta\n[send]\nupdate", ""),
    ("a:f b:dir", "[get]\non-receive cmd\nbackup-dir /x\nupdate", "update"),
  ])
  func theCommandLineWins(line: String, text: String, options: String) throws {
    #expect(try merged(line, with: text) == options)
  }

  @Test(arguments: [
    ("beta", "limit=2M"), (" BETA:7000", "limit=2M"), ("ada@beta:dir", "on-conflict=skip limit=2M"),
    ("ssh://beta:22/dir", "on-conflict=skip limit=2M"), ("gamma", "limit=1M"), ("./beta", "limit=1M on-conflict=skip"),
    ("beta.local", "limit=2M"), ("beta #2", "limit=2M"),
  ])
  func aPeersSectionWinsOverTheCommands(peer: String, options: String) throws {
    let text = "[peer Beta]\nlimit 2M\ndir /x\n[send]\nlimit 1M\non-conflict skip"
    #expect(try merged("send f", with: text, for: [BytePath(peer)]) == options)
  }
}
