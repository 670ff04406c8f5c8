import P2PSystem
import P2PWire
import Testing

struct FrameTests {
  @Test func handshakeFramesAreAsStored() throws { try check(StoredFrames.handshake, against: "handshake") }
  @Test func controlFramesAreAsStored() throws { try check(StoredFrames.control, against: "control") }
  @Test func dataFramesAreAsStored() throws { try check(StoredFrames.data, against: "data") }
  @Test func neighbourFramesAreAsStored() throws { try check(StoredFrames.neighbour, against: "neighbour") }
  @Test func relayFramesAreAsStored() throws { try check(StoredFrames.relay, against: "relay") }

  @Test func aListenersRoomFollowsWhatEarlierReleasesRead() throws {
    let frame = Handshake.admitted([], name: "b", relay: "r")
    #expect(frame.encoded.hex == "0000000705000162010172")
    #expect(try Handshake(decoding: frame.encoded.dropFirst(Framing.prefixSize)) == frame)
  }

  private func check<Kind: Frame & Equatable>(_ frames: [String: Kind], against file: String) throws {
    let stored = try vectors(file)
    #expect(stored.keys.sorted() == frames.keys.sorted())
    for (name, bytes) in stored {
      let body = bytes.dropFirst(Framing.prefixSize)
      #expect(frames[name]?.encoded.hex == bytes.hex, "\(name)")
      #expect(try Kind(decoding: body) == frames[name], "\(name)")
      #expect(try Kind(decoding: body + [0xFF, 1]) == frames[name], "\(name), with fields of a later release")
      for length in 0..<body.count {
        #expect(throws: Fault.self, "\(name), cut to \(length)") { try Kind(decoding: body.prefix(length)) }
      }
    }
  }

  @Test func codesKeepTheirNumbers() {
    let codes: [Fault.Code] = [
      .other, .invalidArgument, .notTrusted, .wrongSecret, .keyChanged, .declined, .notFound, .lost, .source,
      .destination, .configuration, .network, .portInUse, .limit, .protocolViolation, .cancelled, .displaced,
    ]
    let limiters: [BottleneckKind] = [
      .network, .source, .destination, .senderProcessor, .receiverProcessor, .rateLimit,
    ]
    #expect(codes.map(\.rawValue) == Array(0...16))
    #expect(limiters.map(\.rawValue) == Array(0...5))
  }

  @Test func aFaultOfALaterReleaseKeepsItsTextMadePrintable() throws {
    #expect(try ControlFrame(decoding: [10, 1, 200, 2, 0x1B, 0x41, 0]) == .goodbye(Fault(.other, "\\x1bA")))
  }

  @Test(arguments: [
    ("7f", "an unknown kind"),
    ("09 818080808080808001", "too large"),
    ("09 80808080808080808002", "too long"),
    ("09 8080808080808080808000", "too long"),
    ("05 ffffffff0f 00", "is outside"),
    ("06 41", "is outside"),
    ("0f 808004 00", "is outside"),
    ("0f 07 01 03 0a0000 00", "neither IPv4 nor IPv6"),
    ("0f 07 21" + String(repeating: "04 0a000001 00", count: 33), "more than 32 addresses"),
    ("02 00 02 01 01 022e2e 00", "not a file name"),
    ("02 00 02 01 01 03612f62 00", "not a file name"),
    ("02 00 02 01 04 0161 0100 00 00", "no proper target"),
    ("02 00 07 00 01", "only the receiver can know"),
    ("02 00 01 02 00 01 00 00 00 00 00 00", "has no name"),
    ("03 00 04 00 00 04 00 8080808001 0a", "too many blocks"),
    ("04 00 00 01 00 00 00 818040 00 00000000000000000000000000000000 00", "a chunk is too large"),
    ("04 00 00 01 00 00 00 818008 00 00000000000000000000000000000000 00", "control connection is too large"),
    ("04 00 00 01 00 00 00 01 00 00000000000000000000000000000000 02 0000", "larger than its contents"),
  ])
  func aFrameOutOfBoundsIsRefused(hex: String, complaint: String) throws {
    let body = try #require([UInt8](hex: hex.filter { $0 != " " }))
    let fault = #expect(throws: Fault.self) { try ControlFrame(decoding: body) }
    #expect(fault?.code == .protocolViolation && fault?.text.contains(complaint) == true)
  }

  @Test(arguments: [1, 3, 1000]) func aReaderFindsEachFrameAndTakesNoMore(bytesAtOnce: Int) throws {
    let frames = Array(StoredFrames.control.values)
    var (reader, rest) = (FrameReader(limit: Limits.frame), (frames.flatMap(\.encoded) + [7])[...])
    for frame in frames {
      var (found, isDry): (ControlFrame?, Bool) = (nil, false)
      while found == nil {
        found = try reader.next { room in
          isDry.toggle()
          return isDry ? 0 : rest.move(into: room, atMost: bytesAtOnce)
        }
      }
      #expect(found == frame)
    }
    #expect(rest == [7])
  }

  @Test func aReaderRefusesALongFrameByItsLengthAlone() {
    var (reader, rest) = (FrameReader(limit: Limits.handshakeFrame), ArraySlice<UInt8>([0, 0, 0x10, 1]))
    #expect(throws: Fault.self) { try reader.next(Handshake.self) { rest.move(into: $0) } }
  }
}
