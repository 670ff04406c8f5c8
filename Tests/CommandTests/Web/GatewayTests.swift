import Foundation
import P2PSystem
import TestSupport
import Testing

extension Web {
  /// The link, the certificate and the port.
  @Suite struct GatewayTests {
    private let site: Site

    init() throws { site = try Site() }

    private func connect(to receiver: Receiver, sending bytes: [UInt8] = []) throws -> Socket {
      let socket = try Socket(connectingTo: .loopback(receiver.webPort))
      try socket.finishConnecting(by: .now + patience)
      try socket.descriptor.write(bytes)
      return socket
    }

    private func makeCertificate(_ name: String, for host: String) async throws {
      try await site.shell(
        """
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2 \
          -addext subjectAltName=\(host) -keyout \(name).key -out \(name).pem
        """)
    }

    @Test func withoutTheSecretEveryRequestGetsTheSame404() async throws {
      try site.write("file")
      let receiver = try await site.webReceiver(["--share", "file"])
      let secret = try #require(receiver.link.wholeMatch(of: /https:\/\/127\.0\.0\.1:\d+\/([0-9a-f]{32})\//)).1
      let wrong = secret.dropLast() + (secret.last == "0" ? "1" : "0")
      let usual = try await site.request(receiver.origin + "/")
      #expect(usual.status == 404 && usual.headers["server"] == nil)
      let paths = ["favicon.ico", "files/x", "tus/", "\(wrong)/", "\(wrong)/shared/file", "\(secret)0/", "/\(secret)/"]
      for (path, options) in zip(
        paths + paths, [[], ["-T", "file"], ["-X", "OPTIONS"]].flatMap { [[String]](repeating: $0, count: 5) })
      {
        #expect(try await site.request(receiver.origin + "/" + path, options) == usual, "\(path) \(options)")
      }

      let page = try await site.request(
        String(receiver.link.dropLast()), "--location", "--output", "/dev/null", "-D", "-")
      #expect(page.status == 308 && page.headers["location"] == "/\(secret)/")
      let headers = try await site.request(receiver.link).headers
      #expect(headers["referrer-policy"] == "no-referrer")
      #expect(headers["content-security-policy"]?.hasPrefix("default-src 'none'; script-src 'self';") == true)
    }

    @Test func plainHTTPGetsHelpAndNothingElse() async throws {
      try site.write("file")
      let receiver = try await site.webReceiver()
      let answer = try await site.request(receiver.link.replacing("https:", with: "http:") + "files/", "-T", "file")
      #expect(try answer.status == 400 && answer.text.contains("https://") && site.inbox() == [])
    }

    @Test func theCertificateStaysAndTheSecretDoesNot() async throws {
      let (first, second) = (try await site.webReceiver(), try await site.webReceiver())
      #expect(first.link.suffix(33) != second.link.suffix(33))
      let shown = try await site.shell(
        "openssl s_client -connect 127.0.0.1:\(second.webPort) | openssl x509 -noout -text -fingerprint -sha256")
      let fingerprint = try #require(first.listening.text("web_fingerprint"))
      #expect(shown.contains("P-256") && shown.replacing(":", with: "").lowercased().contains(fingerprint))
      let key = try #require(first.listening.text("web_public_key"))
      #expect(try await site.request(second.link, "--pinnedpubkey", key).status == 200)
    }

    @Test func withAKeyFileNoHomeIsNeeded() async throws {
      let receiver = try await Receiver(
        site.recv(["--web", "--web-port", "0"]).setting("P2PCP_HOME", to: "/dev/null/home"))
      #expect(try await site.request(receiver.link).status == 200)
    }

