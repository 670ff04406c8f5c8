import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Messages {
    enum Command: Codable, Equatable {
      case pause
      case seek(to: Double)
    }

    var peers: Peers

    init() throws { peers = try Peers() }

    @Test func bytesAndValuesArriveInOrder() async throws {
      try await peers.connected { alpha, beta in
        try await alpha.send([UInt8]())
        try await alpha.send([1, 2, 255])
        try await alpha.send(Data([3, 4]))
        try await alpha.send(Command.seek(to: 1.5))
        for number in 0..<500 { try await beta.send(number) }

        for bytes: [UInt8] in [[], [1, 2, 255], [3, 4]] { #expect(try await beta.nextMessage().bytes == bytes) }
        let message = try await beta.nextMessage()
        #expect(try message.decode(Command.self) == .seek(to: 1.5))
        #expect(try await failure { try message.decode(Int.self) } == .invalidArgument)
        for number in 0..<500 { #expect(try await alpha.nextMessage().decode() == number) }
      }
    }

    @Test func aMessageHasAtMost64KiB() async throws {
      try await peers.connected { alpha, beta in
        #expect(try await failure { try await alpha.send(noise(65_537)) } == .limit)
        #expect(try await failure { try await alpha.send(String(repeating: "x", count: 65_535)) } == .limit)
        #expect(try await failure { try await alpha.send(Double.nan) } == .invalidArgument)
        try await alpha.send(noise(65_536))
        #expect(try await beta.nextMessage().bytes.isSame(as: noise(65_536)))
      }
    }

    @Test func sendSuspendsWhileAMebibyteIsUnread() async throws {
      let messages = (0..<50).map { noise(60_000, seed: $0) }
      // For each message, how many of them were not yet asked for when `send` returned.
      let (asked, unread) = (Log<Void>(), Log<Int>())
      try await peers.connected { alpha, beta in
        let sending = Task {
          for (index, message) in messages.enumerated() {
            try await alpha.send(message)
            unread.add(index + 1 - asked.count)
          }
        }
        try await waitUntil("the window to fill") { unread.count >= 17 }
        for message in messages {
          asked.add(())
          #expect(try await beta.nextMessage().bytes.isSame(as: message))
        }
        try await sending.value
        #expect(unread.all.max() == 17)
      }
    }

    @Test func theLastMessagesArriveThoughTheSenderClosesAtOnce() async throws {
      let received = Log<[Int]>()
      try await peers.listening(serve: { session in
        received.add(try await session.messages.reduce(into: []) { $0.append(try $1.decode()) })
      }) { port, _ in
        try await withPeerSession(to: "127.0.0.1:\(port)", options: peers.dialler) { session in
          for number in 0..<1000 { try await session.send(number) }
        }
        #expect(try await received.first() == Array(0..<1000))
      }
    }

    @Test func endsThatBothSayALastWordCloseInGoodOrder() async throws {
      try await peers.listening(serve: { session in
        try await session.send(try await session.nextMessage().bytes)
      }) { port, _ in
        for number in UInt8(0)..<20 {
          let reply = try await withPeerSession(to: "127.0.0.1:\(port)", options: peers.dialler) { session in
            try await session.send([number])
            let reply = try await session.nextMessage()
            try? await session.send(Command.pause)
            return reply
          }
          #expect(reply.bytes == [number])
        }
      }
    }

    @Test mutating func aMessageThatNeverArrivedIsAnErrorEvenIfTheSessionEndedFirst() async throws {
      peers.dialler.timeout = .seconds(1)
      let code = try await failure {
        try await peers.relayed { alpha, _, relay in
          relay.stall { _ in true }
          try await alpha.send(Command.pause)
          for await _ in alpha.states {}
        }
      }
      #expect(code == .lost)
    }
  }
}
