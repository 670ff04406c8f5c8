/// What a client wants a session for.
///
/// The listeners of one user have one name and one key. So a listener that serves only one purpose says which in its
/// choice of the ALPN name, and a client can pass it over before it pairs or asks for anything.
package enum SessionPurpose: CaseIterable, Sendable {
  case sending, reading

  /// The ALPN name for a listener that serves only this purpose, or with nil any.
  static func protocolName(for purpose: SessionPurpose?) -> [UInt8] {
    switch purpose {
    case nil: Array("p2pcp/1".utf8)
    case .sending: Array("p2pcp/1-receiver".utf8)
    case .reading: Array("p2pcp/1-sharer".utf8)
    }
  }
}
