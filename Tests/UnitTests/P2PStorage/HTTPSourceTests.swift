import P2PStorage
import P2PSystem
import TestSupport
import Testing

struct HTTPSourceTests {
  private static let modified = Timestamp(seconds: 1_700_000_000)

  private let contents: [UInt8]

  init() {
    var random = SeededGenerator(seed: 1)
    contents = random.bytes(700_000)
  }

  @Test func readsTheWholeHoweverItIsFramed() async throws {
    let server = try await serve()
    for (query, size) in [("", 700_000), ("length=chunked", nil), ("length=none", nil), ("redirect=/file", 700_000)]
      as [(String, UInt64?)]
    {
      let source = try HTTPSource(url: server.url("file?" + query), timeout: patience)
      let head = try await source.opened()
      #expect(head.size == size && head.modified == Self.modified && head.validator?.contains("700000") == true)
      #expect(try await source.rest(in: 10_000) == contents, "\(query)")
    }
    try server.files.write("empty", "")
    #expect(try await fetch(server.url("empty")).isEmpty)
  }

  @Test func aFailureNamesItsCauseAndNoSecret() async throws {
    let server = try await serve()
    for (target, cause) in [
      ("missing?", "404"), ("file?status=500", "500"), ("file?status=204", "204"), ("file?status=304", "304"),
      ("file?login=ada:other", "password"), ("file?redirect=again", "redirects more than"),
      ("file?redirect=file://\(server.files["file"])", "not http or https"),
      ("file?cut=1000&ranges=no", "cut short"), ("file?cut=1000&validator=none", "cut short"),
      ("file?cut=1000&length=chunked&validator=weak", "cut short"), ("file?cut=1000&ranges=shifted", "cut short"),
      ("file?cut=0", "cut short"),
    ] {
      let url = server.url(target + "&token=secret", login: "ada:secret")
      let error = await #expect(throws: HTTPError.self, "\(target)") { try await fetch(url).count }
      #expect(error?.description.contains(cause) == true && error?.description.contains("secret") == false, "\(target)")
    }
  }

  @Test func aPasswordGoesOnlyToItsOwnServer() async throws {
    let (server, other) = (try await serve(), try await serve())
    #expect(try await fetch(server.url("file?login=ada:p@ss", login: "ada:p%40ss")) == contents)
    let redirect = server.url("file?redirect=" + other.url("file?login=ada:secret"), login: "ada:secret")
    let error = await #expect(throws: HTTPError.self) { try await fetch(redirect).count }
    #expect(error?.description.contains("401") == true)
  }

  @Test(arguments: ["", "&validator=date", "&length=chunked"])
  func aBodyCutShortIsResumed(query: String) async throws {
    let server = try await serve()
    #expect(try await fetch(server.url("file?cut=300000" + query)) == contents)
    #expect(try server.ranges() == ["-", "bytes=300000-", "bytes=600000-"])
  }

  @Test func resumesWithinTheFile() async throws {
    let server = try await serve()
    let source = try HTTPSource(url: server.url("file"), timeout: patience)
    _ = try await source.opened()
    for offset in [123, 700_000, 0] {
      #expect(try await source.resumed(at: UInt64(offset)))
      #expect(try await source.rest() == Array(contents[offset...]))
    }
    #expect(try await !source.resumed(at: 700_001))
  }

  @Test func twoVersionsAreNeverJoined() async throws {
    let server = try await serve()
    let sources = try ["", "&validator=date", "&ranges=blind", "&validator=date&ranges=blind"].map {
      try HTTPSource(url: server.url("file?cut=1000" + $0), timeout: patience)
    }
    for source in sources { #expect(try await source.opened().validator != nil) }
    try server.files.write("file", contents.reversed())
    for source in sources {
      let error = await #expect(throws: HTTPError.self) { try await source.rest().count }
      #expect(error?.description.contains("changed") == true)
      #expect(try await !source.resumed(at: 5))
    }
  }

  @Test func aDateIsNoValidatorWhileTheFileCanChangeWithinIt() async throws {
    let server = try await serve()
    try server.files.open().setModified(of: "file", Timestamp(seconds: Timestamp.now.seconds + 600))
    #expect(try await HTTPSource(url: server.url("file?validator=date"), timeout: patience).opened().validator == nil)
  }

  @Test func aCertificateMustBeTrusted() async throws {
    let server = try await serve(tls: true)
    let error = await #expect(throws: HTTPError.self) { try await fetch(server.url("file")).count }
    #expect(error?.description.contains("certificate is not trusted") == true)
    for variable in ["CURL_CA_BUNDLE", "SSL_CERT_FILE"] {
      let fetched = try await fetch(server.url("file?cut=400000"), environment: [variable: server.certificate])
      #expect(fetched == contents)
    }
  }

  @Test(arguments: ["stall=-1", "stall=1000"])
  func silenceEndsByTimeoutOrCancellation(query: String) async throws {
    let server = try await serve()
    let source = try HTTPSource(url: server.url("file?" + query), timeout: .forever)
    let reading = Task { try await (source.opened(), source.rest()).1.count }
    try await waitUntil("the request") { (try? server.ranges()) == ["-"] }
    let error = await #expect(throws: HTTPError.self) {
      try await fetch(server.url("file?" + query), timeout: .milliseconds(200)).count
    }
    #expect(error?.description.contains("in time") == true)
    source.cancel()
    #expect(
      await #expect(throws: HTTPError.self) { try await reading.value }?.description.contains("cancelled") == true)
  }

  private func serve(tls: Bool = false) async throws -> WebServer {
    let server = try await WebServer(tls: tls)
    try server.files.write("file", contents)
    try server.files.open().setModified(of: "file", Self.modified)
    return server
  }

  private func fetch(_ url: String, timeout: Duration = patience, environment: [String: String] = [:]) async throws
    -> [UInt8]
  {
    let source = try HTTPSource(url: url, timeout: timeout) { environment[$0].map { BytePath($0) } }
    _ = try await source.opened()
    return try await source.rest()
  }
}

extension HTTPSource {
  fileprivate func opened() async throws -> Head { try await offload("test") { try self.open() } }
  fileprivate func resumed(at offset: UInt64) async throws -> Bool {
    try await offload("test") { try self.resume(at: offset) }
  }

  fileprivate func rest(in pieceSize: Int = 1 << 20) async throws -> [UInt8] {
    try await offload("test") {
      let buffer = Buffer(size: pieceSize)
      var bytes: [UInt8] = []
      while case let count = try self.read(into: buffer.bytes), count > 0 { bytes += buffer.prefix(count) }
      return bytes
    }
  }
}
