import CCurl
import P2PSystem

/// The header fields that tell which version of a resource a response holds, and which part of it.
struct HTTPHeaders {
  private var entityTag: String?
  private var lastModified: String?
  private var date: String?
  private var contentRange: String?

  mutating func add(line: String) {
    let name = line.prefix { $0 != ":" }
    let value = line.dropFirst(name.count + 1).trimmed
    switch name.lowercased() {
    case "etag": entityTag = value
    case "last-modified": lastModified = value
    case "date": date = value
    case "content-range": contentRange = value
    default: break
    }
  }

  var modified: Timestamp? { lastModified.flatMap(Self.time) }

  /// What `If-Range` may carry (RFC 9110, 13.1.5). A date serves only if its second was over when the response left.
  var validator: String? {
    var candidate: String?
    if let entityTag {
      if !entityTag.isEmpty, !entityTag.hasPrefix("W/") { candidate = entityTag }
    } else if let modified, let sent = date.flatMap(Self.time), sent.seconds > modified.seconds {
      candidate = lastModified
    }
    return candidate.flatMap { $0.utf8.allSatisfy { (0x20...0x7E).contains($0) } ? $0 : nil }
  }

  /// Some servers honour `Range` and ignore `If-Range`.
  func contradict(_ first: HTTPHeaders) -> Bool {
    first.entityTag == nil
      ? lastModified != nil && modified != first.modified : entityTag != nil && entityTag != first.entityTag
  }

  /// From `bytes 100-199/200`.
  var range: (start: UInt64, total: UInt64)? {
    guard let words = contentRange?.lowercased().split(whereSeparator: " -/".contains), words.count == 4,
      words[0] == "bytes", let start = UInt64(words[1]), let total = Int64(words[3]), start < total
    else { return nil }
    return (start, UInt64(total))
  }

  private static func time(_ text: String) -> Timestamp? {
    let seconds = libcurl.getdate(text, nil)
    return seconds == -1 ? nil : Timestamp(seconds: Int64(seconds))
  }
}
