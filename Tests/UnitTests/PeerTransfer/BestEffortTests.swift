import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct BestEffort {
    var peers: Peers

    init() throws { peers = try Peers() }

    /// Gives `body` a session whose messages are being collected, once one has got through.
    private func collecting(_ body: (_ alpha: PeerSession, Log<PeerMessage>, Relay) async throws -> Void) async throws {
      try await peers.relayed { alpha, beta, relay in
        let arrived = Log<PeerMessage>()
        let reading = Task { for try await message in beta.messages { arrived.add(message) } }
        defer { reading.cancel() }
        try await waitUntil("a first message") {
          try await alpha.send(-1, with: .unreliable)
          return arrived.count > 0
        }
        try await body(alpha, arrived, relay)
      }
    }

    @Test func datagramsArriveWhileTCPIsHeldUp() async throws {
      try await collecting { alpha, arrived, relay in
        var number = 0
        try await waitUntil("a message past the relay") {
          number += 1
          relay.stall { _ in true }
          defer { relay.resume() }
          try await alpha.send(number, with: .unreliable)
          try await Task.sleep(for: .milliseconds(200))
          return try arrived.numbers().contains(number)
        }
        #expect(arrived.all.allSatisfy { $0.mode == .unreliable })
      }
    }

    @Test func aMessageTooLargeForADatagramStillArrives() async throws {
      try await collecting { alpha, arrived, _ in
        try await waitUntil("the message") {
          try await alpha.send(noise(65_536), with: .unreliable)
          return arrived.all.last?.bytes.isSame(as: noise(65_536)) == true
        }
        #expect(try await failure { try await alpha.send(noise(65_537), with: .unreliable) } == .limit)
        let key = String(repeating: "k", count: 256)
        #expect(try await failure { try await alpha.send([1], with: .latest(key: key)) } == .limit)
      }
    }

    /// A short cut leaves the connection standing, with all that was written to it.
    @Test(arguments: [true, false]) mutating func afterACutOnlyTheLatestValuesArrive(breaksConnection: Bool)
      async throws
    {
      peers.dialler.streams = 0
      try await collecting { alpha, arrived, relay in
        relay.stall { _ in true }
        for number in 0..<540 {
          try await alpha.send(number + 1000, with: .unreliable)
          try await alpha.send(number, with: .latest(key: "key \(number % 2)"))
          if breaksConnection, number == 200 { relay.reset() }
        }
        try await Task.sleep(for: .milliseconds(1500))
        relay.resume()
        try await waitUntil("the latest values") { try Set(arrived.numbers()).isSuperset(of: [538, 539]) }
        try await alpha.send(-2)
        try await waitUntil("what was behind them") { try arrived.numbers().contains(-2) }
        let numbers = try arrived.numbers().filter { $0 >= 0 }.sorted()
        #expect(numbers == [538, 539])
      }
    }

    @Test func aReaderThatComesLateFindsOnlyTheLatestValue() async throws {
      try await peers.connected { alpha, beta in
        for number in 0..<300 {
          try await alpha.send(number, with: .latest(key: "é\u{1B}"))
          if number % 50 == 0 { try await Task.sleep(for: .milliseconds(20)) }
        }
        var seen: [Int] = []
        for try await message in beta.messages {
          #expect(message.mode == .latest(key: "é\u{1B}"))
          seen.append(try message.decode())
          if seen.last == 299 { break }
        }
        #expect(seen == Set(seen).sorted() && seen.count < 250)
      }
    }
  }
}

extension Log<PeerMessage> {
  fileprivate func numbers() throws -> [Int] { try all.map { try $0.decode() } }
}
