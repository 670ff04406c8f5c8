import Glibc
import TestSupport
import Testing

/// Living with a receiver: pairing both ways, the config file, `status` and the services.
@Suite(.takesTurns) enum AlwaysOn {}

extension Site {
  /// Replaces one end's config file, and returns its path.
  @discardableResult
  func configure(_ end: End, _ text: String) throws -> String {
    try homes.write(end.rawValue + "/.config/p2pcp/config", text)
  }

  /// A receiver that has all but its port and its key from the config file.
  func configuredReceiver(_ options: String...) async throws -> Receiver {
    let usual = ["recv", "--json", "--bind", "127.0.0.1", "--port", "0", "--key-file", keyFile]
    return try await Receiver(p2pcp(usual + options, at: .receiver))
  }

  func status(_ options: String...) -> Command { p2pcp(["status"] + options, at: .receiver) }
}

extension Receiver {
  /// Returns the `reloaded` event, or the `error` in its place.
  @discardableResult
  func reload() async throws -> Event {
    func answers() -> [Event] {
      Event.all(in: process.output).filter { $0.text("event") == "reloaded" || $0.text("code") == "configuration" }
    }
    let before = answers().count
    process.signal(SIGHUP)
    return try await eventually("a reload: \(process.errors)") { answers().dropFirst(before).first }
  }
}
