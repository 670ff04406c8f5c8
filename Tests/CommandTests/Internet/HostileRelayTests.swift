import Foundation
import P2PSecurity
import P2PSystem
import P2PWire
import TestSupport
import Testing

/// Stands between clients and a real relay, and so sees and may change all that a relay can.
private final class HostileRelay: Sendable {
  struct Plan {
    var room: String?
    var salt: [UInt8]?
    /// Is given the bytes of a client, and how many have come before on their connection.
    var tamper: @Sendable (_ bytes: inout [UInt8], _ offset: Int) -> Void = { _, _ in }
  }

  let plan = Locked(Plan())
  let salts = Locked<[[UInt8]]>([])
  /// What has passed, by connection: from the client, and to it.
  let seen = Locked<[[[UInt8]]]>([])
  private let (port, real): (Socket, UInt16)

  init(before real: UInt16) throws {
    (port, self.real) = (try Socket(listeningOn: .loopback(0)), real)
    try port.serve { [weak self] client in try spawn("hostile") { [weak self] in try? self?.serve(client) } }
  }

  deinit { port.interrupt() }

  func url(of room: String) -> String { "relay://\(port.localAddress!)/\(room)" }

  func visit(_ room: String) throws -> (socket: Socket, answer: RelayFrame?) {
    let socket = try Socket(connectingTo: .loopback(real))
    try socket.finishConnecting(by: .now + patience)
    let channel = try Self.channel(on: socket, .client)
    try channel.send(.visit(room: room, .receiver))
    return (socket, try channel.receive(by: .now + patience))
  }

  private static func channel(on socket: Socket, _ role: TLSConnection.Role) throws -> RelayChannel {
    let handshake = try TLSHandshake(context: .forRelay(identity: Identity()), socket: socket, role: role)
    try handshake.finish(by: .now + patience)
    return try RelayChannel(after: handshake)
  }

  private func serve(_ client: Socket) throws {
    let (channel, plan) = (try Self.channel(on: client, .server), plan.value)
    guard case .visit(let room, _) = try channel.receive(by: .now + patience),
      case (let listener, .joined(let salt, let address)?) = try visit(plan.room ?? room)
    else { return }
    salts.withLock { $0.append(salt) }
    try channel.send(.joined(salt: plan.salt ?? salt, seen: address))
    let number = seen.withLock { seen in
      seen.append([[], []])
      return seen.count - 1
    }
    for (side, source, sink) in [(0, client, listener), (1, listener, client)] {
      try spawn("hostile") { [seen] in
        defer { sink.descriptor.closeForWriting() }
        let buffer = Buffer(size: 32_768)
        while let count = try? source.descriptor.read(into: buffer.bytes), count > 0 {
          var bytes = Array(buffer.prefix(count))
          if side == 0 { plan.tamper(&bytes, seen.withLock { $0[number][0].count }) }
          seen.withLock { $0[number][side] += bytes }
          guard (try? sink.descriptor.write(bytes)) != nil else { return }
        }
      }
    }
  }
}

extension Internet {
  struct HostileRelayTests {
    private let site: Site
    private let relay: Receiver
    private let receiver: Receiver
    private let hostile: HostileRelay

    init() async throws {
      site = try Site()
      relay = try await site.relay()
      receiver = try await site.receiver(site.waiting(at: relay.address) + ["--name", "name-of-the-listener"])
      hostile = try HostileRelay(before: relay.port)
    }

    @Test func itLearnsNoNameAndNoContentsAndCannotPlayThemAgain() async throws {
      try site.files.write("name-of-the-file", "contents of the file")
      try await site.send(["name-of-the-file", "--compress", "off"], to: hostile.url(of: receiver.room)).run().expect(0)
      try await receiver.process.waitForEvent("summary")
      let seen = hostile.seen.value
      #expect(seen.joined().joined().count > 1000)
      for secret in ["name-of-the", "contents of"] {
        #expect(Data(seen.joined().joined()).firstRange(of: Data(secret.utf8)) == nil)
      }

      try await site.shell("rm inbox/name-of-the-file")
      for recorded in seen.map(\.[0]) {
        let socket = try await offload("replay") { [hostile, receiver] in try hostile.visit(receiver.room).socket }
        try socket.descriptor.write(recorded)
        try await waitUntil("the listener to hang up") { socket.hasPeerLeft }
      }
      #expect(!site.files.exists("inbox/name-of-the-file") && receiver.process.events("summary").count == 1)
    }

    @Test func whatItAltersIsRefusedAndSentAgain() async throws {
      let (contents, left) = (noise(3.mebibytes), Locked(3))
      try site.files.write("film", contents)
      hostile.plan.value.tamper = { bytes, offset in
        guard offset > 100_000, left.withLock({ exchange(&$0, with: max($0 - 1, 0)) }) > 0 else { return }
        bytes[bytes.count / 2] ^= 1
      }
      try await site.send(["film"], to: hostile.url(of: receiver.room)).run().expect(0)
      #expect(left.value == 0 && site.holds(contents, at: "inbox/film"))
    }

    @Test func ifItAltersEverythingNothingArrives() async throws {
      try site.files.write("film", noise(1.mebibytes))
      hostile.plan.value.tamper = { bytes, offset in if offset + bytes.count > 5000 { bytes[bytes.count - 1] ^= 1 } }
      try await site.send(["film", "--timeout", "3"], to: hostile.url(of: receiver.room)).run().expect(5)
      #expect(!site.files.exists("inbox/film"))
    }

    /// The other listener has the same shared key, and so would take the file.
    @Test(arguments: [true, false]) func aCrossedConnectionIsRefused(withRightSalt: Bool) async throws {
      try site.write("a", "b")
      try await site.send(["a"], to: hostile.url(of: receiver.room)).run().expect(0)
      let command = site.recv(try site.waiting(at: relay.address) + ["--dir", "other"])
      let other = try await Receiver(command.setting("P2PCP_HOME", to: site.homes["other"]))
      hostile.plan.value = .init(room: other.room, salt: withRightSalt ? hostile.salts.value[0] : nil)
      try await site.send(["b"], to: hostile.url(of: receiver.room)).run().expect(4, saying: "the wrong machine")
      #expect(!site.files.exists("other/b") && !site.files.exists("inbox/b"))
    }
  }
}
