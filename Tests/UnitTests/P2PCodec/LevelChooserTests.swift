import P2PCodec
import Testing

struct LevelChooserTests {
  private func chooser(after findings: (LevelChooser.Queue, seconds: Double)..., shrank: Bool = true) -> LevelChooser {
    var chooser = LevelChooser()
    for (queue, seconds) in findings {
      for _ in 0..<Int(seconds * 1000) { chooser.note(queue, for: .milliseconds(2), shrank: shrank, streams: 2) }
    }
    return chooser
  }

  @Test func itRisesWhileTheLinkIsTheLimit() { #expect(chooser(after: (.full, 1)).level == 9) }

  @Test(arguments: [LevelChooser.Queue.empty, .refused])
  func itFallsToNoneWhileAProcessorIsTheLimit(queue: LevelChooser.Queue) {
    #expect(chooser(after: (.full, 1), (queue, 1)).level == nil)
  }

  @Test func itStaysWhileNobodyWaits() { #expect(chooser(after: (.filled, 1)).level == 1) }

  @Test func aLinksFirstBurstDoesNotTurnItOff() { #expect(chooser(after: (.empty, 0.02)).level == -1) }

  @Test func aBacklogOfPlainChunksTurnsItOnAgain() { #expect(chooser(after: (.empty, 1), (.filled, 1)).level == -5) }

  @Test func dataThatDoesNotShrinkIsOnlyProbed() {
    #expect(chooser(after: (.empty, 1), (.full, 1), shrank: false).level == 1)
  }
}
