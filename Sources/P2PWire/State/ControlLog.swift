import P2PSystem

/// Keeps control frames until the peer has counted them, so that a reconnect loses none and repeats none.
package struct ControlLog: Sendable {
  private var unsent = Queue<[UInt8]>()
  private var unacknowledged = Queue<[UInt8]>()
  package private(set) var bytesHeld = 0
  package private(set) var framesAcknowledged: UInt64 = 0
  package private(set) var framesPosted: UInt64 = 0

  package init() {}

  package var isEmpty: Bool { framesAcknowledged == framesPosted }

  package mutating func post(_ frame: [UInt8]) {
    unsent.append(frame)
    bytesHeld += frame.count
    framesPosted += 1
  }

  package mutating func nextToSend() -> [UInt8]? {
    guard let frame = unsent.popFirst() else { return nil }
    unacknowledged.append(frame)
    return frame
  }

  package mutating func acknowledge(upTo count: UInt64) throws(Fault) {
    try demand(
      (framesAcknowledged...framesAcknowledged + UInt64(unacknowledged.count)).contains(count),
      else: "frames are acknowledged that were not sent")
    for frame in unacknowledged.popFirst(Int(count - framesAcknowledged)) { bytesHeld -= frame.count }
    framesAcknowledged = count
  }

  /// On a new connection: all that the peer has not counted is sent again.
  package mutating func rewind(to count: UInt64) throws(Fault) {
    try acknowledge(upTo: count)
    for frame in unacknowledged.popFirst(.max).reversed() { unsent.prepend(frame) }
  }
}
