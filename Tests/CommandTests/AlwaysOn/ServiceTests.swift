import Foundation
import TestSupport
import Testing

extension AlwaysOn {
  @Suite struct ServiceTests {
    let site: Site

    init() throws {
      site = try Site()
      try site.write("file")
    }

    @Test(arguments: ["system", "relay", "user"]) func systemdTakesTheUnit(kind: String) async throws {
      let manager = kind == "user" ? "user" : "system"
      let template = try String(
        contentsOfFile: Repository.root + "/Tools/packaging/\(kind).service.in", encoding: .utf8)
      let unit = try site.files.write("p2pcp.service", template.replacing("@BINDIR@/p2pcp", with: Program.path))
      func analyze(_ words: String...) -> Command {
        Command(
          ["systemd-analyze", "--" + manager] + words + [unit], environment: ["XDG_RUNTIME_DIR": site.files.path])
      }
      let outcome = try await analyze("verify", "--man=no").run().expect(0)
      #expect(!outcome.errors.contains("p2pcp"))
      if manager == "system" { try await analyze("security", "--offline=true", "--threshold=29").check() }
    }

    @Test func theServiceManagerIsToldOnceItListens() async throws {
      let script = """
        import socket
        manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        manager.bind("notify")
        print("bound", flush=True)
        print(manager.recv(4096).decode())
        """
      let manager = try await Command(["python3", "-c", script], folder: site.files.path).start()
      try await manager.waitForLine(containing: "bound")
      try site.configure(.receiver, "[recv]\ndir " + site.files["chosen"])
      let line = ["recv", "--default-dir", "inbox", "--port", "0", "--bind", "127.0.0.1"]
      let receiver = try await site.p2pcp(line, at: .receiver).setting("NOTIFY_SOCKET", to: site.files["notify"])
        .start()
      try await manager.finish().expect(0, saying: "READY=1\nSTATUS=Receiving into", "chosen")
      try await site.status().run().expect(0)
      #expect(receiver.isRunning && !site.files.exists("inbox"))
    }

    @Test(.needsMounts) func underSudoTheCommandsAreAboutTheSystemService() async throws {
      let mounts = try await Mounts(asInboxOf: site)
      try await mounts.shell(
        "mount -t tmpfs none /var/lib; install -d -o 1234 -g 1234 /var/lib/p2pcp; install \(Program.path) /var/lib/program"
      )
      func sudo(_ words: String...) -> Command {
        mounts.inside(site.p2pcp(words, at: .receiver).setting("SUDO_USER", to: "ada"))
      }
      let line = "recv --json --port 0 --bind 127.0.0.1 /var/lib/p2pcp/Inbox".split(separator: " ").map(String.init)
      let service = try await Receiver(
        mounts.inside(
          Command(
            ["setpriv", "--reuid=1234", "--regid=1234", "--clear-groups", "/var/lib/program"] + line,
            environment: ["HOME": "/var/lib/p2pcp", "DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/var/lib/no-bus"])))
      try await sudo("status").run().expect(0, saying: "system service", "/var/lib/p2pcp/Inbox")
      try await sudo("status").setting("P2PCP_HOME", to: site.files["own"]).run().expect(5)

      let pair = try await sudo("pair", "--json").start()
      try await site.introduce(to: service.address, code: pair.waitForEvent("pairing").text("code")).run().expect(0)
      try await pair.finish().expect(0)
      try await sudo("trust", String(repeating: "ab", count: 32), "--name", "pi").check()
      #expect(
        try await mounts.output("grep -c . /var/lib/p2pcp/.config/p2pcp/peers; find /var/lib/p2pcp ! -uid 1234")
          == "3\n")
    }
  }
}
