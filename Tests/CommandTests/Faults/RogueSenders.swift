import P2PSecurity
import P2PSystem
import P2PWire
import TestSupport
import Testing

extension Faults {
  @Suite struct RogueSenders {
    private typealias Misdeed = (refusal: String, script: @Sendable (Rogue) throws -> Void)

    private func expectRefusals(of misdeeds: [Misdeed], in siege: Siege) async throws {
      for (expected, script) in misdeeds {
        let refusal = try await siege.rogue { rogue in
          try script(rogue)
          return try rogue.refusal()
        }
        #expect(refusal.contains(expected))
      }
      try await siege.lift()
      try await siege.site.waitUntilTidy()
    }

    @Test func namesThatLeadOutOfTheFolderAreRefused() async throws {
      let siege = try await Siege()
      let uses: [@Sendable (Name) -> [SenderMessage]] = [
        { [.offer(Proposal(kind: .files, names: [])), .entries([.file($0, FileInfo(size: 0))])] },
        { [.offer(Proposal(kind: .files, names: [])), .entries([.folder($0, nil)])] },
        { [.offer(Proposal(kind: .stream, names: [$0]))] },
      ]
      var misdeeds: [Misdeed] = []
      for name in ["..", ".", "../x", siege.site.files["x"], "a/b", "a\0b"] {
        for use in uses { misdeeds.append(("is not a file name", { @Sendable in try $0.say(naming: name, use) })) }
      }
      try await expectRefusals(of: misdeeds, in: siege)
      #expect(try siege.site.inbox() == ["honest"])
      #expect(!siege.site.files.exists("x"))
    }

    @Test func anEntryMayBeExtendedOnlyWhereBothEndsHaveAgreed() async throws {
      let siege = try await Siege()
      let entries: [Entry] = [
        .extended(.folder(Name(known: "later"), nil), block: [1]),
        .extended(.file("empty", size: 0), block: noise(5000)),
        .endOfFolder,
      ]
      try await siege.rogue(features: Features(rawValue: .max)) { rogue in
        try rogue.offer(entries)
        try rogue.finish()
      }
      #expect(siege.site.files.exists("inbox/later/empty"))
    }

    @Test func aPeerOfTheFirstReleaseIsToldToUpgrade() async throws {
      let siege = try await Siege()
      let port = siege.receiver.port
      let answer = try await offload("rogue") {
        try Rogue.Line(to: port, as: Identity()).greet(.stranger, features: [])
      }
      guard case .refused(let fault, _) = answer else { throw TestFailure("not refused: \(answer as Any)") }
      #expect(fault.text.contains("1.0 is too old") && fault.hint?.hasPrefix("Upgrade") == true)
      try await siege.receiver.process.waitForErrors(containing: "1.0 is too old")
    }

    @Test func aLinkThatTheSenderHasJustMadeLeadsNowhere() async throws {
      let siege = try await Siege(["--on-conflict", "overwrite"])
      let secret = try siege.site.files.write("outside/secret", "")
      let outside = siege.site.files["outside"]
      let before = try Tree(outside)
      let open = Attributes(mode: 0o777, modified: Timestamp(seconds: 1))
      let contents: [Entry] = [.file("planted", size: 0), .file("secret", size: 0), .endOfFolder]
      let door = Name(known: "door")
      let attacks: [(link: Entry, through: [Entry])] = [
        (.link("door", to: outside), [.folder(door, nil)] + contents),
        (.link("door", to: outside), [.folder(door, open)] + contents),
        (.link("door", to: secret), [.file("door", size: 0)]),
      ]
      // The link may be published before or after the path is planned, in a folder that is new or that was there.
      for (number, (link, through)) in (attacks + attacks + attacks + attacks).enumerated() {
        let (waitsForLink, isNew) = (number / 3 % 2 == 0, number < 6)
        if !isNew { try siege.site.files.makeFolder("inbox/\(number)") }
        try await siege.rogue { rogue in
          try rogue.offer([.folder(Name(known: "\(number)"), open), link])
          if waitsForLink, try rogue.outcome(of: 1) != .transferred { throw TestFailure("the link was not made") }
          try rogue.say(.entries(through + [.endOfFolder]))
          try rogue.finish()
        }
        #expect(try Tree(outside).differences(from: before) == [])
      }
      try await siege.lift()
    }

