import CCurl
import P2PSystem

/// An http or https URL, read by the parser that will fetch it, so that the two agree on what is a password.
struct HTTPAddress: Sendable {
  /// With its secrets.
  let whole: String
  let withoutLogin: String
  /// Without user, password, query and fragment.
  let shown: String
  private let path: String

  init(_ text: String) throws(HTTPError) {
    guard Curl.isReady else {
      throw HTTPError("libcurl, which reads URLs, is not available. " + Machine.remedy("Run apt install libcurl4."))
    }
    let url = libcurl.url()
    defer { libcurl.url_cleanup(url) }
    func get(_ part: CURLUPart) -> String {
      var value: UnsafeMutablePointer<CChar>?
      defer { libcurl.free(value) }
      _ = libcurl.url_get(url, part, &value, 0)
      return value.map { String(cString: $0) } ?? ""
    }

    let flags = UInt32(CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE | CURLU_URLENCODE)
    let result =
      text.utf8.contains(0) ? CURLUE_MALFORMED_INPUT : libcurl.url_set(url, CURLUPART_URL, text.trimmed, flags)
    guard result == CURLUE_OK else {
      throw HTTPError("the URL is not valid (\(String(cString: libcurl.url_strerror(result)!)))")
    }
    guard ["http", "https"].contains(get(CURLUPART_SCHEME)) else {
      throw HTTPError("only http and https URLs can be read")
    }
    whole = get(CURLUPART_URL)
    path = get(CURLUPART_PATH)
    for part in [CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_OPTIONS] { _ = libcurl.url_set(url, part, nil, 0) }
    withoutLogin = get(CURLUPART_URL)
    for part in [CURLUPART_QUERY, CURLUPART_FRAGMENT] { _ = libcurl.url_set(url, part, nil, 0) }
    shown = printable(get(CURLUPART_URL).utf8)
  }

  /// The last part of the path, decoded. It may hold any byte, a slash included.
  var name: BytePath? {
    let encoded = String(decoding: path.utf8.reversed().prefix { $0 != .slash }.reversed(), as: UTF8.self)
    var count: Int32 = 0
    let decoded = libcurl.easy_unescape(nil, encoded, 0, &count)
    defer { libcurl.free(decoded) }
    return count == 0 ? nil : BytePath(UnsafeRawBufferPointer(start: decoded, count: Int(count)))
  }
}
