import CCurl
import P2PSystem

/// One GET, with its redirects.
///
/// libcurl moves only while somebody waits here, and only until it has something: that is the back pressure.
final class HTTPRequest {
  struct Settings {
    let address: HTTPAddress
    let timeout: Duration
    let authorityFile: BytePath?
    let authorityFolder: BytePath?
    /// Becomes readable to end a wait.
    let cancellation: Wakeup
  }

  enum Body {
    case bytes(Int)
    case end
    case broken(HTTPError)
  }

  private static let mostRedirects = 20

  private(set) var headers = HTTPHeaders()
  private let settings: Settings
  private let multi: UnsafeMutableRawPointer
  private let easy: UnsafeMutableRawPointer
  private let errorText = Buffer(size: Int(CURL_ERROR_SIZE))
  private var requestHeaders: UnsafeMutablePointer<curl_slist>?
  private var hasHead = false
  private var hasUsedTLS = false
  private var outcome: CURLcode?
  /// Where the body goes during a `read`. What comes outside one, or does not fit, waits in `overflow`.
  private var room = UnsafeMutableRawBufferPointer(start: nil, count: 0)
  private var overflow: ArraySlice<UInt8> = []

  init(_ settings: Settings, headers: [String]) throws(HTTPError) {
    guard let multi = libcurl.multi_init(), let easy = libcurl.easy_init() else {
      throw HTTPError("libcurl could not start")
    }
    (self.settings, self.multi, self.easy) = (settings, multi, easy)
    // With no word on the coding, a server may choose any, and the file would arrive compressed.
    for header in headers + ["Accept-Encoding: identity"] {
      requestHeaders = libcurl.slist_append(requestHeaders, header)
    }
    configure()
    _ = libcurl.multi_add_handle(multi, easy)
  }

  deinit {
    _ = libcurl.multi_remove_handle(multi, easy)
    libcurl.easy_cleanup(easy)
    _ = libcurl.multi_cleanup(multi)
    libcurl.slist_free_all(requestHeaders)
  }

  var length: UInt64? {
    var length: curl_off_t = -1
    curl_get_size(Curl.table, easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length)
    return UInt64(exactly: length)
  }

  /// Waits for the headers of the last response, and returns its status.
  func waitForStatus() throws(HTTPError) -> Int {
    try wait { hasHead }
    if !hasHead, let outcome, outcome != CURLE_OK, outcome != CURLE_HTTP_RETURNED_ERROR { throw error(outcome) }
    // To libcurl, a connection that closes amid the headers has brought an empty body.
    guard hasHead || !(200..<300).contains(status) else { throw .cutShort }
    return status
  }

  /// Throws on silence and cancellation. A broken connection is an answer, since another may do better.
  func read(into buffer: UnsafeMutableRawBufferPointer) throws(HTTPError) -> Body {
    room = buffer
    defer { room = buffer.part(from: 0, count: 0) }
    let waiting = overflow
    overflow = waiting.dropFirst(waiting.withUnsafeBytes(fillRoom))
    try wait { room.count < buffer.count }
    // A step gives as little as one TLS record.
    var before = buffer.count
    while outcome == nil, !room.isEmpty, room.count < before {
      before = room.count
      step()
    }
    if room.count < buffer.count { return .bytes(buffer.count - room.count) }
    return outcome.flatMap { $0 == CURLE_OK ? nil : .broken(error($0)) } ?? .end
  }

  private func configure() {
    let web = Int(CURLPROTO_HTTP | CURLPROTO_HTTPS)
    let numbers: [(CURLoption, Int)] = [
      (CURLOPT_NOSIGNAL, 1), (CURLOPT_FAILONERROR, 1), (CURLOPT_SUPPRESS_CONNECT_HEADERS, 1),
      (CURLOPT_PROTOCOLS, web), (CURLOPT_REDIR_PROTOCOLS, web),
      (CURLOPT_FOLLOWLOCATION, 1), (CURLOPT_MAXREDIRS, Self.mostRedirects),
      // One download gains nothing from HTTP/2, and libcurl's window for it is larger than our memory budget.
      (CURLOPT_HTTP_VERSION, Int(CURL_HTTP_VERSION_1_1)), (CURLOPT_BUFFERSIZE, 256 << 10),
      // Or cleaning up would wait for a name look-up that hangs.
      (curl_option_quick_exit, 1),
    ]
    for (option, value) in numbers { curl_set_number(Curl.table, easy, option, value) }
    curl_set_text(Curl.table, easy, CURLOPT_URL, settings.address.whole)
    curl_set_text(Curl.table, easy, CURLOPT_USERAGENT, "p2pcp")
    _ = settings.authorityFile?.withCString { curl_set_text(Curl.table, easy, CURLOPT_CAINFO, $0) }
    _ = settings.authorityFolder?.withCString { curl_set_text(Curl.table, easy, CURLOPT_CAPATH, $0) }
    curl_set_pointer(Curl.table, easy, CURLOPT_HTTPHEADER, requestHeaders)
    curl_set_pointer(Curl.table, easy, CURLOPT_ERRORBUFFER, errorText.bytes.baseAddress)

    curl_set_pointer(Curl.table, easy, CURLOPT_HEADERDATA, Unmanaged.passUnretained(self).toOpaque())
    curl_set_callback(Curl.table, easy, CURLOPT_HEADERFUNCTION) { start, _, count, context in
      Unmanaged<HTTPRequest>.fromOpaque(context!).takeUnretainedValue()
        .receive(line: String(decoding: UnsafeRawBufferPointer(start: start, count: count), as: UTF8.self))
      return count
    }
    curl_set_pointer(Curl.table, easy, CURLOPT_WRITEDATA, Unmanaged.passUnretained(self).toOpaque())
    curl_set_callback(Curl.table, easy, CURLOPT_WRITEFUNCTION) { start, _, count, context in
      Unmanaged<HTTPRequest>.fromOpaque(context!).takeUnretainedValue()
        .receive(body: UnsafeRawBufferPointer(start: start, count: count))
      return count
    }
  }

