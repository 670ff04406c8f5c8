import P2PSystem
import P2PWire

/// Where any thread leaves frames for the control connection. Posting never waits.
final class Outbox: Sendable {
  struct State {
    var log = ControlLog()
    /// The count of frames up to the last one that the peer must not miss.
    var essentialFrames: UInt64 = 0
  }

  let state = Locked(State())
  /// Tells the control connection's thread to look.
  let wake: @Sendable () -> Void
  private let memory = Budget.shared.controlLogs.reading()

  init(wake: @escaping @Sendable () -> Void) { self.wake = wake }

  /// The windows keep an honest peer far below this.
  var isOverfull: Bool {
    let held = state.withLock(\.log.bytesHeld)
    return memory.isExcessive(holding: held) || held > 32 << 20
  }

  func post(_ frame: ControlFrame) {
    let bytes = frame.encoded
    state.withLock { state in
      state.log.post(bytes)
      switch frame {
      case .message, .toSender(_, .finished), .toSender(_, .abort): state.essentialFrames = state.log.framesPosted
      default: break
      }
    }
    wake()
  }
}

extension Array {
  /// Splits a list so that each part fits a frame.
  func pages(of size: Int) -> [[Element]] {
    stride(from: 0, to: count, by: size).map { Array(self[$0..<Swift.min($0 + size, count)]) }
  }
}
