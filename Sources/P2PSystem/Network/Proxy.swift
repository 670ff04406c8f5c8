import CCurl

/// The HTTP or SOCKS proxy that the environment names for connections which look like HTTPS.
package struct Proxy: Sendable {
  /// It never quotes the variable's value, which may hold a password.
  package struct Failure: Error, CustomStringConvertible {
    package let description: String
    /// Trying again cannot help.
    package var isLasting = false
  }

  private let variable: String
  private let url: String

  /// Nil if `host` needs none. The variables count in curl's order.
  package init?(for host: String, environment: (String) -> BytePath? = Machine.environment) {
    func first(_ names: String...) -> (name: String, value: String)? {
      names.map { ($0, environment($0)?.description.trimmed ?? "") }.first { !$1.isEmpty }
    }
    // libcurl could see to these, but does not tell whether it has, and the static program has no libcurl.
    let exceptions = first("no_proxy", "NO_PROXY")?.value.lowercased().split { $0 == "," || $0.isWhitespace } ?? []
    guard let (name, value) = first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
      !exceptions.contains(where: { Self.covers($0, host) })
    else { return nil }
    (variable, url) = (name, value)
  }

  /// An exception is `*`, a domain, an address or a subnet.
  private static func covers(_ exception: Substring, _ host: String) -> Bool {
    guard let ip = IPAddress(host), exception != "*" else {
      let domain = exception.trimmed { $0 == "." || $0 == "*" }
      return exception == "*" || ("." + host.trimmed { $0 == "." }).hasSuffix("." + domain)
    }
    let parts = exception.split(separator: "/")
    guard let subnet = parts.first.flatMap({ IPAddress(HostPort(parsing: String($0)).host) }),
      let length = parts.count > 1 ? UInt8(parts[1]) : 128
    else { return false }
    return InterfaceAddress(subnet, prefixLength: Int(length), on: "").isNeighbour(of: ip)
  }

  /// Blocks.
  package func connect(to host: String, port: UInt16, through interface: String?, by deadline: Instant) throws -> Socket
  {
    guard Curl.isReady, let easy = libcurl.easy_init() else {
      let remedy = Machine.remedy("Install libcurl4.")
      throw Failure(description: "the proxy in \(variable) needs libcurl. \(remedy)", isLasting: true)
    }
    defer { libcurl.easy_cleanup(easy) }
    // libcurl would keep its own TLS with the proxy, and so has no socket to give.
    guard !url.lowercased().hasPrefix("https://") else { throw unusable }
    let numbers: [(CURLoption, Int)] = [
      (CURLOPT_NOSIGNAL, 1), (CURLOPT_CONNECT_ONLY, 1), (CURLOPT_HTTPPROXYTUNNEL, 1), (curl_option_quick_exit, 1),
      (CURLOPT_CONNECTTIMEOUT_MS, max(Int((deadline - .now) / .milliseconds(1)), 1)),
    ]
    for (option, value) in numbers { curl_set_number(Curl.table, easy, option, value) }
    curl_set_text(Curl.table, easy, CURLOPT_URL, "http://\(HostPort(host, port: port))")
    curl_set_text(Curl.table, easy, CURLOPT_PROXY, url)
    curl_set_text(Curl.table, easy, CURLOPT_NOPROXY, "")
    if let interface { curl_set_text(Curl.table, easy, CURLOPT_INTERFACE, "if!" + interface) }

    let outcome = libcurl.easy_perform(easy)
    var (status, number) = (0, curl_socket_t(-1))
    curl_get_number(Curl.table, easy, CURLINFO_HTTP_CONNECTCODE, &status)
    curl_get_socket(Curl.table, easy, &number)
    guard outcome == CURLE_OK else {
      guard outcome != CURLE_UNSUPPORTED_PROTOCOL else { throw unusable }
      let cause =
        switch status {
        case 407: "it rejects the user name or the password"
        case 403 where port != 443: "it answers 403, as many do for any port but 443"
        case 300...: "it answers \(status)"
        case _ where outcome == CURLE_PROXY: "it refuses the user and the password, or cannot reach the relay"
        default: String(cString: libcurl.easy_strerror(outcome)!)
        }
      throw Failure(description: "cannot connect through the proxy in \(variable): \(cause)")
    }
    return Socket(try Descriptor(duplicating: number))
  }

  private var unusable: Failure {
    Failure(description: "the proxy in \(variable) must start with http://, socks5:// or socks5h://", isLasting: true)
  }
}
