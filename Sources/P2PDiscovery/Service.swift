internal import CAvahi
import P2PSystem

/// Something cannot be advertised or looked for.
package struct DiscoveryError: Error, Equatable, CustomStringConvertible {
  package let description: String

  init(_ description: String) { self.description = description }
}

/// A kind of service: `p2pcp` stands for `_p2pcp._tcp`.
package struct ServiceType: Sendable {
  private let labels: [String]

  /// The rules are those of RFC 6335.
  package init(_ name: String) throws(DiscoveryError) {
    let words = name.split(separator: "-", omittingEmptySubsequences: false)
    guard name.utf8.count <= 15, name.contains(where: \.isLetter),
      words.allSatisfy({ !$0.isEmpty && $0.utf8.allSatisfy(\.isLetterOrDigit) })
    else {
      throw DiscoveryError(
        "\"\(printable(name.utf8))\" is not a service type: use at most 15 letters and digits, "
          + "with single hyphens between them")
    }
    labels = ["_" + name, "_tcp"]
  }

  var text: String { labels.joined(separator: ".") }
  var domain: DomainName { DomainName(labels: labels + ["local"]) }
  /// The subtype under which its instances answer a `PeriodicQuery`.
  var periodicQuery: DomainName { DomainName(labels: ["_here", "_sub"] + domain.labels) }
}

package enum ServiceName {
  static let longest = 63
  /// How the names start under which the members of a group are advertised. No listener's name has a colon.
  package static let memberPrefix = "member:"

  /// `beta #2` after `beta`, and so on. A long name is shortened to make room for the number.
  static func alternative(to name: String) -> String {
    let text: UnsafeMutablePointer<CChar> = avahi_alternative_service_name(name)
    defer { avahi_free(text) }
    return String(cString: text)
  }

  /// In lower case, the names that a service which asks for `name` may have after collisions, and `name` itself.
  package static func variants(of name: String) -> Set<String> {
    guard (try? check(name)) != nil else { return [name.lowercased()] }
    return Set(sequence(first: name) { alternative(to: $0) }.prefix(Survey.mostServices).map { $0.lowercased() })
  }

  /// `beta` for `beta #2`. Nil for a name that no collision has made.
  package static func original(of name: String) -> String? {
    guard let space = name.lastIndex(of: " "), case let original = String(name[..<space]) else { return nil }
    return variants(of: original).contains(name.lowercased()) ? original : nil
  }

  static func check(_ name: String) throws(DiscoveryError) {
    guard (1...longest).contains(name.utf8.count) else {
      throw DiscoveryError("an advertised name takes 1 to \(longest) bytes, and this one has \(name.utf8.count)")
    }
    guard printable(name.utf8) == name else {
      throw DiscoveryError("the name \"\(printable(name.utf8))\" holds a control character")
    }
  }
}

/// The `key=value` strings of a TXT record: the protocol's version, then the application's own.
enum ServiceInfo {
  private static let versionKey = "v"
  /// Avahi would cut a longer string without a word.
  private static let longestString = 255
  /// What fits one Ethernet packet (RFC 6763, section 6.2).
  private static let longestRecord = 1300

  static func strings(for info: [String: String]) throws(DiscoveryError) -> [String] {
    var strings = [versionKey + "=1"]
    for (key, value) in info.sorted(by: { $0.key < $1.key }) {
      let subject = "the discovery info key \"\(printable(key.utf8))\""
      guard !key.isEmpty, key.utf8.allSatisfy({ (0x20...0x7E).contains($0) && $0 != UInt8(ascii: "=") }) else {
        throw DiscoveryError("\(subject) must be printable ASCII without \"=\"")
      }
      guard key.lowercased() != versionKey else { throw DiscoveryError("\(subject) is reserved") }
      guard key.utf8.count + 1 + value.utf8.count <= longestString else {
        throw DiscoveryError("\(subject) and its value take more than \(longestString - 1) bytes")
      }
      strings.append(key + "=" + value)
    }
    guard strings.reduce(0, { $0 + 1 + $1.utf8.count }) <= longestRecord else {
      throw DiscoveryError("the discovery info takes more than \(longestRecord) bytes")
    }
    return strings
  }

  /// Reads what `strings(for:)` was given. Of two strings with one key, the first counts.
  static func info(from record: [UInt8]) -> [String: String] {
    let pairs = countedStrings(in: record[...]).map { string in
      let key = string.prefix { $0 != UInt8(ascii: "=") }
      return (String(decoding: key, as: UTF8.self), String(decoding: string.dropFirst(key.count + 1), as: UTF8.self))
    }
    return Dictionary(pairs.filter { !$0.0.isEmpty && $0.0.lowercased() != versionKey }) { first, _ in first }
  }
}
