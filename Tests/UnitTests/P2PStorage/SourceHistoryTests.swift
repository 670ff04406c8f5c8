import Foundation
import P2PSystem
import P2PWire
import TestSupport
import Testing

@testable import P2PStorage

struct SourceHistoryTests {
  private let place = Checksum(high: 0, low: 1)
  private let source = Checksum(high: 0, low: 2)
  private let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try FileManager.default.copyItem(atPath: Repository.fixture("source-history"), toPath: scratch["history"])
  }

  private func run(from source: Checksum, to place: Checksum, at seconds: Int64, isDryRun: Bool = false) throws
    -> [Int64?]?
  {
    let history = SourceHistory(
      in: try LinuxHandle.workingFolder.open(BytePath(scratch["history"]), .update), isDryRun: isDryRun)
    return history.noteRun(from: source, to: place, at: Timestamp(seconds: seconds))
      .map { [$0.takeover.seconds, $0.lastRun?.seconds] }
  }

  @Test func theStoredSampleIsRead() throws {
    #expect(try run(from: source, to: place, at: 30) == [10, 20])
    #expect(try run(from: source, to: place, at: 40) == [10, 30])
  }

  @Test func anotherSourceTakesOverButNotInADryRun() throws {
    let other = Checksum(high: 0, low: 3)
    #expect(try run(from: other, to: place, at: 30, isDryRun: true) == [30, nil])
    #expect(try run(from: other, to: place, at: 40) == [40, nil])
    #expect(try run(from: other, to: place, at: 50) == [40, 40])
  }

  @Test func anotherPlaceInTheSameSlotHasNoRecord() throws {
    #expect(try run(from: source, to: Checksum(high: 0, low: 9), at: 30) == nil)
  }
}
