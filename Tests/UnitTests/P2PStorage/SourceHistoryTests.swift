import Foundation
import P2PSystem
import P2PWire
import TestSupport
import Testing

@testable import P2PStorage

struct SourceHistoryTests {
  private let place = Checksum(high: 0, low: 1)
  private let source = Checksum(high: 0, low: 2)
  private let other = Checksum(high: 0, low: 3)
  private let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try FileManager.default.copyItem(atPath: Repository.fixture("source-history"), toPath: scratch["history"])
  }

  private func history(isDryRun: Bool = false) throws -> SourceHistory {
    let file = try LinuxHandle.workingFolder.open(BytePath(scratch["history"]), .update)
    return SourceHistory(in: SlotCache(in: file, isDryRun: isDryRun))
  }

  /// The times, of those from 5 to 55, at which a copy may have been made by another source.
  private func doubts(from source: Checksum, to place: Checksum, at seconds: Int64, isDryRun: Bool = false) throws
    -> [Int64]
  {
    let run = SourceHistory.Run(source: source, place: place, selection: other)
    let record = try history(isDryRun: isDryRun).begin(run, at: Timestamp(seconds: seconds))
    return stride(from: 5, through: 55, by: 10).filter { record.mayBeAnothers(since: Timestamp(seconds: $0)) }
  }

  @Test func theStoredSampleIsRead() throws { #expect(try doubts(from: source, to: place, at: 30) == [5]) }

  @Test func anotherSourceTakesOverButNotInADryRun() throws {
    #expect(try doubts(from: other, to: place, at: 20, isDryRun: true) == [5, 15])
    for time: Int64 in [30, 50] { #expect(try doubts(from: other, to: place, at: time) == [5, 15, 25]) }
  }

  @Test func aSourceThatComesBackDoubtsOnlyWhatIsNewerThanItsLastCompleteRun() throws {
    let run = SourceHistory.Run(source: source, place: place, selection: other)
    try history().complete(run, start: Timestamp(seconds: 10), end: Timestamp(seconds: 20))
    _ = try doubts(from: other, to: place, at: 30)
    #expect(try doubts(from: source, to: place, at: 40) == [25, 35])
  }

  @Test func anotherPlaceInTheSameSlotHasNoPast() throws {
    #expect(try doubts(from: other, to: Checksum(high: 0, low: 9), at: 30) == [])
  }
}
