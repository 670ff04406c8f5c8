internal import CCurl

/// libcurl's calls. An `HTTPAddress` exists only if the library `isReady`, and every use begins with one.
enum Curl {
  nonisolated(unsafe) static let table = UnsafeMutablePointer<curl_calls>.allocate(capacity: 1)
  static let isReady = curl_load(table) && libcurl.global_init(curl_global_default) == CURLE_OK
}

var libcurl: curl_calls { Curl.table.pointee }
