import TestSupport
import Testing

/// What a server is asked, and which of its answers are refused.
@Suite(.takesTurns) struct URLRequestTests {
  let site: Site
  let server: WebServer

  init() async throws { (site, server) = try await (Site(), WebServer()) }

  @Test func headersThatBreakOffReplaceNothing() async throws {
    try site.files.write("inbox/file", "good")
    try await site.transfer([server.url("file?head=cut")]).expect(1, saying: "cut short")
    #expect(try site.inbox() == ["file"] && site.files.text("inbox/file") == "good")
  }

  @Test(arguments: [("a%20b[1].txt?echo=1", "a b[1].txt"), ("f?sig=a%2Fb&x[]=1&echo=1", "f")])
  func theServerGetsTheURLAsItWasTyped(target: String, name: String) async throws {
    try await site.transfer([server.url(target, login: "ada:p%40ss^")]).expect(0)
    #expect(try site.files.text("inbox/" + name) == "/\(target)\nada:p@ss^\nidentity\n")
  }

  @Test func aRedirectMayLeadToHTTPSAndNeverAwayFromIt() async throws {
    let secure = try await WebServer(tls: true)
    for end in [server, secure] { try end.files.write("file", "text") }
    let receiver = try await site.receiver()
    func fetch(_ url: String) async throws -> Child.Outcome {
      try await site.send([url], to: receiver.address).setting("SSL_CERT_FILE", to: secure.certificate).run()
    }
    let downgrade = secure.url("file?redirect=" + server.url("file"))
    try await fetch(downgrade).expect(1, saying: "from https")
    try await fetch(server.url("file?redirect=" + downgrade)).expect(1, saying: "from https")
    #expect(try site.inbox() == [])
    try await fetch(server.url("file?redirect=" + secure.url("file"))).expect(0)
    #expect(try site.files.text("inbox/file") == "text")
  }
}
