/// `host`, `host:port` or `[address]:port`. Neither part is checked: what is valid depends on the use.
package struct HostPort: CustomStringConvertible {
  package private(set) var host: String
  package private(set) var port: String?
  package private(set) var isBracketed: Bool

  package init(_ host: String, port: UInt16?) {
    (self.host, self.port, isBracketed) = (host, port.map { String($0) }, host.contains(":"))
  }

  /// An IPv6 address without brackets is all host.
  package init(parsing text: String) {
    (host, port, isBracketed) = (text, nil, false)
    if let colon = text.lastIndex(of: ":"), case let head = text[..<colon], text.last != "]" || text.first != "[",
      !head.contains(":") || head.first == "[" && head.last == "]"
    {
      (host, port) = (String(head), String(text[colon...].dropFirst()))
    }
    isBracketed = host.first == "[" && host.last == "]"
    if isBracketed { host = String(host.dropFirst().dropLast()) }
  }

  package var description: String { (isBracketed ? "[\(host)]" : host) + (port.map { ":" + $0 } ?? "") }
}
