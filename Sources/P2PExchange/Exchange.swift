import P2PSystem
import P2PWire

/// A session without its sockets and threads: frames go in, and frames and chunks come out.
package final class Exchange: Sendable {
  package let outbox: Outbox
  package let mailbox: Mailbox
  package let outgoing: Outgoing
  package let incoming: Incoming
  /// Rings when the application may have something to do: an offer, a message, room for one, the end.
  package let changes: Bell
  /// Success is the peer's or this end's plain goodbye.
  package let ending = Promise<Void>()
  package let lifecycle: Locked<Lifecycle>
  package let clock: @Sendable () -> Seconds
  private let received = Locked<UInt64>(0)

  package init(
    timeout: Seconds = 60, changes: Bell = Bell(), clock: @escaping @Sendable () -> Seconds = { Machine.now },
    wake: @escaping @Sendable () -> Void = {}
  ) {
    (self.changes, self.clock) = (changes, clock)
    lifecycle = Locked(Lifecycle(timeout: timeout, now: clock()))
    outbox = Outbox(wake: wake)
    mailbox = Mailbox(outbox: outbox)
    outgoing = Outgoing(outbox: outbox)
    incoming = Incoming(outbox: outbox)
  }

  /// Nil after a plain goodbye.
  package var fault: Fault? { if case .failure(let error) = ending.result { error as? Fault } else { nil } }
  package var framesReceived: UInt64 { received.value }
  package var transfers: [Transfer] { outgoing.senders.map(\.transfer) + incoming.transfers }

  /// Takes a frame from the control connection. It never waits; an error means that the peer has broken the protocol.
  package func handle(_ frame: ControlFrame) throws {
    switch frame {
    case .heartbeat(let heartbeat):
      try outbox.state.withLock { try $0.log.acknowledge(upTo: heartbeat.framesReceived) }
      return try checkOutbox()
    case .toReceiver(let id, let message):
      try incoming.handle(message, for: id)
      if case .offer = message { changes.ring() }
    case .toSender(let id, let message):
      try outgoing.handle(message, for: id)
    case .chunk(let header, let payload):
      try incoming.enqueue(payload, as: header)
    case .received(let serials):
      outgoing.land(serials)
    case .streamLost(let stream):
      streamLost(stream)
    case .message(let message):
      try mailbox.deliver(message)
      changes.ring()
    case .messagesRead(let cost):
      mailbox.peerHasRead(cost)
      changes.ring()
    case .goodbye(let fault):
      lifecycle.withLock { $0.notePeerLeft() }
      end(fault)
    case .needStreams:
      break
    }
    received.withLock { $0 += 1 }
    try checkOutbox()
  }

  private func checkOutbox() throws { try demand(!outbox.isOverfull, else: "the peer does not take what it is sent") }

  package func end(_ fault: Fault?) {
    guard ending.resolve(fault.map(Result.failure) ?? .success(())) else { return }
    let cause = fault ?? Fault(.lost, "the session was closed before the transfer had finished")
    outgoing.close(cause)
    incoming.close(cause)
    changes.ring()
  }
}
