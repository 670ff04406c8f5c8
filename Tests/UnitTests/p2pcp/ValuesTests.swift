import Foundation
import P2PSystem
import Testing

@testable import p2pcp

@Suite struct ValuesTests {
  @Test(arguments: [
    ("0", 0), ("64K", 65_536), ("1m", 1 << 20), ("1MiB", 1 << 20), ("1mib", 1 << 20), ("1.5 GB", 1_500_000_000),
    (" 2t ", 2 << 40), (".5k", 512), ("12 B", 12),
  ])
  func readsASize(text: String, bytes: Int) { #expect(Quantity.size(text) == bytes) }

  @Test(arguments: [
    ("10M", 10 << 20), ("1.5MiB/s", 3 << 19), ("100Mbit", 12_500_000), ("100 MBIT/S", 12_500_000), ("8mbps", 1_000_000),
    ("8MBps", 8_000_000), ("10mb/s", 10_000_000), ("800bit", 100),
  ])
  func readsARate(text: String, bytes: Int) { #expect(Quantity.rate(text) == bytes) }

  @Test(arguments: ["", "K", "-1", "nan", "inf", "1e3", "0x10", "1,5M", "1.2.3", "8E0", "99E", "1KK", "٣"])
  func refusesWhatIsNoQuantity(text: String) {
    #expect(Quantity.size(text) == nil && Quantity.rate(text) == nil && Quantity.duration(text) == nil)
  }

  @Test func refusesTheExtremes() {
    #expect(Quantity.size("9223372036854775808") == nil && Quantity.size(String(repeating: "9", count: 400)) == nil)
    #expect(Quantity.rate("0") == nil && Quantity.rate("10Mb/s") == nil)
    #expect(Quantity.duration("99999999999") == nil && Quantity.duration("1.5m") == .seconds(90))
  }

  private func list(_ bytes: some Sequence<UInt8>) -> ListFile { ListFile(name: "list", contents: Array(bytes)) }

  @Test(arguments: ["a\nb c/d\n", "\u{FEFF}a\r\n\r\n \t\r\nb c/d", "./a\n\n.//./b c/d\r\n"])
  func readsAListHoweverItWasSaved(text: String) throws {
    #expect(try Array(list(text.utf8).paths(separatedByNUL: false)) == ["a", "b c/d"])
  }

  @Test func takesAllButNULLiterallyInASeparatedList() throws {
    #expect(try Array(list("./a\r\0b\n\0\0".utf8).paths(separatedByNUL: true)) == ["a\r", "b\n"])
    #expect(try Array(list("a\0b\0c\0".utf8).paths(separatedByNUL: true)) == ["a", "b", "c"])
  }

  @Test(arguments: [String.Encoding.utf16, .utf16LittleEndian, .utf16BigEndian])
  func namesUTF16(encoding: String.Encoding) {
    let failure = #expect(throws: Failure.self) { try list("one\r\ntwo\r\n".data(using: encoding)!).patterns() }
    #expect(failure?.message == "list: line 1 holds a NUL byte" && failure?.hint?.contains("UTF-16") == true)
  }

  @Test func pointsAListWithNULsToItsOption() {
    let failure = #expect(throws: Failure.self) { try list("one\0two\0".utf8).paths(separatedByNUL: false) }
    #expect(failure?.hint?.contains("-0") == true)
  }
}
