import P2PCodec
import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// Joins two sessions of one process. Frames and chunks go from one core to the other, with no socket, TLS or
/// compression in between.
package struct LocalLink: Sendable {
  private let own: Session
  private let other: Session

  /// There is nothing to dial.
  private struct Role: Session.Role {
    var expectsMove: Bool { false }
    func reconnect(_: Session, by _: Instant) throws -> (Connection, framesReceived: UInt64) {
      throw CancellationError()
    }
    func provideStreams(_: Int, sending _: Bool, for _: Session) {}
    func surveyLinks(for _: Session, control _: Connection) {}
    func note(_: Announcement, for _: Session) {}
    func note(room _: String) {}
  }

  /// Returns the two ends. Only the first sends, and to close it ends both.
  package static func open(_ settings: SessionSettings, named name: String) throws -> (PeerState, PeerState) {
    var settings = settings
    settings.compression = .fixed(level: nil)
    func end() throws -> Session {
      let peerState = PeerState(peer: PeerIdentity(name: name, key: .none), settings: settings)
      let session = try Session(features: .supported, secret: SessionSecret(), role: Role(), peerState: peerState)
      peerState.adopt(session)
      return session
    }
    let (sender, receiver) = (try end(), try end())
    let (forward, back) = (LocalLink(own: sender, other: receiver), LocalLink(own: receiver, other: sender))
    do {
      for link in [forward, back] { try spawn("control", link.carryFrames) }
      for stream in 1...StreamID(sender.tuning.streams) { try spawn("copy") { forward.carryChunks(as: stream) } }
    } catch {
      for session in [sender, receiver] { session.core.sayGoodbye(Fault(error)) }
      throw error
    }
    return (sender.peerState, receiver.peerState)
  }

  @Sendable private func carryFrames() {
    var lastTick = Instant.now
    do {
      while true {
        own.wakeup.clear()
        let isLast = own.isClosing
        try deliverFrames()
        if isLast { break }
        if case let interval = Instant.now - lastTick, interval >= ControlLoop.tick {
          own.monitor.note(other.monitor.heartbeat(framesReceived: 0, standstill: other.core.outgoing.standstill))
          own.monitor.tick(own, after: interval)
          lastTick += interval
        }
        Descriptor.wait(for: [(own.wakeup.descriptor, .readable)], until: lastTick + ControlLoop.tick)
      }
    } catch {
      for session in [own, other] { session.core.end(Fault(error)) }
    }
    own.peerState.end(own.core.fault)
    own.closed.resolve(.success(()))
  }

  private func deliverFrames() throws {
    while let bytes = own.core.control.state.withLock({ $0.log.nextToSend() }) {
      try other.core.handle(bytes.withUnsafeBytes { try ControlFrame(body: $0.part(from: Framing.prefixSize)) })
      try own.core.control.state.withLock { try $0.log.acknowledge(upTo: other.core.framesReceived) }
    }
    if other.isClosing { other.wakeup.signal() }
  }

  /// The thread that has read a chunk also writes it, while it is still in the processor's cache.
  private func carryChunks(as stream: StreamID) {
    try? own.monitor.senders.time { reading in
      try other.monitor.receivers.time { writing in
        var packer = ChunkPacker(own, reading)
        let decompressor = Decompressor()
        while true {
          writing.begin(nil)
          reading.begin(.idle)
          guard let (header, payload) = try nextJob(bytes: packer.chunkSize, as: stream).flatMap({ packer.pack($0) })
          else { continue }
          if let rateLimiter = own.tuning.rateLimiter {
            reading.begin(.rateLimit)
            rateLimiter.charge(payload.count)
            _ = try own.core.ending.wait(until: rateLimiter.time(after: 0))
          }
          reading.begin(.link)
          do { try other.core.incoming.store(payload, as: header, using: decompressor, writing) } catch {
            own.core.streamLost(stream)
          }
          other.core.incoming.reportReceived()
          packer.noteSent(header, finding: nil)
        }
      }
    }
  }

  private func nextJob(bytes: Int, as stream: StreamID) throws -> OutgoingTransfers.Job? {
    try own.core.outgoing.work.wait {
      guard !own.isClosing else { throw CancellationError() }
      return own.core.outgoing.take(bytes: bytes, for: stream)
    }
  }
}
