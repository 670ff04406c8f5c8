import P2PSystem
import TestSupport
import Testing

/// Random trees and command lines, run with p2pcp and with the tool whose habits they follow.
///
/// `P2PCP_DIFFERENTIAL=FIRST+COUNT` chooses the seeds, as in `P2PCP_DIFFERENTIAL=0+2000`.
@Suite(.takesTurns) struct Differential {
  private static let names = ["a", "b", "site", "up", ".env", "x.o"]
  private static let seeds: [Range<UInt64>] = {
    let numbers = Machine.environment("P2PCP_DIFFERENTIAL")?.description.split(separator: "+").compactMap { UInt64($0) }
    let (first, count) = (numbers?.first ?? 0, numbers.map { $0.count > 1 ? $0[1] : 1 } ?? 60)
    return stride(from: first, to: first + count, by: 30).map { $0..<min($0 + 30, first + count) }
  }()

  /// Files, folders and links that hold the name of their side, so that no two sides agree by chance.
  private func plant(_ count: Int, in top: String, side: String, _ random: inout SeededGenerator) -> String {
    var script = "mkdir -p \(top)\n"
    for _ in 0..<count {
      let path =
        top + "/" + (0..<random.pick([1, 1, 2, 2, 3, 4])).map { _ in random.pick(Self.names) }.joined(separator: "/")
      let kinds = ["mkdir \(path)", "ln -s \(side) \(path)"] + [String](repeating: "echo \(side) > \(path)", count: 6)
      script +=
        "mkdir -p \(path.dropLast(path.split(separator: "/").last!.count)) && ! [ -e \(path) -o -L \(path) ] && "
      script += random.pick(kinds) + "\n"
    }
    return "{ " + script + "true; } 2>/dev/null\n"
  }

  private func pattern(_ random: inout SeededGenerator) -> String {
    let parts = Self.names + Self.names + ["*", "*.o", "?", "[ab]", "**", "s*", "a**", ".*"]
    let core = (0..<random.pick([1, 1, 1, 2, 2, 3])).map { _ in random.pick(parts) }.joined(separator: "/")
    return random.pick(["", "", "", "/"]) + core + random.pick(["", "", "", "", "/", "/***"])
  }

  private func contents(of folder: String, in site: Site) throws -> [String: String] {
    guard site.files.exists(folder) else { return [:] }
    let items = try Tree(site.files[folder]).items.filter {
      !$0.key.isEmpty && !$0.key.description.contains(".p2pcp-backups")
    }
    return Dictionary(
      uniqueKeysWithValues: items.map { ("\($0)", "\($1.kind) " + String(decoding: $1.contents, as: UTF8.self)) })
  }

  @Test(arguments: seeds) func aLineOfRsyncsDoesWhatItDoesThereOrFailsSafely(seeds: Range<UInt64>) async throws {
    var agreements = 0
    for seed in seeds {
      var (random, site) = (SeededGenerator(seed: seed), try Site())
      let isFetch = random.chance(0.35)
      let (source, ours) = isFetch ? ("beta/work", "ours") : ("work", "beta/ours")
      var options = random.pick(["-a", "-a", "-avzP", "-aHAXS", "-rlptgoD", "-rlt", "--recursive -l --partial --stats"])
      options += random.pick(["", "", "", " --bwlimit=9000", " --info=progress2"])
      if random.chance(0.7) { options += random.pick([" --delete", " --delete", " --delete-after"]) }
      var script = plant(random.number(in: 0...14), in: source + "/site", side: "source", &random)
      script += plant(random.number(in: 0...12), in: random.pick(["before", "before/site"]), side: "the-copy", &random)
      for number in 0..<random.pick([0, 1, 1, 2, 2, 3, 4]) {
        if random.chance(0.25) {
          let lines = (0..<random.number(in: 1...3)).map { _ in
            "'" + random.pick(["", "- ", "- ", "+ "]) + pattern(&random) + "'"
          }
          script += "printf '%s\(random.pick(["\\n", "\\r\\n"]))' \(lines.joined(separator: " ")) > list\(number)\n"
          options += " --exclude-from=list\(number)"
        } else {
          options += " --\(random.pick(["exclude", "exclude", "include"]))='\(pattern(&random))'"
        }
      }
      let operand = random.pick([
        "site", "site", "site", "site/.", "site/.", "site/*", "site/*", "site/", "site/*/", "site/[as]*",
      ])
      let line =
        isFetch ? "p2pcp \(options) 'beta:work/\(operand)' ours/" : "p2pcp \(options) work/\(operand) beta:ours/"
      script +=
        "mkdir -p beta; cp -a before theirs; cp -a before \(ours); rsync \(options) \(source)/\(operand) theirs/ >&2\n"
      let outcome = try await site.run(script + line)

      let (before, theirs) = (try contents(of: "before", in: site), try contents(of: "theirs", in: site))
      let result = try contents(of: ours, in: site)
      let note: Comment = "P2PCP_DIFFERENTIAL=\(seed): \(line)\n\(outcome)"
      #expect([0, 1, 2, 3].contains(outcome.status), note)
      #expect(before.filter { theirs[$0.key] == $0.value && result[$0.key] != $0.value } == [:], note)
      #expect(result.filter { before[$0.key] != $0.value && theirs[$0.key] != $0.value } == [:], note)
      if outcome.status == 0 {
        #expect(result == theirs, note)
        agreements += 1
      }
    }
    #expect(seeds.count < 30 || agreements >= 4, "hardly any line is accepted")
  }

