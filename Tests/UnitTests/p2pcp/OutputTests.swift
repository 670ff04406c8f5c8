import Foundation
import P2PSystem
import TestSupport
import Testing

@testable import p2pcp

@Suite struct OutputTests {
  @Test func measuresWideAndCombiningCharacters() {
    #expect(["abc", "写真", "e\u{301}", "🙂"].map(\.width) == [3, 4, 1, 2])
    #expect("写真写真".fitted(to: 6) == "写真…")
  }

  @Test func theBarNeverExceedsItsWidth() {
    var random = SeededGenerator(seed: 1)
    let numbers = [0, 1, 999, 1000, 1 << 20, 123_456_789_012, Int.max]
    for _ in 0..<3000 {
      let bar = ProgressBar(
        title: String(repeating: random.pick(["a", "写", "🙂", "e\u{301}"]), count: random.number(in: 0...70)),
        bytes: random.pick(numbers), totalBytes: random.chance(0.2) ? nil : random.pick(numbers),
        files: random.pick(numbers), totalFiles: random.chance(0.2) ? nil : random.pick(numbers),
        bytesPerSecond: random.pick([0, 0.1, 1e8, 1e300, .infinity, .nan]))
      let width = random.number(in: 0...160)
      let row = bar.row(width: width, usesColour: false)
      #expect(row.width <= width && !row.contains("\u{1b}"), "\(row)")
    }
  }

  @Test func theBarShowsEveryFigureOnAnOrdinaryTerminal() {
    let bar = ProgressBar(
      title: "photos", bytes: 1_400_000_000, totalBytes: 2_250_000_000, files: 811, totalFiles: 1204,
      bytesPerSecond: 117_500_000)
    #expect(
      bar.row(width: 79, usesColour: false)
        == "photos  ━━━━━━────  62%  1.3/2.1 GiB  811/1,204 files  112 MiB/s  0:07 left")
  }

  @Test func wordsNumbers() {
    #expect(
      [0, 999, 1000, 1 << 20, 118_489_088].map(\.asSize) == ["0 B", "999 B", "1.0 KiB", "1.0 MiB", "113 MiB"])
    #expect(
      [0.001, 0.5, 2.34, 19, 125, 7300].map { Format.duration(.seconds($0 as Double)) } == [
        "0.01 s", "0.50 s", "2.3 s", "19 s", "2 min 5 s", "2 h 1 min",
      ])
    #expect(Format.count(1_002_003, "file") == "1,002,003 files")
  }

  @Test func jsonKeepsAnyTextAsText() throws {
    let text = "\"\\/\n\r\t\0\u{1b}[2J\u{7f}\u{9b}\u{202e}é🙂"
    let line = Event("error", ["message": text, "seconds": Double.nan, "hint": String?.none]).line
    let object = try #require(JSONSerialization.jsonObject(with: Data(line.utf8)) as? [String: Any])
    #expect(object["message"] as? String == text)
    #expect(object["seconds"] is NSNull && object["hint"] is NSNull)
    #expect(printable(line.utf8) == line)
  }

  @Test func jsonGivesAPathThatIsNotUTF8Exactly() {
    var event = Event("entry", [:])
    event.add(path: [0x63, 0xE9])
    #expect(event.line.hasPrefix("{\"event\":\"entry\",\"path\":\"c\u{FFFD}\",\"path_base64\":\"Y+k=\","))
  }

  @Test func anOutletDropsLinesRatherThanWaitForAReaderWhoHasStopped() async throws {
    let pipe = try makePipe()
    let outlet = OutputWriter(pipe.writing, patience: .milliseconds(50))
    let line = String(repeating: "x", count: 9999) + "\n"
    try await offload("producer") {
      for _ in 0..<1000 {
        outlet.waitForRoom()
        outlet.write(line)
      }
    }
    #expect(withExtendedLifetime(pipe) { outlet.backlog } < 5 << 20)
  }
}
