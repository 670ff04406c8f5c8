import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Cancellation {
    var peers: Peers

    init() throws { peers = try Peers() }

    @Test(arguments: [true, false]) func cancellingOneTransferLeavesTheOtherRunning(atSender: Bool) async throws {
      let (doomed, spared) = (try peers.file("doomed", size: 6 << 20), try peers.file("spared", size: 3 << 20))
      try await peers.relayed { [peers] alpha, beta, relay in
        relay.stall { $0.connection > 0 && $0.offset > 100_000 }
        relay.throttle(bytesPerSecond: 2 << 20)
        let sending = Task { try await alpha.sendResource(at: doomed) }
        let offer = try await beta.nextOffer()
        let receiving = Task { try await offer.accept(into: peers.inbox) }
        async let other = alpha.sendResource(at: spared)
        async let otherReceived = beta.nextOffer().accept(into: peers.inbox)
        try await relay.waitForStall()

        let (cancelled, told) = atSender ? (sending, receiving) : (receiving, sending)
        cancelled.cancel()
        await #expect(throws: CancellationError.self) { try await cancelled.value }
        #expect(try await failure { try await told.value } == .cancelled)
        relay.throttle(bytesPerSecond: .max)
        relay.resume()
        #expect(try await other.isComplete)
        #expect(try await otherReceived.isComplete)
        #expect(try peers.hasArrived("spared") && !peers.files.exists("inbox/doomed"))

        async let again = alpha.sendResource(at: doomed)
        try await beta.nextOffer().accept(into: peers.inbox)
        #expect(try await again.files == 1)
        #expect(try peers.hasArrived("doomed"))
      }
    }

    @Test func aCancelledTaskStopsEvenWhereItNeedNotWait() async throws {
      func expectCancellation(_ body: @escaping @Sendable () async throws -> Void) async {
        let task = Task {
          withUnsafeCurrentTask { $0?.cancel() }
          try await body()
        }
        await #expect(throws: CancellationError.self) { try await task.value }
      }
      try await peers.connected { alpha, beta in
        try await alpha.send([1])
        async let sending = alpha.startStream(withName: "log") { stream in
          await expectCancellation { try await stream.write([0]) }
          try await stream.write([2])
        }
        try await beta.nextOffer().read { reader throws in
          await expectCancellation { try await alpha.send([0]) }
          await expectCancellation { for try await _ in beta.messages { return } }
          await expectCancellation { _ = try await reader.next() }
          #expect(try await reader.reduce([], +) == [2])
        }
        #expect(try await beta.nextMessage().bytes == [1])
        #expect(try await sending.bytes == 1)
      }
    }

    @Test mutating func aDiallerCanBeCancelledWhileItWaitsForAnAnswer() async throws {
      let asked = Log<String>()
      peers.listener.invitation = { _ in
        asked.add("asked")
        try? await Task.sleep(for: .seconds(100))
        asked.add("withdrawn")
        return true
      }
      try await peers.listening { [peers] port, _ in
        let dialling = Task { try await withPeerSession(to: "127.0.0.1:\(port)", options: peers.dialler) { _ in } }
        _ = try await asked.first()
        dialling.cancel()
        await #expect(throws: CancellationError.self) { try await dialling.value }
        try await waitUntil("the question to be withdrawn") { asked.count == 2 }
      }
    }

    @Test func cancellingASessionsTaskTellsThePeer() async throws {
      let (connected, endings) = (Log<Void>(), Log<PeerError.Code?>())
      try await peers.listening(serve: { session in
        endings.add(try await failure { try await session.nextMessage() })
      }) { [peers] port, _ in
        let dialling = Task {
          try await withPeerSession(to: "127.0.0.1:\(port)", options: peers.dialler) { session in
            connected.add(())
            return try await session.nextMessage()
          }
        }
        try await connected.first()
        dialling.cancel()
        await #expect(throws: CancellationError.self) { try await dialling.value }
        #expect(try await endings.first() == .lost)
      }
    }
  }
}
