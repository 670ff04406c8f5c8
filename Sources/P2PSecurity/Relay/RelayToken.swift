/// What lets a listener wait at a relay. It is never sent.
package struct RelayToken: Sendable {
  package enum Prover: String { case listener, relay }

  private let key: [UInt8]

  package init(_ file: KeyFile) { key = file.key }

  /// It holds only on the connection that has this `binding`.
  package func proof(by prover: Prover, binding: [UInt8]) -> [UInt8] {
    Proof.make(key: key, "p2pcp token of the \(prover.rawValue)".utf8 + binding)
  }
}
