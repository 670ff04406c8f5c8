import TestSupport
import Testing

extension Web {
  /// The process is short of descriptors or memory.
  @Suite struct ShortageTests {
    private let site: Site

    init() throws { site = try Site() }

    @Test func uploadsWaitForDescriptors() async throws {
      let receiver = try await Receiver(site.recv(["--web", "--web-port", "0"]).under(["prlimit", "--nofile=1024"]))
      // No upload ends before all have begun.
      let script = """
        import http.client, ssl, sys, urllib.parse
        link, context = urllib.parse.urlparse(sys.argv[1]), ssl._create_unverified_context()
        clients = [http.client.HTTPSConnection(link.netloc, context=context) for _ in range(125)]
        for number, client in enumerate(clients):
            client.request("PUT", f"{link.path}files/a/b/{number}", b"01", {"Content-Length": "4"})
        for client in clients:
            client.send(b"23")
        print({answer.read().decode() or answer.status for answer in [client.getresponse() for client in clients]})
        """
      #expect(try await site.python(script, receiver.link) == "{201}\n")
      #expect(try await site.shell("cat inbox/a/b/*") == String(repeating: "0123", count: 125))
    }

    @Test(arguments: ["?poll,ppoll:error=ENOMEM", "accept4:error=ENFILE", "fcntl:error=EMFILE"])
    func thePortOutlastsAFailedCall(failure: String) async throws {
      let receiver = try await site.webReceiver()
      #expect(try await site.request(receiver.link).status == 200)
      let thread = try await site.shell("grep -lx web /proc/\(receiver.process.id)/task/*/comm | sort -V | head -1")
      let id = String(thread.split(separator: "/")[3])
      let tracer = try await Command(["strace", "-p", id, "-e", "inject=\(failure):when=1..3"]).start()
      try await tracer.waitForErrors(containing: "attached")
      #expect(try await site.request(receiver.link).status == 200)
      try await tracer.waitForErrors(containing: "INJECTED")
    }
  }
}
