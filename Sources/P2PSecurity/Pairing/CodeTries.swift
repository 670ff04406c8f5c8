import P2PSystem

/// The receiver's side of pairing: it deals out tries at its own code, and at one that `p2pcp pair` offers.
///
/// A try is counted before it starts, so guesses that come in parallel gain nothing. If it cannot be counted, there
/// is no try.
package final class CodeTries: Sendable {
  /// How many guesses a code withstands before it is withdrawn.
  package static let limit = 3

  private struct OwnCode {
    let code: PairingCode
    var tries = 0
  }

  private let home: Home?
  /// Held so that a `PairingOffer` can tell that a receiver is running.
  private let runningMark: PairingFile?
  /// Nil once it has been used.
  private let own: Locked<OwnCode?>

  package init(home: Home?, ownCode: PairingCode?) throws {
    self.home = home
    own = Locked(ownCode.map { OwnCode(code: $0) })
    runningMark = try home.map { home in
      let file = try PairingFile(in: home)
      try file.takingTurns { try file.join(as: .receiver) }
      return file
    }
  }

  package var isOpen: Bool {
    if let own = own.value, own.tries < CodeTries.limit { return true }
    return withOpenOffer { _, _ in true } ?? false
  }

  /// Nil if pairing is closed. An offered code comes before the receiver's own.
  package func beginTry() -> PairingTry? { tryOfferedCode() ?? tryOwnCode() }

  private func tryOwnCode() -> PairingTry? {
    own.withLock { state in
      guard let code = state?.code, let tries = state?.tries, tries < CodeTries.limit else { return nil }
      state?.tries += 1
      return PairingTry(code: code, isOwn: true, name: nil, consent: .withheld, number: tries + 1) { [own] _, _ in
        own.withLock { $0.take() != nil }
      }
    }
  }

  private func tryOfferedCode() -> PairingTry? {
    withOpenOffer { file, offered in
      var counted = offered
      counted.tries += 1
      try file.write(counted)
      try file.join(as: .trial)
      let consent = try consent(to: offered.code, in: file)
      return PairingTry(code: offered.code, isOwn: false, name: offered.name, consent: consent, number: counted.tries) {
        name, fingerprint in
        try file.takingTurns {
          guard var current = try file.liveCode(), current.code == offered.code, current.paired == nil else {
            return false
          }
          current.paired = (PeerName.cleaned(name), fingerprint)
          try file.write(current)
          return true
        }
      }
    }
  }

  private func consent(to code: PairingCode, in file: PairingFile) throws -> Consent {
    if try file.isPresent(.consent) { return .given }
    guard let home, try file.isPresent(.person) else { return .withheld }
    return .asked { (try? await Self.ask(about: $0, for: code, in: PairingFile(in: home))) == true }
  }

  private static func ask(about name: String, for code: PairingCode, in file: PairingFile) async throws -> Bool {
    try file.takingTurns { try file.ask(about: name, for: code) }
    defer { try? file.takingTurns { try file.ask(about: nil, for: code) } }
    while try file.takingTurns({ try file.isPresent(.person) }) { try await Task.sleep(for: .milliseconds(100)) }
    return try file.takingTurns { try file.isPresent(.consent) }
  }

  /// Opens the file anew, since locks keep handles apart and not threads.
  private func withOpenOffer<Result>(_ body: (PairingFile, OfferedCode) throws -> Result) -> Result? {
    guard let home, let file = try? PairingFile(in: home) else { return nil }
    return try? file.takingTurns { try file.liveCode().flatMap { $0.isOpen ? try body(file, $0) : nil } }
  }
}

/// One guess at a code. Dropping it without `succeed` makes it a wrong one.
package struct PairingTry: Sendable {
  package let code: PairingCode
  /// The listener's own code, and not one that `p2pcp pair` offers.
  package let isOwn: Bool
  /// What the peer is to be called, whatever it calls itself.
  package let name: String?
  /// What `p2pcp pair` says to pairing both ways.
  package let consent: Consent
  fileprivate let number: Int
  fileprivate let useCode: @Sendable (String, Fingerprint) throws -> Bool

  package var triesLeft: Int { CodeTries.limit - number }
  package var isLast: Bool { triesLeft == 0 }

  /// Uses the code up. False if another try has done so, or if the offer has been withdrawn.
  package func succeed(peerName: String, fingerprint: Fingerprint) -> Bool {
    (try? useCode(peerName, fingerprint)) ?? false
  }
}
