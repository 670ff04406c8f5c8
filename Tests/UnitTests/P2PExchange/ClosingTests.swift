import P2PSystem
import P2PWire
import Testing

@testable import P2PExchange

struct ClosingTests {
  /// The sender says goodbye as soon as it hears the last word, and that may be before the receiver's next instruction.
  @Test func whatTheLastWordSetsOffCannotUndoASuccess() throws {
    let (transfer, goodbye) = (Locked<Transfer?>(nil), Promise<Void>())
    let control = ControlQueue {
      try? spawn("goodbye") {
        transfer.value?.fail(Fault(.lost, "the session was closed"))
        goodbye.resolve(.success(()))
      }
      _ = try? goodbye.wait(until: .now + .milliseconds(100))
    }
    transfer.value = Transfer(id: 0, end: .receiver, control: control)
    transfer.value?.finish(Receipt(isDurable: true, resumedBytes: 0))
    _ = try goodbye.wait()
    #expect(try transfer.value?.outcome.result?.get().isDurable == true)
  }
}