    @Test func servesTheUsersCertificateAndKeepsItsKeyFromPeers() async throws {
      try site.files.makeFolder("inbox")
      try await makeCertificate("inbox/own", for: "IP:127.0.0.1")
      try await site.shell(#"cp inbox/own.pem clean.pem; sed -i 's/$/ \r/' inbox/own.pem inbox/own.key"#)
      let receiver = try await site.webReceiver([
        "--web-cert", "inbox/own.pem", "--web-key", "inbox/own.key", "--share", "inbox",
      ])
      try await site.shell("curl -sf --cacert clean.pem \(receiver.link)")
      #expect(try await site.request(receiver.link + "shared/inbox/own.key").status == 404)
      #expect(try await site.request(receiver.link + "files/own.key", "-T", "clean.pem").status == 403)
      try await site.send(["clean.pem", "--as", "own.key"], to: receiver.address).run().expect(3)
    }

    @Test(.needsNamespaces) func theLinkHasTheNameInTheUsersCertificate() async throws {
      try await makeCertificate("own", for: "DNS:*.example.org,DNS:files.example.org")
      let host = try await Lab().host("desk")
      let receiver = try await host.receiver(
        "--web", "--web-cert", site.files["own.pem"], "--web-key", site.files["own.key"])
      #expect(receiver.link.hasPrefix("https://files.example.org:7879/"))
    }

    @Test(.needsNamespaces) func listensOnlyOnTheChosenInterface() async throws {
      let lab = try await Lab()
      let (phone, desk) = (try await lab.host("phone", lans: [0, 1]), try await lab.host("desk", lans: [0, 1]))
      let receiver = try await desk.receiver("--web", "--interface", "eth1")
      defer { receiver.process.kill() }
      let link = receiver.link
      try await phone.run(Command(["curl", "-skf", link])).expect(0)
      try await phone.run(Command(["curl", "-skf", link.replacing(desk.address(on: 1), with: desk.address)])).expect(7)
    }

    @Test func saysWhatIsWrongWithItsOptions() async throws {
      try await makeCertificate("one", for: "DNS:one")
      try await makeCertificate("two", for: "DNS:two")
      try await site.shell("openssl pkey -in one.key -aes128 -passout pass:word -out locked.key")
      let busy = try await site.webReceiver()
      let mistakes = [
        ("--web-port 0", 2, "only with --web"), ("--web --web-port 65536", 2, "--web-port"),
        ("--web --stdout", 2, "--stdout"), ("--web --web-cert one.pem", 2, "--web-key"),
        ("--web --web-port \(busy.webPort)", 1, "--web-port"),
        ("--web --web-cert one.pem --web-key two.key", 1, "is not that of the certificate"),
        ("--web --web-cert one.pem --web-key locked.key", 1, "passphrase"),
        ("--web --web-cert one.key --web-key one.key", 1, "holds no certificate"),
        ("--web --web-cert none --web-key one.key", 1, "cannot read none"),
      ]
      for (options, code, words) in mistakes {
        try await site.recv(options.split(separator: " ").map(String.init)).run().expect(code, saying: words)
      }
    }

    @Test func theTerminalShowsACodeThatAScannerReads() async throws {
      let command = ["recv", "--dir", "inbox", "--web", "--web-port", "0", "--port", "0", "--bind", "127.0.0.1"]
      let terminal = try await site.p2pcp(command, at: .receiver).onTerminal(columns: 80).start()
      try await terminal.waitForScreen(/warn[^\0]*SHA-256[^\0]*[0-9a-f]{64}[^\0]*In a browser/)
      let link = try await terminal.waitForScreen(/https:\S+\//)
      let lines = terminal.output.matches(of: /█[█▀▄ ]+█/).map(\.output)
      let rows = lines.flatMap { line in
        ["█▀", "█▄"].map { light in line.map { light.contains($0) ? "0 0 0 " : "1 1 1 " }.joined() }
      }
      let pixels = rows.flatMap { [$0, $0, $0] }.joined(separator: "\n")
      try site.files.write("code.pbm", "P1 \(3 * lines[0].count) \(3 * rows.count)\n\(pixels)\n")
      #expect(try await site.shell("zbarimg --quiet --raw --nodbus code.pbm") == link + "\n")
    }

    @Test func slowClientsHoldUpNobody() async throws {
      try site.files.write("file", noise(1.mebibytes))
      let receiver = try await site.webReceiver()
      let relay = try Relay(to: receiver.webPort)
      relay.stall(afterBytes: 100.kibibytes)
      let slow = try await site.curl([receiver.link(through: relay) + "files/slow", "-T", "file", "--fail"]).start()
      try await relay.waitForStall()
      let beginnings: [[UInt8]] = [[], [22, 3, 1], Array("GET / HTTP/1.1\r\n".utf8)]
      let idlers = try (0..<200).map { try connect(to: receiver, sending: beginnings[$0 % 3]) }

      #expect(try await site.request(receiver.link + "files/quick", "-T", "file").status == 201)
      #expect(idlers[0].wait(until: .readable, by: .now + patience) && receiver.process.threads < 160)
      relay.resume()
      try await slow.finish().expect(0)
    }

    @Test func endsAConnectionThatIsIdleOrHasHugeHeaders() async throws {
      let receiver = try await site.webReceiver(["--timeout", "1"])
      let header = "Padding: " + String(repeating: "x", count: 70_000)
      #expect(try await site.request(receiver.link, "-H", header).status == 431)
      let stalled = try await site.curl([receiver.link + "files/x", "-T", "-"]).with { $0.input = .pipe }.start()
      try await stalled.write("a beginning")
      try await receiver.process.waitForEvent("summary") { $0.number("exit_code") == 5 }
      #expect(try site.inbox() == [])
    }

    @Test func aStartWithoutWebLoadsNoneOfItsLibraries() async throws {
      func libraries(of receiver: Receiver) async throws -> Set<Substring> {
        let maps = try await site.shell("cat /proc/\(receiver.process.id)/maps")
        return Set(maps.matches(of: /libmicrohttpd|libgnutls|libqrencode/).map(\.output))
      }
      #expect(try await libraries(of: site.receiver()) == [])
      #expect(try await libraries(of: site.webReceiver()) == ["libmicrohttpd", "libgnutls"])
    }
  }
}