    @Test func dataForAFileThatWasNeverAcceptedIsDropped() async throws {
      let siege = try await Siege(["--on-conflict", "skip"])
      try siege.site.files.write("inbox/kept", "the receiver's own")
      let outcome = try await siege.rogue { rogue in
        try rogue.send([1, 2, 3], as: [Extent(0..<3, .sealed)])
        try rogue.offer([.file("kept", size: 3), .file(".p2pcp", size: 3)])
        let outcome = try rogue.outcome(of: 0)
        for entry: EntryID in [0, 1, 7] {
          try rogue.send([1, 2, 3], as: [Extent(0..<3, of: entry, .sealed)])
          try rogue.wait { if case .received = $0 { () } else { nil } }
          try rogue.say(.commit(Attempt(entry: entry), nil))
        }
        try rogue.finish()
        return outcome
      }
      try await siege.lift()
      try await siege.site.waitUntilTidy()
      #expect(outcome == .conflict)
      #expect(try siege.site.inbox() == ["honest", "kept"])
      #expect(try siege.site.files.text("inbox/kept") == "the receiver's own")
    }

    @Test func absurdLengthsCountsAndOffsetsAreRefused() async throws {
      let siege = try await Siege()
      let huge: [UInt8] = Array(repeating: 0xFF, count: 7) + [0x7F]
      @Sendable func framed(_ body: [UInt8]) -> [UInt8] { [0, 0, 0, UInt8(body.count)] + body }
      @Sendable func afterAnOffer(_ script: @escaping @Sendable (Rogue) throws -> Void)
        -> @Sendable (Rogue) throws -> Void
      {
        { rogue in
          try rogue.offerFile(size: 10)
          try script(rogue)
        }
      }
      let misdeeds: [Misdeed] = [
        ("past the limit", { try $0.control.send([0xFF, 0xFF, 0xFF, 0xFF]) }),
        ("is outside", { try $0.control.send(framed([2, 0, 2] + huge)) }),
        ("too large", { try $0.control.send(framed([9, 0xFF] + huge)) }),
        ("too long", { try $0.control.send(framed([9] + Array(repeating: 0xFF, count: 20))) }),
        ("unknown kind", { try $0.control.send(framed([200])) }),
        ("credit", { try $0.offer(Array(repeating: .file("f", size: 1 << 40), count: 2000)) }),
        ("folders deep", { try $0.offer(Array(repeating: .folder(Name(known: "d"), nil), count: 300)) }),
        ("was not opened", { try $0.offer([.endOfFolder]) }),
        ("past the end", afterAnOffer { try $0.send([1], as: [Extent(1 << 55..<1 << 55 + 1)]) }),
        ("past the end", afterAnOffer { try $0.send([], as: [Extent(0..<1 << 56, .hole)]) }),
        ("too large", afterAnOffer { try $0.send([1], as: [Extent(0..<1 << 40)]) }),
        ("too many extents", afterAnOffer { try $0.send([], as: Array(repeating: Extent(0..<0), count: 5000)) }),
        ("before it has arrived", afterAnOffer { try $0.say(.commit(Attempt(entry: 0), nil)) }),
        ("too often", afterAnOffer { try $0.say(.revise(Attempt(entry: 0, number: 1 << 50), FileInfo(size: 1))) }),
      ]
      try await expectRefusals(of: misdeeds, in: siege)
      #expect(try siege.site.inbox() == ["honest"])
    }

    @Test func aChunkThatInflatesPastItsSizeIsRefused() async throws {
      let siege = try await Siege()
      // A zstd frame of unstated size, in which each four bytes stand for 128 KiB of zeros: 1 GiB in all.
      let blocks = (1...8192).flatMap { [$0 == 8192 ? 0x03 : 0x02, 0x00, 0x10, 0] as [UInt8] }
      let bomb = [0x28, 0xB5, 0x2F, 0xFD, 0x00, 0x38] + blocks
      let misdeed: Misdeed = (
        "damaged",
        { rogue in
          try rogue.offerFile(size: 65_536)
          try rogue.send(Array(repeating: 0, count: 65_536), as: [Extent(0..<65_536, .sealed)], payload: bomb)
        }
      )
      try await expectRefusals(of: [misdeed], in: siege)
      #expect(try siege.site.inbox() == ["honest"])
    }

