import P2PSecurity
import P2PSystem
import P2PWire

/// Keeps a listener in its room at a relay, whatever becomes of the relay or the network, and answers the calls there.
package final class RelayWait: Sendable {
  package struct Settings: Sendable {
    let address: RelayAddress
    let token: RelayToken

    package init(address: RelayAddress, token: RelayToken) { (self.address, self.token) = (address, token) }
  }

  /// Who takes the visitors, and hears why the relay is out of reach, or with nil that it is back.
  struct Host: Sendable {
    let take: @Sendable (Socket, Way) -> Void
    let tell: @Sendable (_ trouble: String?) -> Void
  }

  package let url: RelayURL
  private let token: Locked<RelayToken>
  private let hasNewToken = Locked(false)
  /// Let go at the close, for the next listener of this home.
  private let room: Locked<OwnRoom?>
  private let access: RelayAccess
  private let sockets = SocketGroup()
  private let firstTry = Promise<Void>()
  /// Let go at the close too, since it holds this.
  private let host = Locked<Host?>(nil)
  private let answering = Locked(0)

  private static let mostAnswersAtOnce = 32

  init(_ settings: Settings, room: OwnRoom, identity: Identity, interfaces: [String]) throws {
    (url, self.room, token) = (RelayURL(settings.address, room.room), Locked(room), Locked(settings.token))
    access = RelayAccess(address: settings.address, interfaces: interfaces, context: try .forRelay(identity: identity))
  }

  /// Waits a little for the first try, so that the URL works once it is shown. Throws only if no later try could work:
  /// a machine may well start before its network.
  @Sendable package func enter() throws {
    try spawn("relay", run)
    do { _ = try firstTry.wait(until: .now + .seconds(3)) } catch {
      close()
      throw error
    }
  }

  /// From the next try on, which comes at once if the listener is not in its room.
  func use(_ token: RelayToken) {
    (self.token.value, hasNewToken.value) = (token, true)
    sockets.changes.notify()
  }

  func serve(_ host: Host) {
    self.host.withLock { if !sockets.isClosed { $0 = host } }
    sockets.changes.notify()
  }

  /// Nothing is answered or told before the listener has said that it is ready. Nil once it is closed.
  private func awaitHost() -> Host? {
    sockets.changes.wait { host.value != nil || sockets.isClosed ? () : nil }
    return host.value
  }

  func close() {
    sockets.close()
    (host.value, room.value) = (nil, nil)
  }

  @Sendable private func run() {
    var (failures, told): (Int, String?) = (0, nil)
    while let (salt, doors) = room.value.map({ ($0.salt, $0.doors) }) {
      var pause = Duration.zero
      do {
        try access.open(among: sockets, by: .now + Limits.admissionTime) { channel, _ in
          try prove(on: channel, salt: salt, doors: doors)
          firstTry.resolve(.success(()))
          guard let host = awaitHost() else { return }
          if told.take() != nil { host.tell(nil) }
          failures = 0
          try listen(on: channel, for: host)
        }
      } catch {
        let (reason, lasting) = explain(error)
        firstTry.resolve(lasting.map(Result.failure) ?? .success(()))
        guard let host = awaitHost(), !sockets.isClosed else { return }
        // The passing causes of one outage are not news.
        if told == nil || lasting != nil && told != reason {
          told = reason
          host.tell(reason)
        }
        pause = lasting == nil ? min(.milliseconds(100) * (failures.takeNext() + 1), .seconds(5)) : .seconds(30)
      }
      // A relay that restarts should not get all its listeners back in one instant.
      _ = sockets.changes.wait(until: .now + pause * Double.random(in: 0.5...1)) {
        sockets.isClosed || hasNewToken.withLock { exchange(&$0, with: false) } ? () : nil
      }
    }
  }

  private func explain(_ error: any Error) -> (reason: String, lasting: Fault?) {
    let reason = error as? SystemError == .connectionReset ? "the connection was closed" : "\(error)"
    let text = "cannot wait at the relay \(url.address): "
    if let refusal = error as? Refused {
      let reason = RelayFailure(answer: .refused(refusal.reason)).description
      return (reason, Fault(.wrongSecret, text + reason, hint: Hint.checkToken))
    }
    return (reason, (error as? Proxy.Failure)?.isLasting == true ? Fault(.configuration, text + reason) : nil)
  }

  private struct Refused: Error { let reason: RelayFrame.Refusal }

  private func prove(on channel: RelayChannel, salt: [UInt8], doors: [RelayFrame.Door]) throws {
    let token = token.value
    try channel.send(.wait(proof: token.proof(by: .listener, binding: channel.binding), salt: salt, doors: doors))
    switch try channel.receive(by: .now + Limits.admissionTime) {
    case .waiting(let proof) where Proof.equal(proof, token.proof(by: .relay, binding: channel.binding)): return
    case .waiting, .refused(.wrongToken): throw Refused(reason: .wrongToken)
    case let other: throw RelayFailure(answer: other)
    }
  }

  /// The pings also keep the routers on the way from forgetting the connection.
  private func listen(on channel: RelayChannel, for host: Host) throws {
    var (lastPing, lastHeard) = (Instant.now, Instant.now)
    while true {
      if Instant.now - lastPing >= RelayFrame.pingInterval {
        lastPing = .now
        try channel.send(.ping)
      }
      let deadline = lastHeard + RelayFrame.pingInterval + Limits.silence
      switch try channel.receive(by: min(deadline, lastPing + RelayFrame.pingInterval)) {
      case .call(let ticket, let visitor): answer(ticket, of: visitor, for: host)
      case .ping: break
      case .refused(.replaced): throw Refused(reason: .replaced)
      case nil where Instant.now < deadline: continue
      case let other: throw RelayFailure(answer: other)
      }
      lastHeard = .now
    }
  }

  /// A call that cannot be answered is one that its visitor repeats.
  private func answer(_ ticket: [UInt8], of visitor: SocketAddress, for host: Host) {
    sockets.changes.wait { answering.value < Self.mostAnswersAtOnce || sockets.isClosed ? () : nil }
    answering.withLock { $0 += 1 }
    @Sendable func finish() {
      answering.withLock { $0 -= 1 }
      sockets.changes.notify()
    }
    do {
      try spawn("answer") { [self] in
        defer { finish() }
        let deadline = Instant.now + Limits.admissionTime
        let joined = try? access.open(among: sockets, by: deadline) { channel, isProxied -> (Socket, Way)? in
          try channel.send(.answer(ticket: ticket))
          guard case .joined(_, let seen) = try channel.receive(by: deadline) else { return nil }
          return (channel.socket, .relayed(seen: isProxied ? nil : seen, visitor: visitor))
        }
        if let (socket, way) = joined { host.take(socket, way) }
      }
    } catch { finish() }
  }
}
