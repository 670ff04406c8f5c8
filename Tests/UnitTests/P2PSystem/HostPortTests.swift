import P2PSystem
import Testing

@Suite struct HostPortTests {
  private static let cases: [(String, String, String?)] = [
    ("beta", "beta", nil), ("beta:22", "beta", "22"), ("beta:", "beta", ""), ("fe80::1", "fe80::1", nil),
    ("[::1]", "::1", nil), ("[fe80::1%eth0]:7878", "fe80::1%eth0", "7878"), ("[::1]x", "[::1]x", nil),
  ]

  @Test(arguments: cases) func splitsAndJoins(text: String, host: String, port: String?) {
    let parts = HostPort(parsing: text)
    #expect(parts.host == host && parts.port == port && parts.description == text)
  }

  @Test func bracketsOnlyIPv6() {
    #expect(["::1", "192.0.2.1"].map { HostPort($0, port: 1).description } == ["[::1]:1", "192.0.2.1:1"])
  }
}
