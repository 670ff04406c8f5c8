import P2PSecurity
import P2PSystem
import P2PWire

/// UDP with DTLS, between the two addresses of one control connection, which carries the set-up.
///
/// Both ends send probes, and that opens a firewall which lets answers in. The path is used while probes are answered.
struct DatagramPath {
  private let socket: DatagramSocket
  private let cipher: DatagramCipher
  private let role: TLSConnection.Role
  private let local: SocketAddress
  private let peer: SocketAddress
  private let traffic: Locked<Traffic>
  private var knowsPeerPort = false
  private var lastProbe = Instant.longAgo
  private var lastAnswer = Instant.longAgo

  private static let probeInterval = Duration.milliseconds(500)
  private static let patience = Duration.milliseconds(2500)

  /// Nil if there is no socket or no DTLS to be had.
  init?(beside connection: Connection, traffic: Locked<Traffic>) {
    let key = connection.tls.exporter(label: "EXPORTER-p2pcp-datagram-key")
    guard let local = connection.localAddress, let peer = connection.remoteAddress,
      let socket = try? DatagramSocket(at: local, interface: connection.socket.boundInterface),
      let cipher = try? DatagramCipher(key: key, role: connection.role)
    else { return nil }
    (self.socket, self.cipher, role, self.traffic) = (socket, cipher, connection.role, traffic)
    (self.local, self.peer) = (local, peer)
  }

  var port: UInt16 { socket.port }
  /// Nil while there is nothing to read it for.
  var descriptor: Descriptor? { cipher.isEstablished ? socket.descriptor : nil }
  var nextProbe: Instant { cipher.isEstablished ? lastProbe + Self.probeInterval : .never }

  func isUsable(at now: Instant) -> Bool { now - lastAnswer < Self.patience }

  /// Takes the peer's port or its part of the handshake, and returns the records that answer it.
  mutating func setUp(with frame: Transient) throws -> [UInt8] {
    switch frame {
    case .datagramPort(let port) where !knowsPeerPort:
      var address = peer
      address.port = port
      try socket.connect(to: address)
      knowsPeerPort = true
      return role == .client ? try cipher.shakeHands([]) : []
    case .datagramHandshake(let records) where knowsPeerPort && !cipher.isEstablished:
      return try cipher.shakeHands(records)
    default:
      return []
    }
  }

  mutating func probeIfDue(at now: Instant) {
    guard now >= nextProbe else { return }
    lastProbe = now
    send(Transient.probe.encoded)
  }

  func send(_ frame: [UInt8]) {
    guard let datagram = cipher.seal(frame) else { return }
    socket.send(datagram)
    traffic.withLock { $0.add(sent: datagram.count, received: 0, at: local) }
  }

  /// Sees to probes itself. It stops after some datagrams, so that a flood cannot keep heartbeats from going out.
  mutating func receive(at now: Instant) -> [Transient] {
    var frames: [Transient] = []
    for _ in 0..<64 {
      guard cipher.isEstablished, let datagram = socket.receive(atMost: 2 * Limits.datagramFrame) else { break }
      guard
        let frame = cipher.open(datagram)?.dropFirst(Framing.prefixSize).withUnsafeBytes({ try? Transient(body: $0) })
      else { continue }
      traffic.withLock { $0.add(sent: 0, received: datagram.count, at: local) }
      switch frame {
      case .probe:
        send(Transient.probeAnswer.encoded)
        if !isUsable(at: now) { lastProbe = .longAgo }
      case .probeAnswer: lastAnswer = now
      default: frames.append(frame)
      }
    }
    return frames
  }
}
