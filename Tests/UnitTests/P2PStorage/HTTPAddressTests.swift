import P2PStorage
import P2PSystem
import Testing

/// Nothing here is fetched.
struct HTTPAddressTests {
  @Test(
    arguments: [
      ("https://host.test/a/image.iso?x=/y#z", "image.iso"), ("HTTP://host.test/my%20file", "my file"),
      (" http://host.test/my café\r\n", "my café"),
      ("http://host.test/a%2Fb%ff+", BytePath("a/b".utf8 + [0xFF, 0x2B])),
      ("http://host.test/100%", "100%"), ("http://host.test/a/", nil), ("http://user:word@host.test?q", nil),
    ] as [(String, BytePath?)])
  func theNameIsTheDecodedLastPart(url: String, name: BytePath?) {
    #expect(HTTPSource.name(of: url) == name)
  }

  @Test func theShownURLHasNoSecrets() throws {
    let source = try HTTPSource(url: "https://ada:secret@host.test:8443/a?token=secret#secret", timeout: .seconds(1))
    #expect(source.shownURL == "https://host.test:8443/a")
  }

  @Test(arguments: [
    "file:///secret", "ftp://ada:secret@host.test/a", "http://ada:secret/@host.test/", "http://", "host.test/secret",
    "http://host.test/a\r\nsecret: 1", "http://host.test/a\0secret",
  ])
  func anotherKindOfURLIsRefusedWithoutBeingRepeated(url: String) {
    let error = #expect(throws: HTTPError.self) { try HTTPSource(url: url, timeout: .seconds(1)) }
    #expect(error?.description.contains("secret") == false)
  }
}
