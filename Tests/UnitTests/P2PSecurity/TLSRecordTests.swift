import Glibc
import P2PSystem
import TestSupport
import Testing

@testable import P2PSecurity

@Suite struct TLSRecordTests {
  private let pair: TLSPair
  private let record = [UInt8](repeating: 7, count: 16_384)[...]

  init() async throws { pair = try await TLSPair() }

  @Test(arguments: [false, true])
  func bytesArriveHoweverTheyAreCut(wide: Bool) async throws {
    let (pair, sender, receiver) = (pair, pair.client, pair.server)
    if wide {
      sender.widenForWriting()
      receiver.widenForReading()
    }
    sender.recordsPerKey = 5
    let intact = try await offload("pump") {
      var random = SeededGenerator(seed: 2)
      let data = random.bytes(3 << 20)
      var (rest, arrived, deadline) = (data[...], [UInt8](), Instant.now + .seconds(60))
      while arrived.count < data.count, Instant.now < deadline {
        rest = rest.dropFirst(try pair.client.write(rest.prefix(random.pick([0, 1, 100, 16_385, 1 << 20]))))
        _ = try pair.client.flush(atMost: random.pick([0, 3, 20_000, .max]))
        arrived += try pair.server.read(atMost: random.pick([1, 4000, 1 << 20]))
      }
      return arrived == data
    }
    #expect(intact)
    #expect(sender.bytesSent == receiver.bytesReceived)
    #expect(try receiver.read(atMost: 1).isEmpty)
  }

  @Test func wideningGathersManyRecords() throws {
    let plenty = [UInt8](repeating: 1, count: 1 << 20)[...]
    #expect(try [pair.client.write(plenty), pair.client.write(plenty)] == [16_384, 0])
    pair.client.widenForWriting()
    #expect(try [pair.client.write(plenty), pair.client.write(plenty)] == [15 * 16_384, 0])
    #expect(pair.client.unflushed == 16 * (16_384 + 22))
  }

  @Test func aFullSocketHoldsTheWriterBack() throws {
    pair.client.widenForWriting()
    var written = 0
    while case let taken = try pair.client.write(record), try taken > 0 || pair.client.flush() > 0 { written += taken }
    while written > 0, case let part = try pair.server.read(atMost: 1 << 20) {
      written -= part.count
      _ = try pair.client.flush()
    }
    #expect(written == 0 && pair.client.unflushed == 0)
  }

  @Test func keysAreUpdatedWithoutAnAnswer() throws {
    let (keyUpdate, oneByte) = (5 + 22, 1 + 22)
    pair.client.recordsPerKey = 3
    for byte in UInt8(0)..<10 { #expect(try pair.client.write([byte]) == 1) }
    #expect(pair.client.unflushed == 10 * oneByte + 3 * keyUpdate)
    try pair.client.flushAll()
    #expect(try pair.server.read(exactly: 10) == Array(0..<10))
    #expect(try pair.server.write([1]) == 1 && pair.server.unflushed == oneByte)
  }

  @Test func whatCameBeforeTheEndIsDelivered() throws {
    _ = try pair.client.write([1, 2, 3])
    try pair.client.flushAll()
    shutdown(pair.client.socket.descriptor.number, Int32(SHUT_WR))
    #expect(
      try pair.server.read(atMost: 0).isEmpty && pair.server.socket.wait(until: .readable, by: .now + .seconds(60)))
    #expect(try pair.server.read(atMost: 100) == [1, 2, 3])
    #expect(throws: SystemError(ECONNRESET)) { try pair.server.read(exactly: 1) }
  }

  @Test func aDamagedRecordEndsTheConnection() throws {
    let damaged: [UInt8] = [23, 3, 3, 0, 30] + [UInt8](repeating: 0, count: 30)
    _ = try pair.client.write([1])
    try pair.client.flushAll()
    _ = try damaged.withUnsafeBytes { try pair.client.socket.send($0) }
    #expect(try pair.server.read(exactly: 1) == [1])
    for _ in 0..<2 { #expect(throws: TLSError.self) { try pair.server.read(exactly: 1) } }
  }

  @Test func writingToAClosedSocketRaisesNoSignal() async throws {
    pair.client.socket.interrupt()
    // The thread blocks signals, so a SIGPIPE would stay pending on it.
    let (outcome, raised) = try await offload("writer") { [pair] in
      _ = try pair.client.write([1])
      let outcome = Result { try pair.client.flush() }
      var pending = sigset_t()
      sigpending(&pending)
      return (outcome, sigismember(&pending, SIGPIPE) == 1)
    }
    #expect(throws: SystemError(EPIPE)) { try outcome.get() }
    #expect(!raised)
  }
}
