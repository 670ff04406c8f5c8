import P2PSecurity
import P2PSystem
import P2PWire
import TestSupport
import Testing

/// A receiver that trusts a `Rogue`, and meanwhile serves an honest sender that must not notice it.
struct Siege {
  let site: Site
  let receiver: Receiver
  private let identity = Identity()
  private let bystander: (sender: Child, relay: Relay)

  init(_ options: [String] = []) async throws {
    site = try Site()
    try site.files.write("honest", noise(8.mebibytes))
    try await site.p2pcp(["trust", identity.fingerprint.description, "--name", "rogue"], at: .receiver).run().expect(0)
    receiver = try await site.receiver(options)
    bystander = try await site.startSlowly(["honest"], to: receiver)
  }

  /// Runs a script in a new session.
  @discardableResult
  func rogue<Result: Sendable>(features: Features = .required, _ script: @escaping @Sendable (Rogue) throws -> Result)
    async throws -> Result
  {
    try await offload("rogue") { [identity, port = receiver.port] in
      let rogue = try Rogue(to: port, as: identity, features: features)
      defer { try? rogue.control.send(ControlFrame.goodbye(nil).encoded) }
      return try script(rogue)
    }
  }

  /// Lets the honest transfer finish, and checks it.
  func lift() async throws {
    bystander.relay.unthrottle()
    let outcome = try await bystander.sender.finish().expect(0)
    #expect(outcome.events("reconnecting").isEmpty)
    #expect(site.holds(try site.files.read("honest"), at: "inbox/honest"))
  }
}
