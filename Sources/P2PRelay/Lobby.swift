import P2PSecurity
import P2PSystem
import P2PWire

/// Accepts a relay's connections and speaks TLS with them, for the `Switchboard`. One thread serves them all, and never
/// waits for any.
final class Lobby {
  private enum Stage {
    /// It costs next to nothing until it says something.
    case silent
    case shakingHands(TLSHandshake)
    case talking(RelayChannel)
  }

  private struct Line {
    let socket: Socket
    let address: SocketAddress
    var stage = Stage.silent
  }

  private let port: Socket
  private let context: TLSContext
  private let pump: Pump
  private let onEvent: @Sendable (RelayEvent) -> Void
  private let poller: Poller
  private var switchboard: Switchboard
  private var lines: [Switchboard.Line: Line] = [:]
  private var nextLine = 1

  private static let portToken = 0
  /// For one turn of one descriptor, so that none keeps the others waiting.
  private static let burst = 32

  init(on port: Socket, _ switchboard: Switchboard, pump: Pump, onEvent: @escaping @Sendable (RelayEvent) -> Void)
    throws
  {
    (self.port, self.switchboard, self.pump, self.onEvent) = (port, switchboard, pump, onEvent)
    (context, poller) = (try .forRelay(identity: Identity()), try Poller())
    try poller.watch(port.descriptor, for: .readable, as: Self.portToken)
  }

  func run(until isClosed: () -> Bool) {
    var nextSweep = Instant.now
    while !isClosed() {
      let events = poller.wait(until: nextSweep)
      for room in pump.takeEnded() { switchboard.pairEnded(in: room) }
      for event in events {
        if event.token == Self.portToken { accept() } else { serve(event.token) }
        carryOutActions()
      }
      guard Instant.now >= nextSweep else { continue }
      nextSweep = .now + .seconds(1)
      switchboard.closeOverdue(at: .now)
      carryOutActions()
    }
  }

  private func accept() {
    for _ in 0..<Self.burst {
      do {
        guard let socket = try port.accept() else { return }
        guard let address = socket.remoteAddress else { continue }
        let number = nextLine.takeNext()
        try poller.watch(socket.descriptor, for: .readable, as: number)
        lines[number] = Line(socket: socket, address: address)
        switchboard.arrive(number, from: address, at: .now)
      } catch {
        // The machine is short of descriptors or memory, and the port stays readable.
        return Machine.sleep(.milliseconds(10))
      }
    }
  }

  private func serve(_ number: Switchboard.Line) {
    do {
      guard let channel = try channel(of: number) else { return }
      let credentials = Switchboard.Credentials(key: channel.peer, binding: channel.binding)
      for _ in 0..<Self.burst {
        guard lines[number] != nil, let frame = try channel.frameAtHand() else { return }
        switchboard.receive(frame, on: number, credentials, at: .now)
        carryOutActions()
      }
    } catch {
      // A port scanner, a browser, or somebody who has left.
    }
    switchboard.close(number)
  }

  /// Nil until the handshake is over.
  private func channel(of number: Switchboard.Line) throws -> RelayChannel? {
    guard let line = lines[number] else { return nil }
    let handshake: TLSHandshake
    switch line.stage {
    case .talking(let channel): return channel
    case .shakingHands(let begun): handshake = begun
    case .silent: handshake = try TLSHandshake(context: context, socket: line.socket, role: .server)
    }
    let channel = try handshake.advance() == nil ? try RelayChannel(after: handshake) : nil
    lines[number]?.stage = channel.map(Stage.talking) ?? .shakingHands(handshake)
    return channel
  }

  private func carryOutActions() {
    while case let actions = switchboard.takeActions(), !actions.isEmpty {
      for action in actions {
        switch action {
        case .send(let frame, let number):
          guard case .talking(let channel) = lines[number]?.stage else { break }
          do { try channel.send(frame) } catch { switchboard.close(number) }
        case .close(let number): lines[number] = nil
        case .join(let visitor, let listener, let room):
          let ends = [visitor, listener].compactMap { lines.removeValue(forKey: $0) }
          for end in ends { poller.forget(end.socket.descriptor) }
          pump.add(visitor: (ends[0].socket, ends[0].address), listener: (ends[1].socket, ends[1].address), in: room)
        case .tell(let event): onEvent(event)
        }
      }
    }
  }
}
