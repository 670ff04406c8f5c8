import Foundation
import PeerTransfer
import TestSupport
import Testing

extension Library {
  @Suite struct Resources {
    var peers: Peers

    init() throws { peers = try Peers() }

    @Test(arguments: [0, 1000, 3 << 20]) func aFileArrivesWithProgressAtBothEnds(size: Int) async throws {
      let (url, sent, received) = (try peers.file("a", size: size), Log<TransferProgress>(), Log<TransferProgress>())
      try await peers.connected { alpha, beta in
        async let sending = alpha.sendResource(at: url, progress: sent.add)
        let offer = try await beta.nextOffer()
        #expect(offer.kind == .file && offer.names == ["a"] && offer.size == size)
        for summary in try await [offer.accept(into: peers.inbox, progress: received.add), sending] {
          #expect(summary.files == 1 && summary.bytes == size && summary.isComplete && summary.isDurable)
        }
      }
      #expect(try peers.hasArrived("a"))
      for reports in [sent.all, received.all] {
        #expect(reports.map(\.bytes) == reports.map(\.bytes).sorted())
        #expect(reports.last?.bytes == size && reports.last?.totalBytes == size && reports.last?.files == 1)
      }
    }

    @Test func aFolderArrivesUnderItsNewNameAndOnlyOnce() async throws {
      let names = ["one", "deep/er/two", "with space"]
      for name in names { try peers.files.write("tree/" + name, name) }
      let (url, entries) = (URL(filePath: peers.files["tree"], directoryHint: .isDirectory), Log<EntryReport>())
      try await peers.connected { alpha, beta in
        for (files, unchanged) in [(3, 0), (0, 3)] {
          async let sending = alpha.sendResource(at: url, withName: "copy")
          let offer = try await beta.nextOffer()
          #expect(offer.kind == .files && offer.names == ["copy"])
          try await offer.accept(into: peers.inbox, onEntry: entries.add)
          let summary = try await sending
          #expect(summary.files == files && summary.unchanged == unchanged)
        }
      }
      for name in names { #expect(try peers.files.text("inbox/copy/" + name) == name) }
      #expect(entries.all.map(\.status) == [.transferred, .transferred, .transferred] + names.map { _ in .unchanged })
      #expect(Set(entries.all.map(\.path)) == Set(names.map { RawPath("copy/" + $0) }))
    }

    @Test func aURLIsFetchedByTheSender() async throws {
      let (server, bytes, progress) = (try await WebServer(), noise(2 << 20), Log<TransferProgress>())
      try server.files.write("an image", bytes)
      try await peers.connected { alpha, beta in
        async let sending = alpha.sendResource(at: URL(string: server.url("an%20image?x=1"))!, progress: progress.add)
        try await beta.nextOffer().accept(into: peers.inbox)
        #expect(try await sending.bytes == bytes.count)
        #expect(try await failure { try await alpha.sendResource(at: URL(string: server.url("missing"))!) } == .source)
      }
      #expect(try peers.files.read("inbox/an image").isSame(as: bytes))
      #expect(progress.all.last?.bytes == bytes.count && progress.all.last?.totalBytes == bytes.count)
    }

    @Test func progressEndsAtTheTotalHoweverSoonTheReceiverFinishes() async throws {
      let url = try peers.file("a", size: 300_000)
      try await peers.connected { alpha, beta in
        for _ in 0..<20 {
          let progress = Log<TransferProgress>()
          async let sending = alpha.sendResource(at: url, progress: progress.add)
          _ = try await (beta.nextOffer().readAll(), sending)
          #expect(progress.all.last?.bytes == 300_000)
        }
      }
    }

    @Test func aDeclinedOfferAndADroppedOneLeaveTheSessionOpen() async throws {
      let url = try peers.file("a", size: 10)
      try await peers.connected { alpha, beta in
        let declined = Task { try await alpha.sendResource(at: url) }
        let offer = try await beta.nextOffer()
        offer.decline(reason: "no room\u{1B}[2J")
        let error = await #expect(throws: PeerError.self) { try await declined.value }
        #expect(error?.code == .declined && error?.message.contains("no room") == true)
        #expect(error?.message.contains("\u{1B}") == false)
        #expect(try await failure { try await offer.accept(into: peers.inbox) } == .invalidArgument)

        async let dropped = failure { try await alpha.startStream(withName: "b") { _ in Issue.record("it started") } }
        _ = try await beta.nextOffer()
        #expect(try await dropped == .declined)
        #expect(alpha.state == .connected && beta.state == .connected)
      }
      #expect(!peers.files.exists("inbox"))
    }

    @Test func whatHasNotArrivedIsAnErrorForSendResourceAndStartStream() async throws {
      let url = try peers.file("taken", size: 10)
      try peers.files.makeFolder("inbox/taken")
      try await peers.connected { alpha, beta throws in
        async let resource = failure { try await alpha.sendResource(at: url) }
        async let stream = failure { try await alpha.startStream(withName: "taken") { try await $0.write([1]) } }
        async let several = alpha.send([.url(url)])
        for _ in 0..<3 { #expect(try await beta.nextOffer().accept(into: peers.inbox).failed == 1) }
        let codes = try await [resource, stream]
        #expect(codes == [.incomplete, .incomplete])
        #expect(try await several.isComplete == false)
      }
    }

    @Test func theSizeLimitCountsTheWholeSession() async throws {
      let url = try peers.file("a", size: 600)
      var options = ReceiveOptions()
      options.sizeLimit = 1000
      try await peers.connected { alpha, beta in
        for expected in [nil, PeerError.Code.limit] {
          async let sending = failure { try await alpha.sendResource(at: url) }
          let offer = try await beta.nextOffer()
          #expect(try await failure { try await offer.accept(into: peers.inbox, options: options) } == expected)
          #expect(try await sending == expected)
        }
      }
    }

    @Test func moreTransfersThanTheProtocolAllowsAtOnceWaitTheirTurn() async throws {
      try await peers.connected { alpha, beta in
        try await withThrowingTaskGroup(of: Void.self) { group in
          for number in UInt8(0)..<70 {
            group.addTask { try await alpha.startStream(withName: "\(number)") { try await $0.write([number]) } }
          }
          var seen: [UInt8] = []
          for try await offer in beta.offers.prefix(70) { seen += try await offer.readAll() }
          #expect(seen.sorted() == Array(0..<70))
          try await group.waitForAll()
        }
      }
    }
  }
}
