import Foundation
import P2PSystem
import TestSupport
import Testing

@testable import p2pcp

/// Holds man/p2pcp.1 to the table of commands and options.
@Suite struct ManPageTests {
  /// For each subsection of COMMANDS, its options as help spells them, and whether each takes a value.
  private func documented() throws -> [String: Set<String>] {
    let page = try String(contentsOfFile: Repository.root + "/man/p2pcp.1", encoding: .utf8)
    let section = try #require(page.components(separatedBy: "\n.Sh ").first { $0.hasPrefix("COMMANDS") })
    return Dictionary(
      uniqueKeysWithValues: section.components(separatedBy: "\n.Ss ").dropFirst().map { subsection in
        let lines = subsection.split(separator: "\n")
        let items = lines.filter { $0.hasPrefix(".It Fl ") }.map { item in
          let words = item.split(separator: " ")
          let spellings = zip(words, words.dropFirst()).filter { $0.0 == "Fl" }.map { "-" + $0.1 }
          return spellings.joined(separator: ", ") + (words.contains("Ar") || words.contains("Cm") ? " VALUE" : "")
        }
        return (String(lines[0]), Set(items))
      })
  }

  @Test func describesEachCommandWithExactlyItsOptions() throws {
    let documented = try documented()
    #expect(Set(documented.keys) == Set(p2pcp.Command.listed.map(\.name)))
    for command in p2pcp.Command.listed {
      let options = command.options.filter { ![.help, .config, .noConfig].contains($0) }
        .map { $0.spellings.joined(separator: ", ") + ($0.placeholder == nil ? "" : " VALUE") }
      #expect(documented[command.name] == Set(options), "\(command.name)")
    }
  }

  @Test func helpFitsEightyColumns() {
    let text = ([Help.overview, Help.copyPage] + p2pcp.Command.listed.map(Help.page)).joined(separator: "\n")
    #expect(text.split(separator: "\n").filter { $0.count > 80 } == [])
  }

  @Test func eachPageOfHelpHasExamplesAndEveryOptionOnce() {
    for command in p2pcp.Command.listed {
      #expect((2...3).contains(HelpPage.byCommand[command.name]?.examples.count ?? 0), "\(command.name)")
      let shown = Help.page(for: command).matches(of: /\n  (?:-\w, |    )(--[\w-]+)/).map { String($0.1) }
      #expect(shown.sorted() == command.options.map(\.flag).sorted(), "\(command.name)")
    }
  }

  @Test func theExamplesInHelpParse() throws {
    for example in ([HelpPage.overview, .copy] + HelpPage.byCommand.values).flatMap(\.examples) {
      let line = try #require(example.line.firstMatch(of: /p2pcp ((?:"[^"]*"|[^>)])*)/)).1
      let words = line.matches(of: /'[^']*'|"[^"]*"|\S+/).map { BytePath(String($0.0).trimmingCharacters(in: ["'"])) }
      let implied = p2pcp.Command.implied(by: words)
      #expect(throws: Never.self, "\(example.line)") {
        try Arguments(
          typed: words.dropFirst(implied == nil ? 1 : 0), for: implied ?? .named(words[0]), isSCP: implied != nil)
      }
    }
  }

  /// The completion scripts put these texts between single quotes.
  @Test func noTextInTheTableHoldsAQuote() {
    let texts = p2pcp.Command.listed.flatMap { [$0.summary ?? ""] + $0.options.map(\.help) }
    #expect(texts.filter { $0.contains("'") || $0.contains("\\") } == [])
  }
}
