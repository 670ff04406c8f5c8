import Foundation
import TestSupport
import Testing

/// Types examples into terminals as a person would: waits for each, answers its questions, and leaves receivers running.
struct ManualReader {
  private struct Screen {
    let host: String
    /// Of p2pcp, if it runs until it is stopped.
    let command: Substring?
    let child: Child
    var answers = 0
  }

  private let lab: ManualLab
  private var screens: [Screen] = []
  /// By host: the lines that have set up its shell.
  private var shells: [String: [String]] = [:]

  init(_ lab: ManualLab) { self.lab = lab }

  mutating func type(_ example: ManualPage.Example) async throws {
    let (host, line) = (try lab.host(example.host), try localized(example.line))
    if line.prefixMatch(of: /export |set |\w+=/) != nil {
      return shells[host.name, default: []].append(line.replacing(/\s+#.*/, with: ""))
    }
    let command = line.firstMatch(of: /p2pcp (recv|share|relay|pair)\b/)?.1
    if let command, let former = screens.firstIndex(where: { $0.host == host.name && $0.command == command }) {
      try await interrupt(screens.remove(at: former).child)
    }
    let script = (shells[host.name, default: []] + [line]).joined(separator: "; ")
    let shell = Command.p2pcp([]).with { $0.arguments = ["bash", "-c", script] }.setting("PATH", to: lab.path)
    let child = try await host.start(example.isOnTerminal ? shell.onTerminal(columns: 200) : shell)
    screens.append(Screen(host: host.name, command: command, child: child))

    if command != nil {
      let last =
        line.contains("--web")
        ? /In a browser/
        : line.contains("--relay") ? /From anywhere/ : /(?:Receiving|Sharing|Relaying|Pairing code).*\R/
      try await child.waitForScreen(last)
    } else if let (_, side, port) = line.firstMatch(of: /ssh -N -([LR]) (\d+)/)?.output {
      try await waitUntil("the tunnel") {
        try await (side == "L" ? host : lab.host("server")).listens(on: UInt16(port)!)
      }
    } else if line.contains("--watch") {
      try await child.waitForScreen(/: in step|It is built/)
      try await interrupt(child)
    } else {
      let deadline = ContinuousClock.now + patience * 2
      while child.isRunning, .now < deadline {
        try await answerQuestions()
        try await Task.sleep(for: .milliseconds(20))
      }
      let outcome = try await child.finish(within: .seconds(5))
      try #require(outcome.status == example.exitCode, "\(example.line)\n\(outcome)")
      #expect(example.isOnTerminal || outcome.output + outcome.errors == "", "cron would send mail")
    }
    // Numbers, paths and addresses differ, and the words must not.
    let words = example.output.flatMap { $0.split(separator: " ") }.filter { $0.allSatisfy(\.isLetter) }
    var rest = child.output[...]
    for word in words {
      rest =
        rest[
          try #require(rest.firstRange(of: word), "\(example.line) does not show \(word)\n\(child.output)")
            .upperBound...]
    }
  }

  /// With what the page can only make up: paths, addresses, and what an earlier command has shown.
  private func localized(_ line: String) throws -> String {
    let unit = try String(contentsOfFile: Repository.root + "/Tools/packaging/user.service.in", encoding: .utf8)
    let service = try #require(unit.firstMatch(of: /ExecStart="@BINDIR@\/p2pcp"(.*)/)).1.replacing("%h", with: "$HOME")
    return line.replacing("systemctl --user enable --now p2pcp", with: "p2pcp\(service) 2>&1 | cat")
      .replacing(/relay:\/\/\S+/, with: latest(/(relay:\/\/\S+)/))
      .replacing(/https:\/\/\S+/, with: latest(/In a browser: (\S+)/))
      .replacing("relay.example.org", with: lab.hosts["server"]?.address ?? "")
      .replacing(/\/(srv|mnt|media|etc|var\/log)\//) { lab.root.path + $0.0 }
  }

  private func latest(_ pattern: Regex<(Substring, Substring)>) -> String {
    screens.reversed().lazy.compactMap { $0.child.output.firstMatch(of: pattern)?.1 }.first.map(String.init) ?? ""
  }

  private mutating func answerQuestions() async throws {
    for (index, screen) in screens.enumerated() where screen.child.isRunning {
      let questions = screen.child.output.matches(of: /Code on its screen: |\[y\/N\]/)
      guard let question = questions.dropFirst(screen.answers).first else { continue }
      screens[index].answers += 1
      try await screen.child.write((question.0.hasPrefix("Code") ? latest(/[Cc]ode: (\d{3} \d{3})/) : "y") + "\n")
    }
  }

  private func interrupt(_ child: Child) async throws {
    if child.isRunning { try await child.write("\u{3}") }
    try await child.finish()
  }
}
