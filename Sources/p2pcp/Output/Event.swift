import FoundationEssentials
import P2PSystem

/// One line of `--json`. Written by hand: fields keep their order, and a million entries cost little.
struct Event {
  typealias Fields = KeyValuePairs<String, any JSONValue>

  /// Where a listener's peer has come from.
  struct Origin {
    let address: String?
    let fingerprint: String?
  }

  private var members = ""

  init(_ name: String, peer: String? = nil, _ fields: Fields) {
    members = "\"event\":" + name.json
    if let peer { add(["peer": peer]) }
    add(fields)
  }

  var line: String { line(at: .now) }

  func line(at time: Timestamp) -> String { "{" + members + ",\"time\":\"" + time.rfc3339 + "\"}" }

  mutating func add(_ origin: Origin?) {
    if let origin { add(["address": origin.address, "fingerprint": origin.fingerprint]) }
  }

  mutating func add(_ fields: Fields) {
    for (key, value) in fields { members += ",\"\(key)\":\(value.json)" }
  }

  /// JSON cannot hold a name that is not UTF-8, so such a one comes twice: repaired, and exact.
  mutating func add(path: [UInt8], as key: String = "path") {
    if let text = String(validating: path, as: UTF8.self) { return add([key: text]) }
    add([key: String(decoding: path, as: UTF8.self), key + "_base64": Data(path).base64EncodedString()])
  }
}

protocol JSONValue {
  var json: String { get }
}

extension String: JSONValue {
  /// Also escapes what JSON allows but a terminal would obey.
  var json: String {
    var text = "\""
    for scalar in unicodeScalars {
      switch scalar {
      case "\"", "\\": text += "\\\(scalar)"
      case " "..."~": text.unicodeScalars.append(scalar)
      case _ where printable(scalar.utf8).utf8.first != UInt8(ascii: "\\"): text.unicodeScalars.append(scalar)
      default: text += "\\u" + [UInt8(scalar.value >> 8), UInt8(scalar.value & 0xFF)].hex
      }
    }
    return text + "\""
  }
}

extension Int: JSONValue {
  var json: String { String(self) }
}

extension Bool: JSONValue {
  var json: String { String(self) }
}

extension Double: JSONValue {
  var json: String { (self * 1000).isFinite ? String((self * 1000).rounded() / 1000) : "null" }
}

extension Optional: JSONValue where Wrapped: JSONValue {
  var json: String { self?.json ?? "null" }
}

extension Array: JSONValue where Element: JSONValue {
  var json: String { "[" + map(\.json).joined(separator: ",") + "]" }
}