    @Test func chunksThatNeverEndHoldUpNobodyElse() async throws {
      let siege = try await Siege()
      let (isTrickling, isOver) = (Locked(false), Locked(false))
      async let trickling: Void = siege.rogue { rogue in
        let size = 1.mebibytes
        try rogue.offerFile(size: UInt64(size))
        let streams = try (1...32).map(rogue.openStream)
        for stream in streams {
          try stream.send(DataFrame.chunk(ChunkHeader([Extent(0..<UInt64(size))], wireSize: size)).encoded)
        }
        while !isOver.value {
          for stream in streams { try? stream.send([0]) }
          try rogue.showLife()
          Machine.sleep(.milliseconds(200))
          isTrickling.value = true
        }
      }
      defer { isOver.value = true }
      try await waitUntil("the trickle") { isTrickling.value }
      try await siege.lift()
      isOver.value = true
      try await trickling
    }

    @Test func aConnectionJoinsASessionOnlyWithItsOwnProof() async throws {
      let siege = try await Siege()
      let answers = try await siege.rogue { rogue in
        let replayed = rogue.proof(for: try rogue.dial())
        let answers = try [[], noise(32), replayed].flatMap { proof in
          try [Handshake.Purpose.stream(1, diallerSends: true), .control(framesReceived: 0)].map {
            try rogue.dial().greet(.member(session: rogue.sessionID, proof: proof, $0))
          }
        }
        // The session is none the worse for it.
        try rogue.offer()
        try rogue.finish()
        return answers
      }
      for answer in answers {
        #expect(
          answer == .refused(Fault(.notTrusted, "the receiver does not know this session"), isPairingOpen: false))
      }
      try await siege.lift()
    }

    @Test func idleAndGarbageConnectionsAreDroppedAndKeepNobodyOut() async throws {
      let siege = try await Siege()
      let (site, port) = (siege.site, siege.receiver.port)
      let idle = try await offload("strangers") {
        for garbage in [noise(3000), Array("GET / HTTP/1.1\r\n\r\n".utf8), [0x16, 3, 1, 0xFF, 0xFF]] {
          let socket = try Socket(connectingTo: .loopback(port))
          try socket.finishConnecting(by: .now + patience)
          try garbage.withUnsafeBytes(socket.descriptor.write)
          try socket.waitForHangUp()
        }
        for garbage in [[0xFF, 0xFF, 0xFF, 0xFF], [0, 0, 0, 1, 200], noise(3000)] {
          let line = try Rogue.Line(to: port, as: Identity())
          try line.send(garbage)
          try line.tls.socket.waitForHangUp()
        }
        return try (0..<Limits.connectionsBeforeAdmission + 50).map { _ in try Socket(connectingTo: .loopback(port)) }
      }
      try site.files.write("newcomer", "text")
      try await site.send(["newcomer"], to: siege.receiver.address).run().expect(0)
      try await siege.lift()
      try await offload("strangers") { for socket in idle { try socket.waitForHangUp() } }
    }

    @Test func aFileCannotBeRevisedPastTheLimitOnSize() async throws {
      let siege = try await Siege(["--max-size", "10M"])
      let misdeed: Misdeed = (
        "limit",
        { rogue in
          try rogue.offerFile(size: 10)
          try rogue.say(.revise(Attempt(entry: 0, number: 1), FileInfo(size: 1 << 30)))
        }
      )
      try await expectRefusals(of: [misdeed], in: siege)
    }
  }
}

extension Socket {
  fileprivate func waitForHangUp() throws {
    let (buffer, deadline) = (Buffer(size: 4096), Instant.now + patience)
    while (try? receive(into: buffer.bytes)) != nil {
      guard wait(until: .readable, by: deadline) else { throw TestFailure("the receiver keeps the connection") }
    }
  }
}
