import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Streams {
    var peers: Peers

    init() throws { peers = try Peers() }

    @Test func writeSuspendsUntilTheReaderReads() async throws {
      // For each piece, how many bytes were unread when `write` returned.
      // A piece fits the smallest window, which is what this one gets while other tests hold many.
      let (piece, read, unread) = (noise(128 << 10), Log<Int>(), Log<Int>())
      try await peers.connected { alpha, beta in
        async let sending = alpha.startStream(withName: "log") { stream in
          for count in 1...96 {
            try await stream.write(piece)
            unread.add(count * piece.count - read.all.reduce(0, +))
          }
        }
        let offer = try await beta.nextOffer()
        #expect(offer.kind == .stream && offer.names == ["log"] && offer.size == nil)
        let bytes = try await offer.read { reader in
          try await waitUntil("a piece to be written") { unread.count > 0 }
          return try await reader.reduce(into: [UInt8]()) { all, bytes in
            read.add(bytes.count)
            all += bytes
          }
        }
        // The reader may hold a piece that it has yet to count.
        #expect(unread.all.allSatisfy { $0 <= 9 << 20 })
        #expect(bytes.isSame(as: (0..<96).reduce(into: []) { all, _ in all += piece }))
        let summary = try await sending
        #expect(summary.bytes == 12 << 20 && !summary.isDurable)
      }
    }

    @Test func eachWriteIsPassedOnWithoutWaitingForMore() async throws {
      try await peers.connected { alpha, beta in
        async let sending = alpha.startStream(withName: "keys") { stream in
          for key in UInt8(0)..<5 {
            try await stream.write([key])
            #expect(try await alpha.nextMessage().bytes == [key])
          }
        }
        try await beta.nextOffer().read { for try await bytes in $0 { try await beta.send(bytes) } }
        #expect(try await sending.bytes == 5)
      }
    }

    @Test(arguments: [0, 500_000]) func aStreamBecomesAFile(size: Int) async throws {
      try await peers.connected { alpha, beta in
        async let sending = alpha.startStream(withName: "log") { try await $0.write(Data(noise(size))) }
        try await beta.nextOffer().accept(into: peers.inbox)
        #expect(try await sending.isDurable)
      }
      #expect(try peers.files.read("inbox/log").isSame(as: noise(size)))
    }

    @Test func aFileCanBeReadAsAStreamAndAFolderCannot() async throws {
      let url = try peers.file("tree/a", size: 2 << 20)
      try await peers.connected { alpha, beta throws in
        async let file = alpha.sendResource(at: url)
        #expect(try await beta.nextOffer().readAll().isSame(as: peers.files.read("tree/a")))
        #expect(try await file.files == 1)
        async let folder = failure { try await alpha.sendResource(at: url.deletingLastPathComponent()) }
        #expect(try await failure { try await beta.nextOffer().readAll() } == .declined)
        #expect(try await folder == .declined)
      }
    }

    @Test func aReaderThatHasTheOfferedSizeNeedNotWaitForTheEnd() async throws {
      let url = try peers.file("a", size: 1000)
      try await peers.connected { alpha, beta throws in
        for _ in 0..<20 {
          async let sending = alpha.sendResource(at: url)
          #expect(try await beta.nextOffer().read { try await $0.next()?.count } == 1000)
          #expect(try await sending.bytes == 1000)
        }
      }
    }

    @Test func aWriterThatThrowsFailsBothEndsAndKeepsItsErrorToItself() async throws {
      try await peers.connected { alpha, beta in
        let sending = Task {
          try await alpha.startStream(withName: "log") { stream in
            try await stream.write(noise(1000))
            throw Mishap()
          }
        }
        let error = await #expect(throws: PeerError.self) { try await beta.nextOffer().accept(into: peers.inbox) }
        #expect(error?.message == "the sender has failed")
        await #expect(throws: Mishap.self) { try await sending.value }
      }
      #expect(try FileManager.default.contentsOfDirectory(atPath: peers.files["inbox"]) == [])
    }

    @Test func aReaderThatLeavesEarlyFailsBothEnds() async throws {
      try await peers.connected { alpha, beta throws in
        async let sending = failure {
          try await alpha.startStream(withName: "log") { while true { try await $0.write(noise(65_536)) } }
        }
        #expect(try await failure { try await beta.nextOffer().read { try await $0.next() } } == .cancelled)
        #expect(try await sending == .cancelled)
      }
    }

    @Test func aReaderCannotOverlookThatTheStreamWasCut() async throws {
      try await peers.connected { alpha, beta in
        async let _ = alpha.startStream(withName: "log") { _ in throw Mishap() }
        let offer = try await beta.nextOffer()
        #expect(try await failure { try await offer.read { try? await $0.next() } } == .other)
      }
    }

    /// Loops over an `AsyncStream`, and many others, end quietly when their task is cancelled.
    @Test func aWriterThatReturnsBecauseItWasCancelledHasNotCompletedTheStream() async throws {
      try await peers.connected { alpha, beta in
        let sending = Task {
          try await alpha.startStream(withName: "log") { stream in
            try await stream.write([1])
            try? await Task.sleep(for: .seconds(100))
          }
        }
        let code = try await failure {
          try await beta.nextOffer().read { for try await _ in $0 { sending.cancel() } }
        }
        #expect(code == .cancelled)
        await #expect(throws: CancellationError.self) { try await sending.value }
      }
    }

    @Test func aWriterIsOfNoUseAfterItsStream() async throws {
      try await peers.connected { alpha, beta in
        async let bytes = beta.nextOffer().readAll()
        var kept: StreamWriter?
        try await alpha.startStream(withName: "log") { kept = $0 }
        #expect(try await failure { try await kept?.write([1]) } == .invalidArgument)
        #expect(try await bytes == [])
      }
    }
  }
}
