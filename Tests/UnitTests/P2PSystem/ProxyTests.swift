import P2PSystem
import Testing

struct ProxyTests {
  private let hosts = ["relay.example.org", "badexample.org", "192.0.2.1", "192.0.3.1", "2001:db8::1"]

  @Test(arguments: [
    ("", []), ("*", [0, 1, 2, 3, 4]), ("example.org", [0]), (" localhost, .EXAMPLE.org. ", [0]), ("*.example.org", [0]),
    ("192.0.2.1", [2]), ("2.1", []), ("192.0.2.0/24 2001:db8::/32", [2, 4]), ("[2001:db8::1]", [4]), ("., /, 1/x", []),
  ])
  func theExceptionsAreReadAsCurlReadsThem(exceptions: String, exempt: [Int]) {
    let variables: [String: BytePath] = ["ALL_PROXY": "socks5://proxy", "NO_PROXY": BytePath(exceptions)]
    #expect(hosts.indices.filter { Proxy(for: hosts[$0]) { variables[$0] } == nil } == exempt)
  }
}
