import P2PSystem
import P2PWire

/// A session without its sockets and threads: frames go in, and frames and chunks come out.
package final class SessionCore: Sendable {
  /// Those that both ends have.
  package let features: Features
  package let control: ControlQueue
  package let messages: MessageChannel
  package let bestEffort: BestEffortChannel
  package let outgoing: OutgoingTransfers
  package let incoming: IncomingTransfers
  package let requests: ReadRequests
  /// Notified when the application may have something to do: an offer, a message, room for one, the end.
  package let changes: ChangeSignal
  /// Success is the peer's or this end's plain goodbye.
  package let ending = Promise<Void>()
  /// Notified when the peer is heard or lost.
  package let contact = ChangeSignal()
  package let lifecycle: Locked<Lifecycle>
  package let clock: @Sendable () -> Instant
  private let received = Locked<UInt64>(0)
  private let peerSaidGoodbyeFirst = Locked(false)

  package init(
    features: Features = [], timeout: Duration = .seconds(60), changes: ChangeSignal = ChangeSignal(),
    clock: @escaping @Sendable () -> Instant = { .now }, wake: @escaping @Sendable () -> Void = {}
  ) {
    (self.features, self.changes, self.clock) = (features, changes, clock)
    lifecycle = Locked(Lifecycle(timeout: timeout, now: clock()))
    control = ControlQueue(wake: wake)
    messages = MessageChannel(control: control)
    bestEffort = BestEffortChannel(wake: wake)
    outgoing = OutgoingTransfers(control: control)
    requests = ReadRequests(control: control)
    incoming = IncomingTransfers(control: control, requests: requests)
  }

  /// Nil after a plain goodbye.
  package var fault: Fault? { if case .failure(let error) = ending.result { error as? Fault } else { nil } }
  package var wasEndedByPeer: Bool { peerSaidGoodbyeFirst.value }
  package var framesReceived: UInt64 { received.value }
  package var transfers: [Transfer] { outgoing.senders.map(\.transfer) + incoming.transfers }

  /// Takes a frame from the control connection. It never waits; an error means that the peer has broken the protocol.
  package func handle(_ frame: ControlFrame) throws {
    switch frame {
    case .heartbeat(let heartbeat):
      try control.state.withLock { try $0.log.acknowledge(upTo: heartbeat.framesReceived) }
      if messages.confirm() { changes.notify() }
      return try checkBacklog()
    case .transient:
      return
    case .toReceiver(let id, let message):
      try incoming.handle(message, for: id)
      if case .offer = message { changes.notify() }
    case .toSender(let id, let message):
      try outgoing.handle(message, for: id)
    case .chunk(let header, let payload):
      try incoming.enqueue(payload, as: header)
    case .received(let serials):
      outgoing.acknowledge(serials)
    case .streamLost(let stream):
      streamLost(stream)
    case .message(let message):
      try messages.deliver(message)
      changes.notify()
    case .messagesRead(let cost):
      messages.peerHasRead(cost)
      changes.notify()
    case .goodbye(let fault):
      lifecycle.withLock { $0.notePeerLeft() }
      peerSaidGoodbyeFirst.value = ending.result == nil
      end(fault)
    case .toSharer(let id, let message):
      try requests.handle(message, for: id)
      changes.notify()
    case .toReader(let id, let message):
      try requests.handle(message, for: id)
      changes.notify()
    case .toForwarder(let id, let order):
      try incoming.forwarders[id]?.handle(order)
    case .fromForwarder(let id, let report):
      try outgoing.handle(report, for: id)
    case .needStreams, .addresses, .room:
      break
    }
    received.withLock { $0 += 1 }
    try checkBacklog()
  }

  private func checkBacklog() throws { try demand(!control.isOverfull, else: "the peer does not take what it is sent") }

  package func end(_ fault: Fault?) {
    guard ending.resolve(fault.map(Result.failure) ?? .success(())) else { return }
    let cause = fault ?? Fault(.lost, "the session was closed before the transfer had finished")
    outgoing.close(cause)
    incoming.close(cause)
    requests.close(cause)
    contact.notify()
    changes.notify()
  }
}
