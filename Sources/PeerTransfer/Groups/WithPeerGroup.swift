import P2PDiscovery
import P2PSecurity
import P2PSession
import P2PSystem

/// Joins a group, runs `body`, and leaves. The members find each other, and keep one session for each pair.
///
/// - Parameters:
///   - service: What the group is called on the network, as in `PeerOptions.serviceType`.
///   - trust: Who may be a member.
///   - name: What this member calls itself. By default, the name in the options.
///   - options: Where this member listens, and how it sends.
///   - isolation: The actor that `body` runs on.
///   - body: This program is a member for as long as this runs.
/// - Returns: What `body` returns, once its messages have reached the members that are there and take them.
/// - Throws: `PeerError` if it cannot listen, has no identity, or `options.session` has been given another service
///   type, key or name than the arguments; or what `body` throws.
@discardableResult
public func withPeerGroup<Result>(
  _ service: String, trust: PeerGroup.Trust, name: String? = nil, options: PeerGroup.Options = PeerGroup.Options(),
  isolation: isolated (any Actor)? = #isolation, _ body: (PeerGroup) async throws -> Result
) async throws -> Result {
  var options = options
  try options.session.adopt(service: service, trust: trust, name: name)
  let (identity, claim) = try await exposed {
    try await offload("identity") { [options] in try claimIdentity(for: options.session) }
  }
  (options.session.role, options.session.forwardingPoint) = (.groupMember(identity), ForwardingPoint())
  let group = try await exposed { try await PeerGroup(joiningAs: identity, options: options) }
  defer { withExtendedLifetime(claim) {} }
  do {
    let result = try await body(group)
    await group.leave()
    return result
  } catch {
    await group.leave()
    throw error
  }
}

extension PeerOptions {
  /// Throws if one of the three has been set to something else.
  fileprivate mutating func adopt(service: String, trust: PeerGroup.Trust, name given: String?) throws {
    func require(_ agrees: Bool, _ field: String) throws {
      if agrees { return }
      throw PeerError(
        .invalidArgument, "options.session.\(field) contradicts the arguments of withPeerGroup", hint: "Leave it unset."
      )
    }
    let defaults = PeerOptions()
    let key: SharedKey? = if case .sharedKey(let key) = trust { key } else { nil }
    try require(serviceType == defaults.serviceType || serviceType == service, "serviceType")
    try require(sharedKey == nil || sharedKey?.bytes == key?.bytes, "sharedKey")
    try require(name == defaults.name || name == given ?? name, "name")
    (serviceType, sharedKey, name) = (service, key, given ?? name)
  }
}

/// Two members that ran with one key would keep taking each other's place.
private func claimIdentity(for options: PeerOptions) throws -> (Identity, Home.Claim) {
  _ = try (options.settings(), ServiceType(options.serviceType))
  let home: Home
  if options.home == nil, options.sharedKey != nil {
    // A name has no colon, so one can stand for its slashes.
    let name = String(options.name.unicodeScalars.map { $0 == "/" ? ":" : Character($0) })
    home = try Home(path: Home(path: nil).path.appending(BytePath("members/\(options.serviceType):\(name)")))
  } else {
    home = try options.openHome()
  }
  guard let claim = try home.claim("member-of-\(options.serviceType.lowercased())") else {
    throw PeerError(
      .configuration, "a member of \"\(options.serviceType)\" with the identity in \(home.path) is running already",
      hint: options.home == nil && options.sharedKey != nil
        ? "Give this one another name." : "Give this one another home.")
  }
  return (try home.identity(), claim)
}
