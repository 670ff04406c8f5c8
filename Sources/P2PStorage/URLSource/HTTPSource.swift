import P2PSystem

/// Why a URL cannot be read. It never holds any part of the URL: whoever catches it adds `shownURL`.
package struct HTTPError: Error, Equatable, CustomStringConvertible {
  package let description: String

  init(_ description: String) { self.description = description }

  init(status: Int) {
    let meanings = [
      401: "a user name or password is missing or wrong", 403: "forbidden", 404: "not found",
      407: "the proxy wants a user name and password", 410: "gone", 429: "too many requests", 503: "unavailable",
    ]
    self.init("the server answered with HTTP status \(status)" + (meanings[status].map { " (\($0))" } ?? ""))
  }

  static let cancelled = HTTPError("the download was cancelled")
  static let cutShort = HTTPError("the download was cut short")
}

/// The contents of an http or https URL, fetched no faster than they are read.
///
/// Every call but `cancel` may block, and belongs to one thread at a time.
package final class HTTPSource: @unchecked Sendable {
  package struct Head: Equatable, Sendable {
    package let size: UInt64?
    package let modified: Timestamp?
    /// A strong ETag, or a Last-Modified that is strong. Without one there is no resume.
    package let validator: String?
  }

  private let settings: HTTPRequest.Settings
  private let isCancelled = Locked(false)
  private var request: HTTPRequest?
  /// The version that `open` met, of which all later bytes must be.
  private var version = HTTPHeaders()
  private var size: UInt64?
  private var position: UInt64 = 0
  private var requestStart: UInt64 = 0

  /// `timeout` bounds each wait: for the headers, and for the next bytes. The environment names the authorities to
  /// trust, as it does for the curl tool.
  package init(url: String, timeout: Duration, environment: (String) -> BytePath? = Machine.environment) throws {
    let bundle = environment("CURL_CA_BUNDLE")
    settings = HTTPRequest.Settings(
      address: try HTTPAddress(url), timeout: timeout, authorityFile: bundle ?? environment("SSL_CERT_FILE"),
      authorityFolder: bundle == nil ? environment("SSL_CERT_DIR") : nil, cancellation: try Wakeup())
  }

  /// The decoded last part of the URL's path, which need not be a valid file name.
  package static func name(of url: String) -> BytePath? { (try? HTTPAddress(url))?.name }

  /// Without libcurl nothing is known of a URL, and `init` says what is missing.
  package static func isMalformed(_ url: String) -> Bool { Curl.isReady && (try? HTTPAddress(url)) == nil }

  /// What is fetched, whoever logs in. Its query may hold a secret.
  package var urlWithoutLogin: String { settings.address.withoutLogin }

  /// Without user, password and query.
  package var shownURL: String { settings.address.shown }

  /// Starts from the first byte, of whichever version the server has now.
  package func open() throws -> Head {
    let (request, status) = try send(headers: [])
    guard status == 200 || status == 203 else { throw HTTPError(status: status) }
    (version, size) = (request.headers, request.length)
    (self.request, position, requestStart) = (request, 0, 0)
    return Head(size: size, modified: version.modified, validator: version.validator)
  }

  /// Goes on at `offset` of the version that `open` met. After false, only `open` gives something to read again.
  package func resume(at offset: UInt64) throws -> Bool {
    request = nil
    guard let validator = version.validator, offset <= size ?? .max else { return false }
    if offset == size {
      position = offset
      return true
    }
    // The URL as given, since the target of a redirect is often signed for a short time.
    let (request, status) = try send(headers: ["Range: bytes=\(offset)-", "If-Range: \(validator)"])
    guard [200, 203, 206, 412, 416].contains(status) else { throw HTTPError(status: status) }
    guard status == 206, let range = request.headers.range, range.start == offset, range.total == size ?? range.total,
      !request.headers.contradict(version)
    else { return false }
    size = range.total
    (self.request, position, requestStart) = (request, offset, offset)
    return true
  }

  /// Waits for some bytes and returns their count: 0 only when all have come. `buffer` must not be empty.
  package func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    precondition(!buffer.isEmpty)
    while true {
      if isCancelled.value { throw HTTPError.cancelled }
      if position == size { return 0 }
      guard let body = try request?.read(into: buffer) else { throw HTTPError.cutShort }
      switch body {
      case .bytes(let count):
        position += UInt64(count)
        guard position <= size ?? .max else { throw HTTPError("the server sent more than it announced") }
        return count
      case .end where size == nil: return 0
      case .end: try recover(from: .cutShort)
      case .broken(let cause): try recover(from: cause)
      }
    }
  }

  /// Makes the present call, and all later ones, throw.
  package func cancel() {
    isCancelled.value = true
    settings.cancellation.signal()
  }

  private func recover(from cause: HTTPError) throws {
    guard position > requestStart else { throw cause }
    guard try resume(at: position) else {
      throw HTTPError("\(cause), and the server cannot resume it or its file has changed")
    }
  }

  private func send(headers: [String]) throws(HTTPError) -> (HTTPRequest, status: Int) {
    if isCancelled.value { throw .cancelled }
    request = nil
    let request = try HTTPRequest(settings, headers: headers)
    return (request, try request.waitForStatus())
  }
}
