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
  private let url: BytePath

  /// In curl's order.
  package static var fromEnvironment: Proxy? {
    ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"].lazy.compactMap { name in
      Machine.environment(name).map { Proxy(variable: name, url: BytePath($0.description.trimmed)) }
    }.first { !$0.url.isEmpty }
  }

  /// Blocks. The connection goes past the proxy if `NO_PROXY` covers the host.
  package func connect(to host: String, port: UInt16, through interface: String?, by deadline: Instant) throws
    -> (socket: Socket, isProxied: Bool)
  {
    guard Curl.isReady, let easy = libcurl.easy_init() else {
      let remedy = Machine.remedy("Install libcurl4.")
      throw Failure(description: "the proxy in \(variable) needs libcurl. \(remedy)", isLasting: true)
    }
    defer { libcurl.easy_cleanup(easy) }
    // libcurl would keep its own TLS with the proxy, and so has no socket to give.
    guard !url.description.lowercased().hasPrefix("https://") else { throw unusable }
    let numbers: [(CURLoption, Int)] = [
      (CURLOPT_NOSIGNAL, 1), (CURLOPT_CONNECT_ONLY, 1), (CURLOPT_HTTPPROXYTUNNEL, 1), (curl_option_quick_exit, 1),
      (CURLOPT_CONNECTTIMEOUT_MS, max(Int((deadline - .now) / .milliseconds(1)), 1)),
    ]
    for (option, value) in numbers { curl_set_number(Curl.table, easy, option, value) }
    curl_set_text(Curl.table, easy, CURLOPT_URL, "http://\(HostPort(host, port: port))")
    _ = url.withCString { curl_set_text(Curl.table, easy, CURLOPT_PROXY, $0) }
    if let interface { curl_set_text(Curl.table, easy, CURLOPT_INTERFACE, "if!" + interface) }

    let outcome = libcurl.easy_perform(easy)
    var (status, number) = (0, curl_socket_t(-1))
    curl_get_number(Curl.table, easy, CURLINFO_HTTP_CONNECTCODE, &status)
    curl_get_socket(Curl.table, easy, &number)
    guard outcome == CURLE_OK else {
      guard outcome != CURLE_UNSUPPORTED_PROTOCOL else { throw unusable }
      let cause = status >= 300 ? "it answers \(status)" : String(cString: libcurl.easy_strerror(outcome)!)
      throw Failure(description: "no way through the proxy in \(variable): \(cause)")
    }
    let socket = Socket(try Descriptor(duplicating: number))
    return (socket, status != 0 || socket.remoteAddress?.port != port)
  }

  private var unusable: Failure {
    Failure(description: "the proxy in \(variable) must start with http://, socks5:// or socks5h://", isLasting: true)
  }
}
