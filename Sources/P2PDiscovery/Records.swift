import P2PSystem

/// A name in DNS. Its labels may hold dots and spaces, and the case of ASCII letters makes no difference.
struct DomainName: Hashable {
  let labels: [String]
  /// As Avahi takes it: every byte but a letter or digit is a backslash and three digits.
  let escaped: String

  init(labels: [String]) {
    self.labels = labels
    escaped = labels.map { $0.utf8.map(Self.escape).joined() }.joined(separator: ".")
  }

  /// Reads a name from a record's data. Nil for one that could not be asked about.
  init?(wire: ArraySlice<UInt8>) {
    let labels = countedStrings(in: wire).prefix { !$0.isEmpty }
    guard !labels.isEmpty, labels.allSatisfy({ $0.count <= ServiceName.longest && !$0.contains(0) }) else { return nil }
    self.init(labels: labels.map { String(decoding: $0, as: UTF8.self) })
  }

  /// As in a record's data.
  var wire: [UInt8] { labels.flatMap { [UInt8($0.utf8.count)] + $0.utf8 } + [0] }

  static func == (left: Self, right: Self) -> Bool { left.escaped == right.escaped }
  func hash(into hasher: inout Hasher) { hasher.combine(escaped) }

  private static func escape(_ byte: UInt8) -> String {
    byte.isLetterOrDigit ? String(Unicode.Scalar(byte)).lowercased() : "\\" + ("00" + String(byte)).suffix(3)
  }
}

struct Question: Hashable {
  enum Kind: UInt16 {
    case ipv4 = 1
    case instances = 12
    case info = 16
    case ipv6 = 28
    case location = 33
  }

  let kind: Kind
  let name: DomainName
}

/// One answer, as heard on one interface over one IP version.
struct Record: Equatable {
  let interface: Int32
  let transport: Int32
  let data: [UInt8]

  /// Of a PTR record.
  var instanceName: String? { DomainName(wire: data[...])?.labels.first }

  /// Of an SRV record.
  var location: (host: DomainName, port: UInt16)? {
    DomainName(wire: data.dropFirst(6)).map { ($0, UInt16(data[4]) << 8 | UInt16(data[5])) }
  }

  /// Of an A or AAAA record. A link-local address means something only with the interface that heard it.
  func address(port: UInt16) -> SocketAddress? {
    IPAddress(bytes: data).flatMap { SocketAddress($0, port: port, on: String(interface)) }
  }
}

/// Splits strings that each follow a byte with their length, as in names and TXT records. One cut short is dropped.
func countedStrings(in bytes: ArraySlice<UInt8>) -> [ArraySlice<UInt8>] {
  var rest = bytes
  var strings: [ArraySlice<UInt8>] = []
  while let length = rest.popFirst().map(Int.init), length <= rest.count {
    strings.append(rest.prefix(length))
    rest = rest.dropFirst(length)
  }
  return strings
}

extension UInt8 {
  var isLetterOrDigit: Bool { (0x30...0x39).contains(self) || (0x61...0x7A).contains(self | 0x20) }
}