  private var status: Int {
    var status = 0
    curl_get_number(Curl.table, easy, CURLINFO_RESPONSE_CODE, &status)
    return status
  }

  private func receive(line: String) {
    guard !hasHead else { return }
    if line.hasPrefix("HTTP/") {
      headers = HTTPHeaders()
      keepToTLSOnceUsed()
    } else if line.allSatisfy(\.isNewline) {
      hasHead = (200..<300).contains(status)
    } else {
      headers.add(line: line)
    }
  }

  private func keepToTLSOnceUsed() {
    var scheme: UnsafePointer<CChar>?
    curl_get_text(Curl.table, easy, CURLINFO_SCHEME, &scheme)
    guard scheme.map({ String(cString: $0).lowercased() }) == "https" else { return }
    hasUsedTLS = true
    curl_set_number(Curl.table, easy, CURLOPT_REDIR_PROTOCOLS, Int(CURLPROTO_HTTPS))
  }

  private func receive(body: UnsafeRawBufferPointer) {
    hasHead = true
    overflow.append(contentsOf: body.part(from: fillRoom(with: body)))
  }

  private func fillRoom(with bytes: UnsafeRawBufferPointer) -> Int {
    let count = min(bytes.count, room.count)
    room.copyMemory(from: bytes.part(from: 0, count: count))
    room = room.part(from: count)
    return count
  }

  private func wait(until isDone: () -> Bool) throws(HTTPError) {
    let deadline = Instant.now + settings.timeout
    var cancellation = curl_waitfd(
      fd: settings.cancellation.descriptor.number, events: Int16(CURL_WAIT_POLLIN), revents: 0)
    while !isDone(), outcome == nil {
      step()
      if isDone() || outcome != nil { return }
      let left = deadline - Instant.now
      guard left > .zero else { throw HTTPError("the server did not answer in time") }
      _ = libcurl.multi_poll(multi, &cancellation, 1, Int32(min(left / .milliseconds(1), 60_000).rounded(.up)), nil)
      if cancellation.revents != 0 { throw .cancelled }
    }
  }

  private func step() {
    var count: Int32 = 0
    if libcurl.multi_perform(multi, &count) != CURLM_OK { outcome = CURLE_FAILED_INIT }
    if let message = libcurl.multi_info_read(multi, &count) { outcome = message.pointee.data.result }
  }

  /// libcurl's longer text is used only where it is known to hold no part of a URL, the proxy's included.
  private func error(_ code: CURLcode) -> HTTPError {
    let summary = String(cString: libcurl.easy_strerror(code)!)
    var systemCode = 0
    curl_get_number(Curl.table, easy, CURLINFO_OS_ERRNO, &systemCode)
    return switch code {
    case CURLE_PARTIAL_FILE: .cutShort
    case CURLE_UNSUPPORTED_PROTOCOL where (300..<400).contains(status):
      HTTPError(
        "the server redirects "
          + (hasUsedTLS ? "from https to a URL that is not encrypted" : "to a URL that is not http or https"))
    case CURLE_TOO_MANY_REDIRECTS: HTTPError("the server redirects more than \(Self.mostRedirects) times")
    case CURLE_PEER_FAILED_VERIFICATION:
      HTTPError(
        "the server's certificate is not trusted (\(printable(errorText.bytes.prefix { $0 != 0 }))); "
          + "CURL_CA_BUNDLE can name a file of authorities to trust")
    case CURLE_COULDNT_CONNECT where systemCode != 0, CURLE_RECV_ERROR where systemCode != 0:
      HTTPError("\(summary): \(SystemError(Int32(truncatingIfNeeded: systemCode)))")
    default: HTTPError(summary)
    }
  }
}
