import TestSupport
import Testing

/// What goes through `p2pcp relay`.
@Suite(.takesTurns) enum Internet {}

extension Site {
  var tokenFile: String {
    get throws { homes.exists("token") ? homes["token"] : try homes.write("token", noise(32).hex + "\n") }
  }

  /// `relay --json` on loopback.
  func relay(port: UInt16 = 0, _ options: String...) async throws -> Receiver {
    let usual = ["relay", "--json", "--bind", "127.0.0.1", "--port", String(port), "--token-file", try tokenFile]
    return try await Receiver(p2pcp(usual + options))
  }

  func waiting(at address: String) throws -> [String] { ["--relay", address, "--relay-token-file", try tokenFile] }
}

extension Receiver {
  var relayURL: String { listening.text("relay_url") ?? "" }
  var room: String { String(relayURL.split(separator: "/").last ?? "") }

  func stop() async throws {
    process.kill()
    try await process.finish()
  }
}
