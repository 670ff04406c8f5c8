/// Where some threads have spent their time.
package struct Load: Equatable, Sendable {
  package enum Activity: Int, CaseIterable, Sendable { case idle, link, disk, processor, rateLimit }

  private var times = Activity.allCases.map { _ in Duration.zero }

  package init() {}

  package subscript(activity: Activity) -> Duration {
    get { times[activity.rawValue] }
    set { times[activity.rawValue] = newValue }
  }

  package var total: Duration { times.reduce(.zero, +) }

  package func share(_ activities: Activity...) -> Double {
    total > .zero ? activities.reduce(Duration.zero) { $0 + self[$1] } / total : 0
  }

  package static func += (sum: inout Load, other: Load) { sum.times = zip(sum.times, other.times).map { $0 + $1 } }

  package func since(_ earlier: Load) -> Load {
    var difference = Load()
    difference.times = zip(times, earlier.times).map { max($0 - $1, .zero) }
    return difference
  }
}

/// What holds a transfer back.
package enum BottleneckKind: UInt8, CaseIterable, Sendable, Field {
  case network, source, destination, senderProcessor, receiverProcessor, rateLimit

  /// Whom the sending threads were waiting for, and if that was the receiver, whom it was waiting for in turn.
  /// `awaited` is what the transfer lacked while they had nothing to do.
  package init(sender: Load, receiver: Load, awaited: BottleneckKind) {
    let busyReceiver: BottleneckKind? =
      receiver.share(.disk, .processor) < 0.6
      ? nil : receiver[.disk] > receiver[.processor] ? .destination : .receiverProcessor
    // Spare processor time goes into compression, so even a short wait for the link shows that the link is full.
    if sender.share(.rateLimit) > 0.15 {
      self = .rateLimit
    } else if sender.share(.link) > 0.15, sender[.link] > max(sender[.idle], sender[.disk]) {
      self = busyReceiver ?? .network
    } else if sender.share(.idle) > 0.5 {
      self = awaited == .network ? busyReceiver ?? .network : awaited
    } else {
      self = sender[.disk] > sender[.processor] ? .source : .senderProcessor
    }
  }
}

/// Adds up for how long each `BottleneckKind` held the transfer back.
package struct BottleneckTally: Sendable {
  private var times: [BottleneckKind: Duration] = [:]

  package init() {}

  package mutating func add(_ kind: BottleneckKind, for time: Duration) { times[kind, default: .zero] += time }

  /// Nil while the transfer is too short to tell.
  package var winner: BottleneckKind? {
    guard times.values.reduce(.zero, +) >= .milliseconds(500) else { return nil }
    return BottleneckKind.allCases.max { times[$0, default: .zero] < times[$1, default: .zero] }
  }
}
