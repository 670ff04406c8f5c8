import Foundation
import PeerTransfer
import Synchronization
import TestSupport
import Testing

/// The library, as an application sees it: no file in this folder imports another of the product's modules.
/// The time limit includes the wait for a turn.
@Suite(.takesTurns, .timeLimit(.minutes(20))) enum Library {}

/// A dialler called alpha and a listener called beta, on loopback, with a shared key and homes of their own.
struct Peers: Sendable {
  let files: Scratch
  var dialler = PeerOptions()
  var listener = PeerListener(name: "beta")
  let events = Log<PeerListener.Event>()

  init() throws {
    files = try Scratch()
    (dialler.name, dialler.home, dialler.sharedKey) = ("alpha", RawPath(files["alpha"]), SharedKey())
    (listener.options.home, listener.options.sharedKey) = (RawPath(files["beta"]), dialler.sharedKey)
    (listener.address, listener.port, listener.advertises) = ("127.0.0.1", 0, false)
  }

  var inbox: RawPath { RawPath(files["inbox"]) }

  /// Writes a file that does not compress.
  func file(_ name: String, size: Int) throws -> URL { URL(filePath: try files.write(name, noise(size, seed: size))) }

  func hasArrived(_ name: String) throws -> Bool { try files.read("inbox/" + name).isSame(as: files.read(name)) }

  /// Runs the listener for as long as `body` takes.
  func listening<Result>(
    serve: @escaping @Sendable (PeerSession) async throws -> Void = { for await _ in $0.states {} },
    _ body: (_ port: UInt16, _ code: String) async throws -> Result
  ) async throws -> Result {
    let started = Log<(UInt16, String)>()
    var listener = listener
    listener.onEvent = { [events] event in
      events.add(event)
      if case .listening(let endpoint) = event { started.add((endpoint.port, endpoint.pairingCode ?? "")) }
    }
    return try await withThrowingTaskGroup(of: Void.self) { [listener] group in
      group.addTask { try await listener.run(serve) }
      let (port, code) = try await started.first()
      let result = try await body(port, code)
      group.cancelAll()
      try await group.waitForAll()
      return result
    }
  }

  /// Gives `body` both ends of one session, and the relay that it runs through.
  func relayed(_ body: (_ alpha: PeerSession, _ beta: PeerSession, Relay) async throws -> Void) async throws {
    let accepted = Log<PeerSession>()
    try await listening(serve: { session in
      accepted.add(session)
      for await _ in session.states {}
    }) { port, _ in
      let relay = try Relay(to: port)
      try await withPeerSession(to: relay.address, options: dialler) { try await body($0, accepted.first(), relay) }
    }
  }

  func connected(_ body: (_ alpha: PeerSession, _ beta: PeerSession) async throws -> Void) async throws {
    try await relayed { alpha, beta, _ in try await body(alpha, beta) }
  }
}

/// What callbacks and other tasks have seen.
final class Log<Element: Sendable>: Sendable {
  private let elements = Mutex<[Element]>([])

  var all: [Element] { elements.withLock { $0 } }
  var count: Int { elements.withLock { $0.count } }

  @Sendable func add(_ element: Element) { elements.withLock { $0.append(element) } }
  func first() async throws -> Element { try await eventually("a first \(Element.self)") { all.first } }
}

/// An application's own error.
struct Mishap: Error {}

func noise(_ count: Int, seed: Int = 1) -> [UInt8] {
  var generator = SeededGenerator(seed: UInt64(seed))
  return generator.bytes(count)
}

/// The code of the `PeerError` that `body` throws. Any other error fails the test.
func failure(_ body: () async throws -> some Any) async throws -> PeerError.Code? {
  do { _ = try await body() } catch let error as PeerError { return error.code }
  return nil
}

extension PeerSession {
  func nextOffer() async throws -> Offer { try #require(await offers.first { _ in true }) }
  func nextMessage() async throws -> PeerMessage { try #require(await messages.first { _ in true }) }
}

extension Offer {
  func readAll() async throws -> [UInt8] { try await read { try await $0.reduce(into: []) { $0 += $1 } } }
}

extension [UInt8] {
  /// Quick in a debug build, where `==` is not.
  func isSame(as other: [UInt8]) -> Bool { Data(self) == Data(other) }
}
