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
      #expect(queue.elements == model && queue.first == model.first)
    }
  }

  @Test func aRingBetweenTheLookAndTheWaitIsNotLost() async throws {
    let bell = Bell()
    var looks = 0
    let found = try await bell.next {
      looks += 1
      if looks == 1 { bell.ring() }
      return looks == 2 ? "found" : nil
    }
    #expect(found == "found")
  }

  @Test func aWaitEndsAtItsDeadline() throws {
    #expect(try Promise<Int>().wait(until: Machine.now + 0.01) == nil)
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
