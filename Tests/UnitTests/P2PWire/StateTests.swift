import P2PSystem
import P2PWire
import TestSupport
import Testing

/// Seeded runs of each state machine against a plain model of it.
struct StateTests {
  private static let seeds: Range<UInt64> = 0..<10

  @Test func aShortenedFlightAnswersOnlyForWhatItKeeps() {
    let extents = (0..<5).map { Extent(Attempt(entry: $0), 0..<100) }
    var unacked = UnackedChunks()
    let serial = unacked.add(extents, of: 0, on: nil)
    #expect(unacked.shorten(serial, by: 2) == Array(extents[3...]))
    #expect(unacked.inlineCost == UnackedChunks.inlineCost(of: Array(extents[..<3])))
    #expect(unacked.acknowledge(serial)?.extents == Array(extents[..<3]) && unacked.inlineCost == 0)
  }

  @Test(arguments: seeds) func aRangeSetHoldsWhatASetWould(seed: UInt64) {
    var (random, set, model) = (SeededGenerator(seed: seed), RangeSet(), Set<UInt64>())
    for _ in 0..<100 {
      let range = random.range(below: 100)
      if random.chance(0.5) {
        set.insert(range)
        model.formUnion(range)
      } else {
        #expect(set.remove(range) == UInt64(model.intersection(range).count))
        model.subtract(range)
      }
      #expect(Array(set.ranges.joined()) == model.sorted() && set.count == UInt64(model.count))
      #expect(zip(set.ranges, set.ranges.dropFirst()).allSatisfy { $0.upperBound < $1.lowerBound })
      #expect(!set.ranges.contains { $0.isEmpty })
    }
  }

  @Test(arguments: seeds) func aWorkQueueGivesEachCurrentByteOnceInOrderDespiteLosses(seed: UInt64) {
    func bytes(_ extents: [Extent]) -> [UInt64] {
      extents.flatMap { extent in extent.range.map { extent.attempt.entry * 1000 + $0 } }
    }
    func isCurrent(_ attempt: Attempt) -> Bool { attempt.entry % 5 != 0 }
    var (random, queue, delivered) = (SeededGenerator(seed: seed), WorkQueue(), [Extent]())
    let wanted = (0..<50).map { (entry: UInt64) in
      Extent(Attempt(entry: entry), 0..<UInt64(random.number(in: 1...60)), random.chance(0.2) ? .hole : .data)
    }
    for extent in wanted { queue.append(extent) }
    while !queue.isEmpty {
      let chunk = queue.take(bytes: 32, where: isCurrent)
      #expect(chunk.reduce(0) { $0 + $1.payloadSize } <= 32)
      if random.chance(0.3) { queue.putBack(chunk) } else { delivered += chunk }
    }
    #expect(bytes(delivered) == bytes(wanted.filter { isCurrent($0.attempt) }))
    #expect(wanted.filter { isCurrent($0.attempt) && $0.payloadSize <= 32 }.allSatisfy(delivered.contains))
  }

  @Test func aChunkHasOnlySoManyExtents() {
    var queue = WorkQueue()
    for entry in 0...Limits.extentsInChunk { queue.append(Extent(Attempt(entry: UInt64(entry)), 0..<1)) }
    #expect(queue.take(bytes: 1 << 20) { _ in true }.count == Limits.extentsInChunk)
  }

