import P2PSecurity
import TestSupport
import Testing

struct DatagramCipherTests {
  private func connect(clientKey: UInt8, serverKey: UInt8) throws -> (client: DatagramCipher, server: DatagramCipher) {
    let client = try DatagramCipher(key: .init(repeating: clientKey, count: 32), role: .client)
    let server = try DatagramCipher(key: .init(repeating: serverKey, count: 32), role: .server)
    var records = try client.shakeHands([])
    for _ in 0..<2 { records = try client.shakeHands(server.shakeHands(records)) }
    return (client, server)
  }

  @Test func datagramsMayBeLostOrReorderedButNotRepeatedOrChanged() throws {
    var random = SeededGenerator(seed: 1)
    let (client, server) = try connect(clientKey: 1, serverKey: 1)
    let plain = (0..<4).map { _ in random.bytes(1200) }
    let sealed = try plain.map { try #require(client.seal($0)) }
    #expect(sealed[0].count <= 1232 && !sealed[0].contains(plain[0].prefix(8)))
    #expect(server.open(sealed[2]) == plain[2] && server.open(sealed[0]) == plain[0] && server.open(sealed[2]) == nil)
    for index in Array(5..<40) + [600] {
      var damaged = sealed[3]
      damaged[index] ^= 1
      #expect(server.open(damaged) == nil && server.open(random.bytes(index)) == nil)
    }
    #expect(server.open(sealed[3]) == plain[3] && server.seal([1]).flatMap(client.open) == [1])
  }

  @Test(arguments: [0, 1, 15]) func aRecordShorterThanItsTagEndsNothing(length: UInt8) throws {
    let (client, server) = try connect(clientKey: 1, serverKey: 1)
    let good = try #require(client.seal([1]))
    let short = good.prefix(10) + [99, 0, length] + [UInt8](repeating: 7, count: Int(length))
    // OpenSSL would skip a header with another version, and take what follows for the next record.
    let wrapped = [23, 1, 1] + good[3..<12] + [UInt8(short.count)] + short
    for datagram in [Array(short), good + short, Array(wrapped)] {
      _ = server.open(datagram)
      #expect(client.seal([2]).flatMap(server.open) == [2] && server.seal([3]).flatMap(client.open) == [3])
    }
  }

  @Test func anotherKeyGivesNoConnection() {
    let ends = try? connect(clientKey: 1, serverKey: 2)
    #expect(ends?.client.isEstablished != true && ends?.server.isEstablished != true)
  }

  @Test func theDigitsDependOnTheConnectionAndOnBothNumbers() {
    let (one, two) = ([UInt8](repeating: 1, count: 32), [UInt8](repeating: 2, count: 32))
    let digits = [(one, one, one), (two, one, one), (one, two, one), (one, one, two)].map {
      ComparedDigits(channelBinding: $0).digits(listener: $1, dialler: $2)
    }
    #expect(
      Set(digits).count == 4 && ComparedDigits(channelBinding: one).digits(listener: one + one, dialler: []) == nil)
  }
}
