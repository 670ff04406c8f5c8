import P2PSystem
import P2PWire

/// The application's messages that may be dropped, in both directions. No call waits, and every store is bounded.
///
/// A plain message is sent once. A value has a key: it replaces the key's earlier values wherever those still wait, and
/// is sent until the peer has taken it.
package final class BestEffortChannel: Sendable {
  package struct Message: Equatable, Sendable {
    package let key: [UInt8]?
    package let bytes: [UInt8]
  }

  private struct State {
    var unsent = DroppingQueue()
    var untaken = ValueTable()
    var nextSerial: UInt64 = 1
    var unread = DroppingQueue()
    var unreadValues = ValueTable()
    /// The highest serial that has come for each of the keys that were used last.
    var newest: [[UInt8]: UInt64] = [:]
    var readsValueNext = false
  }

  private let state = Locked(State())
  private let wake: @Sendable () -> Void

  private static let keysRemembered = 4096

  init(wake: @escaping @Sendable () -> Void) { self.wake = wake }

  package func send(_ bytes: [UInt8], at now: Instant) {
    state.withLock { $0.unsent.append(bytes, at: now) }
    wake()
  }

  /// Returns false if the values of other keys, which the peer has not taken, leave no room.
  package func send(_ bytes: [UInt8], key: [UInt8]) -> Bool {
    defer { wake() }
    return state.withLock { $0.untaken.store(bytes, serial: $0.nextSerial.takeNext(), for: key) }
  }

  /// When a value is next to be sent again.
  package var nextRepeat: Instant { state.withLock { $0.untaken.entries.values.map(\.due).min() ?? .never } }

  /// What should go out now: nothing, until the peer's clock is known.
  package func takeDue(at now: Instant, by clock: PeerClock) -> [Transient] {
    guard let stamp = clock.stamp(at: now) else { return [] }
    return state.withLock { state in
      var frames: [Transient] = []
      while let (bytes, time) = state.unsent.popFirst() {
        // A stamp cannot show a wait that began before this connection did.
        if now - time <= PeerClock.freshness { frames.append(.message(stamp: stamp - (now - time), bytes)) }
      }
      for (key, value) in state.untaken.entries where value.due <= now {
        frames.append(.value(stamp: stamp, serial: value.serial, key: key, value.bytes))
        let pause = (clock.roundTrip ?? .zero) + .milliseconds(100 << min(value.tries, 4))
        state.untaken.entries[key]?.tries += 1
        state.untaken.entries[key]?.due = now + pause
      }
      return frames
    }
  }

  package func noteTaken(serial: UInt64, key: [UInt8]) {
    state.withLock { if $0.untaken.entries[key]?.serial == serial { $0.untaken.remove(key) } }
  }

  /// Drops the plain messages, and makes the values due for the next connection.
  package func connectionLost() {
    state.withLock { state in
      state.unsent = DroppingQueue()
      for key in state.untaken.entries.keys { state.untaken.entries[key]?.due = .longAgo }
    }
  }

  package func deliver(_ bytes: [UInt8], at now: Instant) { state.withLock { $0.unread.append(bytes, at: now) } }

  /// Returns false if there is no room, so that the value must come again.
  package func deliver(_ bytes: [UInt8], key: [UInt8], serial: UInt64) -> Bool {
    state.withLock { state in
      guard serial > state.newest[key] ?? 0 else { return true }
      guard state.unreadValues.store(bytes, serial: serial, for: key) else { return false }
      state.newest[key] = serial
      if state.newest.count > 2 * Self.keysRemembered {
        state.newest = Dictionary(
          uniqueKeysWithValues: state.newest.sorted { $0.value > $1.value }.prefix(Self.keysRemembered).map { ($0, $1) }
        )
      }
      return true
    }
  }

  /// Plain messages and values take turns.
  package func next() -> Message? {
    state.withLock { state in
      state.readsValueNext.toggle()
      if !state.readsValueNext || state.unreadValues.entries.isEmpty, let (bytes, _) = state.unread.popFirst() {
        return Message(key: nil, bytes: bytes)
      }
      guard let (key, value) = state.unreadValues.entries.min(by: { $0.value.serial < $1.value.serial })
      else { return nil }
      state.unreadValues.remove(key)
      return Message(key: key, bytes: value.bytes)
    }
  }
}

/// Makes room for a message by dropping the oldest.
private struct DroppingQueue {
  private var queue = Queue<(bytes: [UInt8], time: Instant)>()
  private var cost = 0

  mutating func append(_ bytes: [UInt8], at time: Instant) {
    queue.append((bytes, time))
    cost += bytes.count + Limits.messageOverhead
    while cost > Limits.bestEffortQueue { _ = popFirst() }
  }

  mutating func popFirst() -> (bytes: [UInt8], time: Instant)? {
    guard let first = queue.popFirst() else { return nil }
    cost -= first.bytes.count + Limits.messageOverhead
    return first
  }
}

/// One value for each key, within the limits on their number and their size.
private struct ValueTable {
  struct Value {
    let serial: UInt64
    let bytes: [UInt8]
    var tries = 0
    var due = Instant.longAgo
  }

  var entries: [[UInt8]: Value] = [:]
  private var size = 0

  mutating func store(_ bytes: [UInt8], serial: UInt64, for key: [UInt8]) -> Bool {
    let total = size + bytes.count - (entries[key]?.bytes.count ?? 0)
    guard total <= Limits.messageWindow, entries[key] != nil || entries.count < Limits.waitingValues else {
      return false
    }
    (entries[key], size) = (Value(serial: serial, bytes: bytes), total)
    return true
  }

  mutating func remove(_ key: [UInt8]) { size -= entries.removeValue(forKey: key)?.bytes.count ?? 0 }
}
