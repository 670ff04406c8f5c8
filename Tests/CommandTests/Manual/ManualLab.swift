import Foundation
import TestSupport

/// The machines and the files of which the manual speaks. Its absolute paths lie under `root`.
struct ManualLab {
  let root: Scratch
  private(set) var hosts: [String: LabHost] = [:]

  private static let ownFiles = """
    mkdir -p photos work site build builds project scans spool slides notes Public logs .ssh
    for name in photos/cat.jpg photos/dog.jpg work/report.odt site/index.html build/app build/main.o builds/latest.tar \\
      scans/1.pdf spool/2.pdf slides/1.png notes/todo Public/film.mp4 logs/old.log notes.txt nginx.conf dump.sql \\
      film.mkv report.pdf
    do echo "$name of $(hostname)" > $name; touch -d yesterday $name; done
    git init -q project; printf 'all:\\n\\t@echo It is built.\\n' > project/Makefile
    """

  init(for page: ManualPage) async throws {
    root = try Scratch()
    for name in ["var/log/app/today.log", "media/card/DCIM/1.jpg"] { try root.write(name, name) }
    for name in ["srv", "mnt", "mnt/usb", "mnt/spare", "etc", "etc/nginx"] { try root.makeFolder(name) }
    let tools = [
      "p2pcp": "exec \(Program.path) \"$@\"", "ssh": "exec /usr/bin/ssh -F \(root["ssh_config"]) \"$@\"",
      "pg_dump": "echo \"CREATE DATABASE $1;\"",
    ]
    for (name, script) in tools {
      try await Command(["chmod", "+x", root.write("bin/" + name, "#!/bin/sh\n" + script)]).check()
    }

    let lines = page.examples.map { "\($0.host) \($0.line)" }.joined(separator: "\n")
      .replacing("web{1..8}", with: (1...8).map { "web\($0)" }.joined(separator: " "))
    let lab = try await Lab()
    var logins = ""
    for name in Set(
      lines.matches(of: /\b(alpha|beta|gamma|server|nas|web\d)\b/.wordBoundaryKind(.simple)).map { String($0.1) })
    {
      let host = try await lab.host(name)
      try await host.shell(Self.ownFiles)
      if name != "server", !name.hasPrefix("web") { try await host.startAvahi() }
      logins += try await String(contentsOfFile: host.startSSH(environment: ["PATH": path]), encoding: .utf8)
      hosts[name] = host
    }
    try root.write("ssh_config", logins)
  }

  var path: String { root["bin"] + ":" + (Command([]).environment["PATH"] ?? "") }

  func host(_ name: String) throws -> LabHost {
    guard let host = hosts[name] else { throw TestFailure("the manual has no machine \(name)") }
    return host
  }
}
