/// What TLS is used for, as its ALPN names say.
enum TLSService {
  case sessions(only: SessionPurpose?)
  case relay

  /// The general name comes last, since the first that both ends have is chosen.
  var offeredNames: [[UInt8]] { names(for: SessionPurpose.allCases) }

  var servedNames: [[UInt8]] {
    if case .sessions(let purpose?) = self { names(for: [purpose]) } else { names(for: []) }
  }

  private func names(for purposes: [SessionPurpose]) -> [[UInt8]] {
    if case .relay = self { [Array("p2pcp-relay/1".utf8)] } else { (purposes + [nil]).map(SessionPurpose.protocolName) }
  }
}
