import P2PSecurity
import P2PSystem
import P2PWire

/// The listener's side of an invitation from a stranger.
///
/// Each invitation is a guess at the digits for a man in the middle, and a question to a person, so they are rationed.
final class StrangerGate: Sendable {
  private let ask: @Sendable (PeerIdentity, _ digits: String) async -> Bool
  /// When all the invitations that were not accepted will have been waited out.
  private let paidUntil = Locked(Instant.longAgo)

  private static let burst = 8
  private static let interval = Duration.seconds(10)

  init(asking ask: @escaping @Sendable (PeerIdentity, String) async -> Bool) { self.ask = ask }

  /// Returns once both people have agreed. Throws a `Fault` for the stranger to be refused with.
  func examine(_ connection: Connection, by deadline: Instant) throws -> PeerIdentity {
    let (comparison, number) = (ComparedDigits(channelBinding: connection.binding), ComparedDigits.randomNumber())
    try connection.send(.commitment(comparison.commitment(to: number)))
    guard case .introduction(let theirs, let name, let context) = try connection.receive(by: deadline),
      let digits = comparison.digits(listener: number, dialler: theirs)
    else { throw Fault.outOfOrder }
    try countInvitation()
    try connection.send(.disclosure(number))
    let peer = PeerIdentity(name: PeerName.cleaned(name), key: connection.tls.peerFingerprint, context: context)
    try connection.awaitAgreement { [ask] in await ask(peer, digits) }
    paidUntil.withLock { $0 -= Self.interval }
    return peer
  }

  private func countInvitation() throws {
    try paidUntil.withLock { paidUntil in
      let next = max(paidUntil, .now) + Self.interval
      guard next - .now <= Self.interval * Self.burst else {
        throw Fault(.limit, "there have been too many invitations", hint: "Try again in ten seconds.")
      }
      paidUntil = next
    }
  }
}
