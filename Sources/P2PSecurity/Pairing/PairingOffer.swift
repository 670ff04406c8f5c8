import P2PSystem

/// A code that this user's running receivers accept, for ten minutes and only while this object lives.
package final class PairingOffer: Sendable {
  package enum State: Equatable, Sendable {
    case waiting
    /// A peer has proved the code, and waits for `answer`.
    case asking(name: String)
    case paired(name: String, fingerprint: Fingerprint)
    /// There were three wrong tries.
    case closed
    case expired
    case receiverGone
  }

  package let code: PairingCode
  private let file: Locked<PairingFile>

  package init(home: Home, name: String? = nil, bothWays: Consent = .withheld, lifetime: Duration = .seconds(600))
    throws
  {
    let code = PairingCode()
    let file = try PairingFile(in: home)
    try file.takingTurns {
      guard try file.isPresent(.receiver) else {
        throw SecurityError(
          "no receiver is running with the configuration in \(home.path)",
          hint: "Start one with `p2pcp recv`, or run this command as the user who runs it.")
      }
      guard try !file.isPresent(.offer) else {
        throw SecurityError("another `p2pcp pair` is already waiting", hint: "Use its code, or stop it first.")
      }
      _ = try file.read()  // refuses to go over a newer version's file
      try file.write(
        OfferedCode(code: code, expiry: Int(Timestamp.now.seconds + lifetime.components.seconds), name: name))
      try file.join(as: .offer)
      switch bothWays {
      case .withheld: break
      case .given: try file.join(as: .consent)
      case .asked: try file.join(as: .person)
      }
    }
    self.code = code
    self.file = Locked(file)
  }

  deinit { file.withLock { file in try? file.takingTurns { try file.write(nil) } } }

  package func answer(bothWays agrees: Bool) throws {
    try file.withLock { file in
      try file.takingTurns {
        if agrees { try file.join(as: .consent) }
        try file.leave(.person)
        try file.ask(about: nil, for: code)
      }
    }
  }

  package func state() throws -> State {
    try file.withLock { file in
      try file.takingTurns {
        guard let offered = try file.read() else {
          throw SecurityError("the pairing file was changed by another program", hint: OfferedCode.format.remedy)
        }
        if let (name, fingerprint) = offered.paired { return .paired(name: name, fingerprint: fingerprint) }
        // A try that is under way may yet succeed, even if it is the last.
        if try file.isPresent(.trial) { return offered.asker.map(State.asking) ?? .waiting }
        if offered.tries >= CodeTries.limit { return .closed }
        if offered.hasExpired { return .expired }
        return try file.isPresent(.receiver) ? .waiting : .receiverGone
      }
    }
  }
}
