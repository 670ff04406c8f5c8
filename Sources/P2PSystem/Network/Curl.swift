import CCurl

/// libcurl's calls, for use only if the library `isReady`.
package enum Curl {
  nonisolated(unsafe) package static let table = UnsafeMutablePointer<curl_calls>.allocate(capacity: 1)
  package static let isReady = curl_load(table) && libcurl.global_init(curl_global_default) == CURLE_OK
}

package var libcurl: curl_calls { Curl.table.pointee }
