import Glibc
import P2PCodec
import P2PSecurity
import P2PSystem
import P2PWire
import TestSupport

/// A sender that says whatever a test tells it to. All its calls block, so it belongs inside `offload`.
final class Rogue {
  /// One TLS connection to the receiver.
  final class Line {
    let tls: TLSConnection
    private var frames = FrameReader(limit: Limits.frame)

    init(to port: UInt16, as identity: Identity) throws {
      let socket = try Socket(connectingTo: .loopback(port))
      try socket.finishConnecting(by: .now + patience)
      tls = try TLSConnection(
        context: TLSContext(identity: identity), socket: socket, role: .client, handshakeBy: .now + patience)
    }

    func send(_ bytes: [UInt8]) throws {
      var rest = bytes[...]
      while !rest.isEmpty || tls.unflushed > 0 {
        rest = rest.dropFirst(try rest.withUnsafeBytes(tls.write))
        guard try tls.flush() > 0 || tls.socket.wait(until: .writable, by: .now + patience) else {
          throw TestFailure("the receiver takes no more")
        }
      }
    }

    /// Nil if none has come in time.
    func receive<Kind: Frame>(_: Kind.Type, within time: Duration = patience) throws -> Kind? {
      let deadline = Instant.now + time
      while true {
        if let frame = try frames.next(Kind.self, reading: tls.read) { return frame }
        guard tls.socket.wait(until: .readable, by: deadline) else { return nil }
      }
    }

    func greet(_ claim: Handshake.Claim, features: Features = .required, then more: [Handshake] = []) throws
      -> Handshake?
    {
      try send(([.hello(features, claim)] + more).flatMap(\.encoded))
      return try receive(Handshake.self)
    }
  }

  let control: Line
  private let port: UInt16
  private let identity: Identity
  private var framesReceived: UInt64 = 0

  /// The receiver must trust the identity.
  init(to port: UInt16, as identity: Identity, features: Features = .required) throws {
    (self.port, self.identity) = (port, identity)
    control = try Line(to: port, as: identity)
    let answer = try control.greet(
      .pinnedKey, features: features, then: [.introduction(tag: [], name: "rogue", context: [])])
    guard case .admitted = answer else { throw TestFailure("not admitted: \(String(describing: answer))") }
  }

  var sessionID: [UInt8] { control.tls.exporter(label: "EXPORTER-p2pcp-session-id") }

  func dial() throws -> Line { try Line(to: port, as: identity) }

  /// What shows that a connection belongs to this session.
  func proof(for line: Line) -> [UInt8] {
    Proof.make(
      key: control.tls.exporter(label: "EXPORTER-p2pcp-session-secret"),
      "dialler".utf8 + line.tls.exporter(label: "EXPORTER-Channel-Binding"))
  }

  func openStream(_ id: StreamID) throws -> Line {
    let line = try dial()
    let answer = try line.greet(.member(session: sessionID, proof: proof(for: line), .stream(id, diallerSends: true)))
    guard case .joined = answer else { throw TestFailure("stream \(id) was refused") }
    return line
  }

  func say(_ messages: SenderMessage...) throws {
    try control.send(messages.flatMap { ControlFrame.toReceiver(0, $0).encoded })
  }

  func offer(_ entries: [Entry] = []) throws {
    try say(.offer(Proposal(kind: .files, names: [Name(known: "gift")])), .entries(entries))
  }

  /// Offers one file, and waits until the receiver wants it.
  func offerFile(size: UInt64) throws {
    try offer([.file("gift", size: size)])
    try wait { if case .toSender(_, .want) = $0 { () } else { nil } }
  }

  /// Sends messages with other bytes in place of a name's, since a `Name` cannot hold them.
  func say(naming name: String, _ messages: (Name) -> [SenderMessage]) throws {
    let standIn = Name(known: String(repeating: "#", count: name.utf8.count))
    let frames = messages(standIn).flatMap { ControlFrame.toReceiver(0, $0).encoded }
    try control.send(frames.replacing(standIn.bytes, with: name.utf8))
  }

  /// Sends a chunk over the control connection. `payload` is what travels in place of `bytes`.
  func send(_ bytes: [UInt8], as extents: [Extent], payload: [UInt8]? = nil) throws {
    let header = ChunkHeader(extents, checksum: Checksum(of: bytes), wireSize: (payload ?? bytes).count)
    try control.send(ControlFrame.chunk(header, payload: payload ?? bytes).encoded)
  }

  func showLife() throws {
    try control.send(
      ControlFrame.heartbeat(Heartbeat(framesReceived: framesReceived, diskStall: .zero, load: Load())).encoded)
  }

  /// Reads frames until `look` finds something in one.
  @discardableResult
  func wait<Found>(_ look: (ControlFrame) throws -> Found?) throws -> Found {
    let deadline = Instant.now + patience
    while Instant.now < deadline {
      guard let frame = try control.receive(ControlFrame.self, within: .milliseconds(500)) else {
        try showLife()
        continue
      }
      if case .transient = frame { continue }
      if case .heartbeat = frame { try? showLife() } else { framesReceived += 1 }
      if let found = try look(frame) { return found }
    }
    throw TestFailure("the receiver has not answered")
  }

  /// Why the receiver has ended the transfer or the session.
  func refusal() throws -> String {
    try wait { frame in
      switch frame {
      case .goodbye(let fault?), .toSender(_, .abort(let fault)): fault.text
      default: nil
      }
    }
  }

  func outcome(of entry: EntryID) throws -> Outcome {
    try wait { if case .toSender(_, .settled(let all)) = $0 { all.first { $0.entry == entry }?.outcome } else { nil } }
  }

  /// Ends the entries, and waits for the end of the transfer.
  func finish() throws {
    try say(.endOfEntries)
    try wait { if case .toSender(_, .finished) = $0 { () } else { nil } }
  }
}

extension FileInfo {
  init(size: UInt64) {
    self.init(
      attributes: Attributes(mode: 0o777, modified: Timestamp(seconds: 1)), size: size, version: nil, isSparse: false)
  }
}

extension Entry {
  static func file(_ name: String, size: UInt64) -> Entry { .file(Name(known: name), FileInfo(size: size)) }

  static func link(_ name: String, to target: String) -> Entry {
    .link(Name(known: name), target: BytePath(target), modified: Timestamp(seconds: 1))
  }
}

extension Extent {
  init(_ range: Range<UInt64>, of entry: EntryID = 0, _ kind: Kind = .data) {
    self.init(Attempt(entry: entry), range, kind)
  }
}

extension ChunkHeader {
  init(_ extents: [Extent], checksum: Checksum = Checksum(high: 0, low: 0), wireSize: Int) {
    self.init(serial: 0, transfer: 0, extents: extents, checksum: checksum, wireSize: wireSize)
  }
}
