import P2PSystem
import P2PWire

/// Where any thread leaves frames for the control connection. Posting never waits.
package final class ControlQueue: Sendable {
  package struct State {
    package var log = ControlLog()
    /// The count of frames up to the last one that the peer must not miss.
    var essentialFrames: UInt64 = 0
  }

  package let state = Locked(State())
  /// Tells the control connection's thread to look.
  let wake: @Sendable () -> Void
  private let memory = MemoryGauge.Reading(MemoryBudget.shared.controlLogs)

  init(wake: @escaping @Sendable () -> Void) { self.wake = wake }

  /// The bytes of the frames that the peer has not counted.
  package var backlog: Int { state.withLock(\.log.bytesHeld) }

  /// The windows keep an honest peer far below this.
  var isOverfull: Bool {
    let held = backlog
    return memory.isExcessive(holding: held) || held > 32 << 20
  }

  /// Returns the count of frames up to this one.
  @discardableResult
  package func post(_ frame: ControlFrame) -> UInt64 {
    let bytes = frame.encoded
    defer { wake() }
    return state.withLock { state in
      state.log.post(bytes)
      switch frame {
      case .message, .toSender(_, .finished), .toSender(_, .abort): state.essentialFrames = state.log.framesPosted
      default: break
      }
      return state.log.framesPosted
    }
  }
}
