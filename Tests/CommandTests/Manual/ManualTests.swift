import Foundation
import TestSupport
import Testing

/// Holds the README and the pages for users to the program.
@Suite(.takesTurns) struct ManualTests {
  private static let pages =
    ["README.md"]
    + ["own-machines", "servers", "backups", "watch", "internet", "browsers", "scripting", "rsync"].map {
      "docs/\($0).md"
    }

  @Test(.needsNamespaces, arguments: pages) func theExamplesWorkAsTyped(path: String) async throws {
    let page = try ManualPage(path)
    let lab = try await ManualLab(for: page)
    var reader = ManualReader(lab)
    // The others would build p2pcp, or change the machine that runs the tests.
    let examples = page.examples.filter { $0.line.prefixMatch(of: /(make|sudo|loginctl)\b/) == nil }
    #expect(!examples.isEmpty)
    for example in examples { try await reader.type(example) }
    for text in page.configFiles {
      try await lab.host("alpha").p2pcp("partials", "--config", lab.root.write("config", text)).check()
    }
  }

  @Test func eachMessageThatIsExplainedExists() throws {
    let source = try files(in: "Sources", endingIn: ".swift").map(\.text).joined().replacing("\\\"", with: "\"")
    let messages = try ManualPage("docs/troubleshooting.md").text.matches(of: /\n\| `(.*?)` \|/).map(\.1)
    #expect(messages.count > 20)
    for part in messages.flatMap({ $0.split(separator: /"?beta"?|…/) })
    where !source.contains(part.trimmingCharacters(in: [" "])) {
      Issue.record("no message has \"\(part)\"")
    }
  }

  @Test func everyLinkLeadsSomewhere() throws {
    let pages = try files(in: "docs", endingIn: ".md") + ["README.md", "CHANGELOG.md"].map(file)
    for (url, text) in pages {
      for (link, path, heading) in text.matches(of: /\]\(([^):#]*)(?:#([^)]*))?\)/).map(\.output) {
        let target = path.isEmpty ? url : url.deletingLastPathComponent().appending(path: path)
        #expect(FileManager.default.fileExists(atPath: target.path), "\(url.lastPathComponent): \(link)")
        guard let heading else { continue }
        let headings = try String(contentsOf: target, encoding: .utf8).matches(of: /\n#+ (.*)/).map {
          $0.1.lowercased().replacing(/[^\w -]/, with: "").replacing(" ", with: "-")
        }
        #expect(headings.contains(String(heading)), "\(url.lastPathComponent): \(link)")
      }
    }
  }

  private func file(_ path: String) throws -> (url: URL, text: String) {
    let url = URL(filePath: Repository.root + "/" + path)
    return (url, try String(contentsOf: url, encoding: .utf8))
  }

  private func files(in folder: String, endingIn ending: String) throws -> [(url: URL, text: String)] {
    try FileManager.default.subpathsOfDirectory(atPath: Repository.root + "/" + folder).filter { $0.hasSuffix(ending) }
      .map { try file(folder + "/" + $0) }
  }
}
