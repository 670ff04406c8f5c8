import TestSupport

extension Site {
  /// A receiver that admits only paired senders.
  func keylessReceiver(_ options: String...) async throws -> Receiver {
    try await Receiver(keylessRecv(["--json"] + options))
  }

  func keylessRecv(_ options: [String]) -> Command {
    p2pcp(["recv", "--bind", "127.0.0.1", "--port", "0", "--dir", "inbox", "--name", "beta"] + options, at: .receiver)
  }

  /// Sends `file` without the key file. Each `identity` is a machine of its own.
  func introduce(to address: String, code: String? = nil, as identity: String? = nil) -> Command {
    p2pcp(["send", "file", "--json", "--to", address]).setting("P2PCP_CODE", to: code)
      .setting("P2PCP_HOME", to: identity.map { files[$0] })
  }

  /// The names in one end's list of peers.
  func pairedNames(at end: End) async throws -> [String] {
    Event.all(in: try await p2pcp(["peers", "--json", "--wait", "0"], at: end).check()).compactMap { $0.text("name") }
  }
}

extension Receiver {
  var code: String { listening.text("code") ?? "" }
  var wrongCode: String { code == "000000" ? "111111" : "000000" }
}
