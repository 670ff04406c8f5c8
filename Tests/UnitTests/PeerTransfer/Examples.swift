// The examples of docs/library.md and docs/groups.md, word for word. `ManualTests` compares them, and runs those that
// need no daemon.

import Foundation
import PeerTransfer

func receivePhotos() async throws {
  var listener = PeerListener(name: "beta")
  listener.offersPairing = true
  listener.onEvent = { if case .listening(let endpoint) = $0 { print("Pairing code:", endpoint.pairingCode ?? "") } }
  try await listener.run { session in
    for try await offer in session.offers { try await offer.accept(into: "Inbox") }
  }
}

func sendPhotos() async throws {
  try await withPeerSession(to: "beta", pairingCode: { _ in readLine() }) { session in
    try await session.sendResource(at: URL(filePath: "photos")) { print("\($0.bytes) bytes") }
  }
}

func chessOptions(home: String, keyFile: String) throws -> PeerOptions {
  var options = PeerOptions()
  options.serviceType = "chess"
  options.home = RawPath(home)
  options.sharedKey = try SharedKey(contentsOf: RawPath(keyFile))
  options.serviceClass = .interactive
  return options
}

func chessListener(options: PeerOptions) -> PeerListener {
  var listener = PeerListener(name: "table 1", options: options)
  listener.port = 0
  listener.discoveryInfo = ["level": "novice"]
  listener.invitation = { peer in peer.context == Array("white".utf8) }
  return listener
}

func findNovice() async -> NearbyPeer? {
  for await change in PeerBrowser(serviceType: "chess").changes {
    if case .found(let peer) = change, peer.info["level"] == "novice" { return peer }
  }
  return nil
}

struct Move: Codable {
  var from: String
  var to: String
}

func play(_ move: Move, against peer: String, options: PeerOptions) async throws -> Move? {
  try await withPeerSession(to: peer, options: options, context: Array("white".utf8)) { session in
    try await session.send(move)
    for try await message in session.messages { return try message.decode(Move.self) }
    return nil
  }
}

func backUp(_ project: String, over session: PeerSession) async throws -> Bool {
  var options = SendOptions()
  options.folder = "backups"
  options.excludes = ["*.o", ".build/"]
  return try await session.send([.file(RawPath(project))], options: options).isComplete
}

func distribute(_ model: RawPath, to sessions: [PeerSession]) async -> [String] {
  let results = await Broadcast.send([.file(model)], to: sessions)
  return zip(sessions, results).filter { (try? $1.get().isComplete) != true }.map(\.0.peer.name)
}

func takeOffers(of session: PeerSession, into inbox: RawPath) async throws {
  try await withThrowingDiscardingTaskGroup { group in
    for try await offer in session.offers {
      guard offer.kind != .stream else {
        offer.decline(reason: "only files, please")
        continue
      }
      group.addTask {
        do { try await offer.accept(into: inbox) } catch let error as PeerError { print(error.message) }
      }
    }
  }
}

func send(lines: [String], over session: PeerSession) async throws {
  try await session.startStream(withName: "log") { stream in
    for line in lines { try await stream.write("\(line)\n".utf8) }
  }
}

func countLines(in offer: Offer) async throws -> Int {
  try await offer.read { stream in
    var lines = 0
    for try await bytes in stream { lines += bytes.count { $0 == UInt8(ascii: "\n") } }
    return lines
  }
}

func watch(_ session: PeerSession, show: (String) -> Void) async {
  for await state in session.states {
    switch state {
    case .connected: show("connected to \(session.link.remoteAddress)")
    case .reconnecting(let reason): show("reconnecting: \(reason)")
    case .closed: show("closed")
    @unknown default: break
    }
  }
}

func invite(_ peer: NearbyPeer, options: PeerOptions, ask: @escaping @Sendable (String) async -> Bool) async throws {
  try await withPeerSession(inviting: peer, options: options, context: Array("a game?".utf8)) { digits in
    await ask("Does \(peer.name) show \(digits)?")
  } body: { session in
    try await session.send(Move(from: "e2", to: "e4"))
  }
}

func chat(key: SharedKey, as name: String) async throws {
  try await withPeerGroup("chat", trust: .sharedKey(key), name: name) { group in
    for try await event in group.events {
      switch event {
      case .joined(let member): try await group.send("Welcome!", to: [member])
      case .message(let message, let member): print(member.name, (try? message.decode(String.self)) ?? "?")
      case .offer(let offer, _): Task { try await offer.accept(into: "Inbox") }
      default: break
      }
    }
  }
}

func announce(_ text: String, in group: PeerGroup) async throws -> [Peer] {
  var reached: [Peer] = []
  for (member, delivery) in try await group.send(text) {
    if (try? await delivery.wait()) != nil { reached.append(member) }
  }
  return reached
}

func shareLogs() async throws {
  var listener = PeerListener(name: "server")
  listener.shares = ["/var/log/app"]
  listener.readers = ["laptop"]
  try await listener.run()
}

func fetchLogs(over session: PeerSession, into folder: RawPath) async throws -> Int {
  for try await item in session.list("app") { print(item.path, item.size) }
  return try await session.fetch(["app/*.log"], into: folder).files
}

func listenEverywhere(options: PeerOptions, token: SharedKey) -> PeerListener {
  var listener = PeerListener(options: options)
  listener.relay = PeerListener.Relay("relay.example.org:443", token: token)
  return listener
}
