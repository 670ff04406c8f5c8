import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The receiver's slow chore: it reads whole files, so that neither the plan nor the missing data has to wait for that.
final class Examiner: Chore, @unchecked Sendable {
  private let receiver: FileReceiver
  private let destination: Destination
  private lazy var buffer = Buffer(size: Limits.chunkSizes.upperBound)
  /// The digest of the existing file of the first comparison: nil inside if that file cannot be read.
  private var ownDigest: Digest??
  /// Several are asked for ahead, to hide the round trip. Only the first is worked on.
  private var deltas: [Delta] = []

  init(_ receiver: FileReceiver, destination: Destination) {
    self.receiver = receiver
    self.destination = destination
  }

  func step(now: Seconds, proceed: @escaping () throws -> Void) throws -> Bool {
    guard try check(proceed) || compare(proceed) || patch(now: now, proceed) else { return false }
    receiver.transfer.bell.ring()
    return true
  }

  private func check(_ proceed: @escaping () throws -> Void) throws -> Bool {
    switch receiver.state.withLock({ $0.checks.popFirst() }) {
    case nil:
      return false
    case .kept(let arrival):
      try work(on: arrival) { try checkKept(of: arrival, proceed) }
    case .whole(let arrival, let expected):
      try work(on: arrival) {
        guard let file = arrival.file else { return }
        if !arrival.isFinished { try file.open().resize(to: arrival.info.size) }
        let contents = Contents(of: try file.openToRead(), buffer: buffer, proceed: proceed)
        guard try contents.digest(size: arrival.info.size) == expected else {
          return receiver.transfer.tellSender(.ask(arrival.attempt, .retry))
        }
        // A source that has grown may also have been rewritten since it was compared.
        let isSame =
          arrival.isSameAsExisting
          && destination.hasSameContents(file, as: arrival.slot.name, in: arrival.slot.folder.target, proceed: proceed)
        receiver.state.withLock { _ in
          arrival.isSameAsExisting = isSame
          arrival.assembly.approve()
        }
      }
    }
    return true
  }

  /// Runs the last work that this chore has on a file, and lets go of it.
  private func work(on arrival: Arrival, _ body: () throws -> Void) throws {
    var failure: Outcome?
    do { try body() } catch { failure = try Refusal(error, at: arrival.slot.path).outcome }
    receiver.state.withLock { state in
      if let failure { arrival.assembly.giveUp(failure) }
      receiver.release(arrival, &state)
    }
  }

  /// Whatever the manifest claims and the file does not hold is wanted again.
  private func checkKept(of arrival: Arrival, _ proceed: @escaping () throws -> Void) throws {
    guard let partial = arrival.partial else { return }
    let contents = Contents(of: try partial.file.open(), buffer: buffer, proceed: proceed)
    var unproven = partial.kept
    // A manifest that cannot be read proves nothing, which costs a resend.
    try? partial.forEachRecord { record in
      guard receiver.state.withLock({ _ in arrival.assembly.isWanted }) else { throw CancellationError() }
      if (try? Checksum(of: contents.read(record.range))) == record.checksum { unproven.remove(record.range) }
      try proceed()
    }
    try proceed()
    receiver.state.withLock { _ in
      for range in unproven.ranges { arrival.assembly.need(range) }
      arrival.resumedBytes -= unproven.count
    }
    receiver.want(unproven.ranges, of: arrival)
    receiver.spare(-Int(unproven.count))
  }

  /// Lets contents decide where size and time cannot. Both ends read at once, and the `Planner` gets the result.
  private func compare(_ proceed: @escaping () throws -> Void) throws -> Bool {
    guard
      let (arrival, isWanted) = receiver.state.withLock({ $0.comparisons.first.map { ($0, $0.assembly.isWanted) } }),
      let existing = arrival.existing
    else { return false }
    if ownDigest == nil, isWanted {
      let file = try? destination.open(existing: arrival.slot.name, in: arrival.slot.folder.target)
      ownDigest = .some(
        file.flatMap { try? Contents(of: $0, buffer: buffer, proceed: proceed).digest(size: existing.size) })
      try proceed()
    }
    return receiver.state.withLock { state in
      if !arrival.assembly.isWanted {
        receiver.release(arrival, &state)
      } else if let digest = arrival.digest {
        var request = arrival.request
        request.compared = (existing, ownDigest == digest)
        state.arrivals[arrival.slot.id] = nil
        state.requests.append(request)
      } else {
        return false
      }
      _ = state.comparisons.popFirst()
      ownDigest = nil
      return true
    }
  }

  private func patch(now: Seconds, _ proceed: @escaping () throws -> Void) throws -> Bool {
    if deltas.count < 4, let arrival = receiver.state.withLock({ $0.deltas.popFirst() }) {
      deltas.append(Delta(arrival, receiver: receiver, destination: destination))
      return true
    }
    guard let delta = deltas.first else { return false }
    let progress = Result { try delta.advance(now: now, buffer: buffer, proceed: proceed) }
    if case .success(let progress) = progress, progress != .done { return progress == .moved }
    try work(on: deltas.removeFirst().arrival) { _ = try progress.get() }
    return true
  }
}

extension FileReceiver {
  func askForBlocks(in range: Range<UInt64>, scale: Int, of arrival: Arrival) {
    state.withLock { _ in arrival.description.allowance += 2 * (range.count >> scale) + 4 }
    transfer.tellSender(.ask(arrival.attempt, .blocks(range, scale: scale)))
  }

  func want(_ ranges: [Range<UInt64>], of arrival: Arrival) {
    for page in ranges.map({ Extent(arrival.attempt, $0) }).pages(of: 4096) { transfer.tellSender(.want(page)) }
  }
}
