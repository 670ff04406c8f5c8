import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Hangs {
    var peers: Peers

    init() throws { peers = try Peers() }

    @Test(arguments: [true, false]) mutating func aStuckDiskEndsOnlyItsOwnTransfer(senderGivesUp: Bool) async throws {
      if senderGivesUp { peers.dialler.timeout = .seconds(4) } else { peers.listener.options.timeout = .seconds(4) }
      // Whoever enters that stage waits for this lock, as for a disk that does not answer.
      let lock = open(try peers.files.write("stuck/.p2pcp/lock", ""), O_RDWR | O_CLOEXEC)
      defer { close(lock) }
      try #require(lockf(lock, F_LOCK, 0) == 0)
      let (doomed, later) = (try peers.file("doomed", size: 10), try peers.file("later", size: 20))
      try await peers.connected { [peers] alpha, beta in
        let mayEnd = Log<Void>()
        async let streaming = alpha.startStream(withName: "log") { stream in
          try await mayEnd.first()
          try await stream.write([1, 2])
        }
        let stream = try await beta.nextOffer()
        async let bytes = stream.readAll()
        async let sending = failure { try await alpha.sendResource(at: doomed) }
        #expect(try await failure { try await beta.nextOffer().accept(into: RawPath(peers.files["stuck"])) } == .lost)
        #expect(try await sending == .lost)

        async let next = alpha.sendResource(at: later)
        let offer = try await beta.nextOffer()
        try await Task.sleep(for: .milliseconds(500))
        try await offer.accept(into: peers.inbox)
        mayEnd.add(())
        #expect(try await next.files == 1)
        #expect(try await streaming.bytes == 2)
        #expect(try await bytes == [1, 2])
      }
    }

    @Test func aCallbackThatBlocksDoesNotDefeatCancellation() async throws {
      let (path, isBlocked, gate) = (try peers.file("a", size: 10).path, Log<Void>(), DispatchSemaphore(value: 0))
      defer { gate.signal() }
      try await peers.connected { [peers] alpha, beta in
        let sending = Task {
          try await alpha.send([.file(RawPath(path))]) { _ in
            isBlocked.add(())
            _ = gate.wait(timeout: .now() + 60)
            isBlocked.add(())
          } progress: { _ in
          }
        }
        try await beta.nextOffer().accept(into: peers.inbox)
        try await isBlocked.first()
        try await Task.sleep(for: .milliseconds(500))
        sending.cancel()
        await #expect(throws: CancellationError.self) { try await sending.value }
        #expect(isBlocked.count == 1)
      }
    }

    @Test mutating func cancellingWhileConnectingLeavesNoSession() async throws {
      peers.listener.options.timeout = .seconds(1)
      let (began, ended) = (Log<Void>(), Log<Void>())
      try await peers.listening(serve: { session in
        began.add(())
        for await _ in session.states {}
        ended.add(())
      }) { [peers] port, _ in
        for delay in stride(from: 0, to: 12_000, by: 200) {
          let dialling = Task {
            try await withPeerSession(to: "127.0.0.1:\(port)", options: peers.dialler) { _ in
              try await Task.sleep(for: .seconds(100))
            }
          }
          try await Task.sleep(for: .microseconds(delay))
          dialling.cancel()
          await #expect(throws: (any Error).self) { try await dialling.value }
        }
        try await waitUntil("every session to end") { began.count == ended.count }
      }
    }

    @Test func aTransferAcceptedDuringAReconnectSparesTheSessionsOthers() async throws {
      let (first, second) = (try peers.file("first", size: 4 << 20), try peers.file("second", size: 10))
      try await peers.relayed { [peers] alpha, beta, relay in
        relay.throttle(bytesPerSecond: 200 << 10)
        async let sent = alpha.sendResource(at: first)
        let offer = try await beta.nextOffer()
        async let received = offer.accept(into: peers.inbox)
        async let alsoSent = alpha.sendResource(at: second)
        let waiting = try await beta.nextOffer()
        try await waitUntil("data") { relay.bytes > 100_000 }
        relay.stall { _ in true }
        relay.reset()
        try await waitUntil("the loss") { beta.state != .connected }
        async let alsoReceived = waiting.accept(into: peers.inbox)
        try await Task.sleep(for: .milliseconds(300))
        relay.throttle(bytesPerSecond: .max)
        relay.resume()
        try #require(try await [received.files, alsoReceived.files] == [1, 1])
        #expect(try await [sent.files, alsoSent.files] == [1, 1])
      }
    }
  }
}