  @Test(arguments: seeds) func aControlLogLosesAndRepeatsNothingAcrossReconnects(seed: UInt64) throws {
    var (random, log) = (SeededGenerator(seed: seed), ControlLog())
    var (posted, underWay, heard): ([[UInt8]], [[UInt8]], [[UInt8]]) = ([], [], [])
    while posted.count < 100 || !log.isEmpty {
      switch random.number(in: 0...9) {
      case 0...1 where posted.count < 100:
        posted.append([UInt8(posted.count)])
        log.post(posted[posted.count - 1])
      case 0...4: if let frame = log.nextToSend() { underWay.append(frame) }
      case 5...7: if !underWay.isEmpty { heard.append(underWay.removeFirst()) }
      case 8: try log.acknowledge(upTo: UInt64(heard.count))
      default:
        underWay = []
        try log.rewind(to: UInt64(heard.count))
      }
    }
    #expect(heard == posted)
    for count: UInt64 in [99, 101] { #expect(throws: Fault.self) { try log.acknowledge(upTo: count) } }
  }

  @Test(arguments: seeds) func anEntryGateAdmitsJustWhatNestsAndHasCredit(seed: UInt64) throws {
    let name = Name(known: "a")
    let entries: [Entry] = [.folder(name, nil), .endOfFolder, .omitted(name, .skipped(""))]
    var (random, gate) = (SeededGenerator(seed: seed), EntryGate())
    var (depth, announced) = (0, UInt64(0))
    for _ in 0..<500 {
      let entry = random.pick(entries)
      let nextDepth = depth + (entry == entries[0] ? 1 : entry == .endOfFolder ? -1 : 0)
      var next = gate
      let isAdmitted = (try? next.admit([entry])) != nil
      #expect(isAdmitted == (nextDepth >= 0 && announced + entry.weight <= gate.credit))
      if isAdmitted { (gate, depth, announced) = (next, nextDepth, announced + entry.weight) }
      if random.chance(0.01) { gate.settle(gate.outstanding / 2, window: UInt64(random.number(in: 0...2000))) }
      #expect(gate.outstanding <= announced && announced <= gate.credit)
    }
    try gate.admit(Array(repeating: .endOfFolder, count: depth))
    try gate.end()
    #expect(throws: Fault.self) { try gate.admit([]) }
  }

  @Test func entriesMayNotNestTooDeepOrEndInsideAFolder() throws {
    var gate = EntryGate()
    try gate.admit(Array(repeating: .folder(Name(known: "a"), nil), count: Limits.depth))
    #expect(throws: Fault.self) { try gate.end() }
    #expect(throws: Fault.self) { try gate.admit([.folder(Name(known: "a"), nil)]) }
  }

  @Test(arguments: seeds) func aFileIsPublishedOnlyWhenWholeWrittenAndCommitted(seed: UInt64) throws {
    let attempt = Attempt(entry: 1, number: 1)
    var (random, receiveState) = (SeededGenerator(seed: seed), FileReceiveState(attempt, size: 100))
    var (missing, holders) = (Set<UInt64>(0..<100), 1)
    receiveState.need(0..<100)
    while !missing.isEmpty || holders > 0 {
      #expect(receiveState.nextStep() == nil)
      let range = random.range(below: 100)
      #expect(try receiveState.claim(Extent(Attempt(entry: 1), range)) == 0)
      let news = try receiveState.claim(Extent(attempt, range))
      #expect(news == UInt64(missing.intersection(range).count))
      missing.subtract(range)
      if news > 0 { holders += 1 }
      if holders > 0, random.chance(0.5) {
        receiveState.release()
        holders -= 1
      }
    }
    #expect(throws: Fault.self) { try receiveState.commit(digest: nil) }
    #expect([receiveState.nextStep(), receiveState.nextStep()] == [.askForCommit, nil])
    try receiveState.commit(digest: nil)
    #expect([receiveState.nextStep(), receiveState.nextStep()] == [.publish, nil])
  }

  @Test func onlyAWholeFileMayBeSealedAndThenNeedsNoCommit() throws {
    let attempt = Attempt(entry: 0)
    var receiveState = FileReceiveState(attempt, size: 10)
    receiveState.need(0..<10)
    receiveState.release()
    for wrong in [Extent(attempt, 0..<9, .sealed), Extent(attempt, 5..<11)] {
      #expect(throws: Fault.self) { try receiveState.claim(wrong) }
    }
    #expect(try receiveState.claim(Extent(attempt, 0..<10, .sealed)) == 10)
    receiveState.release()
    #expect(receiveState.nextStep() == .publish)
  }
}

extension SeededGenerator {
  /// Short, sometimes empty, and as likely to touch either end as anything between.
  fileprivate mutating func range(below end: Int) -> Range<UInt64> {
    let start = number(in: -10...end)
    return UInt64(max(start, 0))..<UInt64(min(max(start + number(in: 0...20), 0), end))
  }
}