  /// scp follows links, and gives a folder a new name if the destination is missing; docs/rsync.md has both.
  @Test(arguments: seeds) func aLineOfSCPsDoesWhatItDoesThereOrFails(seeds: Range<UInt64>) async throws {
    var agreements = 0
    for seed in seeds {
      var (random, site) = (SeededGenerator(seed: seed), try Site())
      let isFetch = random.chance(0.4)
      let (source, ours) = isFetch ? ("beta/work", "ours") : ("work", "beta/ours")
      var script = plant(random.number(in: 1...10), in: source + "/site", side: "source", &random)
      script += plant(random.number(in: 0...6), in: random.pick(["before", "before/site"]), side: "the-copy", &random)
      script += "find . -type l -delete; echo one > \(source)/file; echo PRIVATE KEY > key; : > config\n"
      // scp reports success for an empty folder whose name a file has, and leaves the file.
      script += "find \(source)/site -mindepth 1 -type d -empty -delete\n"
      let choices = [
        "-p", "-q", "-C", "-B", "-4", "-i key", "-F config", "-P 22", "-P22", "-l 90000", "-o User=ada", "-Jhop",
      ]
      let options = (["-r"] + (0..<random.number(in: 0...3)).map { _ in random.pick(choices) }).shuffled(using: &random)
      let operand = random.pick(["site", "site", "site/", "site/.", "site/*", "file", "file"])
      let name = random.pick(operand == "file" ? ["", "/", "/new", "/a", "/site"] : ["", "/"])
      let host = random.pick(["beta:", "ada@beta:", "beta:~/", "scp://127.0.0.1/", "scp://ada@127.0.0.1:22/"])
      func line(into folder: String) -> String {
        options.joined(separator: " ")
          + (isFetch ? " '\(host)work/\(operand)' \(folder)\(name)" : " work/\(operand) '\(host)\(folder)\(name)'")
      }
      let theirs = isFetch ? "theirs" : "beta/theirs"
      script += """
        mkdir -p beta; cp -a before \(theirs); cp -a before \(ours)
        printf '#!/bin/sh\\nexec /usr/lib/openssh/sftp-server -d beta\\n' > login; chmod +x login
        scp -S ./login \(line(into: "theirs").replacing("~/", with: "")) >&2 && : > done

        """
      let outcome = try await site.run(script + "p2pcp " + line(into: "ours"))
      let note: Comment = "P2PCP_DIFFERENTIAL=\(seed): \(line(into: "ours"))\n\(outcome)"
      #expect([0, 1, 2, 3].contains(outcome.status), note)
      guard outcome.status == 0, site.files.exists("done") else { continue }
      #expect(try contents(of: ours, in: site) == contents(of: theirs, in: site), note)
      agreements += 1
    }
    #expect(seeds.count < 30 || agreements >= 10, "hardly any line is accepted")
  }

  @Test(arguments: seeds) func whatIsSentIsWhatGitLists(seeds: Range<UInt64>) async throws {
    for seed in seeds {
      var (random, site) = (SeededGenerator(seed: seed), try Site())
      var script = "git init -q --template= repo; mkdir -p repo/site repo/.git/info\n"
      script += plant(random.number(in: 4...18), in: "repo", side: "source", &random)
      script += "cd repo\n"
      for file in [".gitignore", "site/.gitignore", "site/a/.gitignore", ".git/info/exclude", "~/.config/git/ignore"]
      where random.chance(0.5) {
        let lines = (0..<random.number(in: 1...3)).map { _ in
          "'" + random.pick(["", "", "", "!"]) + pattern(&random) + "'"
        }
        script += "mkdir -p $(dirname \(file)) && printf '%s\\n' \(lines.joined(separator: " ")) > \(file)\n"
      }
      for _ in 0..<random.number(in: 0...2) { script += "git add -f -- '*\(random.pick(Self.names))' 2>/dev/null\n" }
      let folder = random.pick([".", ".", "site"])
      script += "cd \(folder); git ls-files -co --exclude-standard > \(site.files["listed"])\n"
      let outcome = try await site.run(script + "p2pcp --gitignore . beta:copy")

      let listed = try site.files.text("listed").split(separator: "\n").map(String.init).sorted()
      let sent = try contents(of: "beta/copy", in: site).filter { !$1.hasPrefix("folder") && !$0.hasPrefix(".git/") }
        .keys
      let note: Comment = "P2PCP_DIFFERENTIAL=\(seed): \(script)\n\(outcome)"
      #expect(sent.sorted() == listed, note)
      #expect(outcome.status == 0 || listed.isEmpty && outcome.errors.contains("git ignores"), note)
    }
  }
}
