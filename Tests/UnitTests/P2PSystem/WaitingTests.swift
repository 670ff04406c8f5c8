import P2PSystem
import TestSupport
import Testing

struct WaitingTests {
  @Test func aQueueBehavesLikeAnArray() {
    var random = SeededGenerator(seed: 1)
    var (queue, model) = (Queue<Int>(), [Int]())
    for number in 0..<500 {
      switch random.number(in: 0...3) {
      case 0:
        queue.prepend(number)
        model.insert(number, at: 0)
      case 1:
        queue.append(number)
        model.append(number)
      default:
        #expect(queue.popFirst() == (model.isEmpty ? nil : model.removeFirst()))
      }
      #expect(queue.first == model.first && queue.count == model.count)
      var copy = queue
      #expect(copy.popFirst(copy.count) == model)
    }
  }

  @Test func aChangeBetweenTheLookAndTheWaitIsNotLost() async throws {
    let changes = ChangeSignal()
    var looks = 0
    let found = try await changes.next {
      looks += 1
      if looks == 1 { changes.notify() }
      return looks == 2 ? "found" : nil
    }
    #expect(found == "found")
  }

  /// A wait that had missed the ring would take a last look at its deadline, and so could find nothing in a third.
  @Test func aChangeBetweenTheLookAndTheBlockingWaitIsNotLost() {
    let changes = ChangeSignal()
    var looks = 0
    let found: Int? = changes.wait(until: .now + patience) {
      looks += 1
      if looks < 3 { changes.notify() }
      return looks == 3 ? looks : nil
    }
    #expect(found == 3)
  }

  @Test func aRingFromAnotherThreadEndsABlockingWait() async throws {
    let (changes, looks, isSet, found) = (ChangeSignal(), Locked(0), Locked(false), Locked<Bool?>(nil))
    try spawn("test") {
      found.value = changes.wait {
        defer { looks.withLock { $0 += 1 } }
        return isSet.value ? true : nil
      }
    }
    try await waitUntil("the first look") { looks.value == 1 }
    isSet.value = true
    changes.notify()
    try await waitUntil("the wait to end") { found.value == true }
  }

  @Test(arguments: [false, true]) func aWaitEndsAtItsDeadlineAndNoSooner(keepsRinging: Bool) async throws {
    let (deadline, end) = (Instant.now + .milliseconds(50), Locked<(time: Instant, looks: Int)?>(nil))
    try spawn("test") {
      let changes = ChangeSignal()
      var looks = 0
      let _: Void? = changes.wait(until: deadline) {
        looks += 1
        if keepsRinging { changes.notify() }
        return nil
      }
      end.value = (Instant.now, looks)
    }
    let (time, looks) = try await eventually("the wait to end") { end.value }
    #expect(time >= deadline)
    #expect(keepsRinging || looks == 2)
  }

  @Test func onlyThePromisesFirstResultCounts() async throws {
    let promise = Promise<Int>()
    try spawn("test") {
      promise.resolve(.success(1))
      promise.resolve(.success(2))
    }
    #expect(try await promise.value == 1)
  }

  @Test func cancellingATaskEndsItsWait() async {
    let task = Task { try await Promise<Int>().value }
    task.cancel()
    await #expect(throws: CancellationError.self) { try await task.value }
  }
}
