import P2PSystem
import P2PWire

/// Finds out who holds the others back.
///
/// Only a piece that its source has counts as late, so those who wait behind a slow member are never blamed. And since
/// each member has two sources and two takers, it shows which end of a slow hop is at fault.
extension ForwardPlanner {
  /// What a member's own session shows of it.
  package struct Vitals: Sendable {
    let silence: Duration
    /// All that it has acknowledged, however it came.
    let bytesMoved: UInt64

    package init(silence: Duration, bytesMoved: UInt64) { (self.silence, self.bytesMoved) = (silence, bytesMoved) }
  }

  /// The way of one tree's pieces to one member, while any are due.
  private struct Hop {
    let taker: MemberID
    let source: MemberID?
    /// Of the piece that has been due longest.
    let delay: Duration
    let cost: Int
    /// What has come this way during that delay.
    let arrived: Int

    /// In pieces, at this speed. One may be about to arrive, and the source may have had to send another first.
    func shortfall(at speed: Double) -> Double {
      (speed * (delay / .seconds(1)) - Double(arrived)) / Double(cost)
    }
  }

  package static let reviewInterval = Duration.milliseconds(100)
  /// How long a piece must have been due before anybody is blamed, while few are in trouble.
  private static let leastPatience = Duration.milliseconds(400)
  /// In bytes a second. Below it a hop counts as dead, whatever the others do.
  private static let leastSpeed = 32_768.0

  /// Call it every `reviewInterval`.
  package mutating func review(at now: Instant, vitals: (MemberID) -> Vitals) {
    let present = members.indices.filter { !members[$0].health.hasLeft }.map { (member: $0, vitals: vitals($0)) }
    for tree in 0..<2 {
      senderMeters[tree].fade(at: now)
      for (member, _) in present { members[member].meters[tree].fade(at: now) }
    }
    let takers = present.map(\.member).filter { members[$0].health.takesPieces }
    let speed = expectedSpeed(of: takers)
    let slow = slowHops(to: takers, expecting: speed, at: now)
    let troubled = present.filter { member, vitals in
      vitals.silence < .forever && (members[member].health.role != .forwarder || vitals.silence > Self.leastPatience)
    }
    let patience = Self.patience(Set(troubled.map(\.member) + slow.map(\.hop.taker)).count, of: present.count)
    blame(slow, patience: patience, at: now)
    for (member, vitals) in present {
      change(member, at: now) { health in
        health.isAway = vitals.silence > (health.isAway ? Self.leastPatience : patience * 1.5)
        health.reconsider(bytesMoved: vitals.bytesMoved, speedNeeded: 2 * speed, at: now)
      }
    }
  }

  /// Trouble that strikes many at once has a common cause, such as a busy switch. Each one blamed would add to the load.
  private static func patience(_ troubled: Int, of count: Int) -> Duration {
    let ordinary = max(4, count / 8)
    return leastPatience * (1 + 4 * Double(max(troubled - ordinary, 0)) / Double(ordinary))
  }

  /// A member that is set aside takes its own share of the sender's link, so waiting is better down to about half speed.
  /// But no hop is worth using that is slower than a direct copy for everybody would be.
  private func expectedSpeed(of takers: [MemberID]) -> Double {
    let speeds = takers.flatMap { members[$0].meters.compactMap(\.bytesPerSecond) }.sorted()
    let usual = speeds.isEmpty ? 0 : min(senderSpeed, speeds[speeds.count / 2])
    return max(0.4 * usual, senderSpeed / Double(2 * max(takers.count, 2)))
  }

  /// Those that are not `isCertain` blame nobody yet, but count as evidence.
  private func slowHops(to takers: [MemberID], expecting speed: Double, at now: Instant) -> [(
    hop: Hop, isCertain: Bool
  )] {
    let hops = takers.flatMap { taker in (0..<2).compactMap { hop(to: taker, on: $0, at: now) } }
    let load = Dictionary(grouping: hops, by: \.source).mapValues(\.count)
    return hops.compactMap { hop in
      // A source with more than two takers cannot give each as much.
      let share = speed * 2 / Double(max(load[hop.source] ?? 0, 2))
      let shortfall = hop.shortfall(at: max(share, Self.leastSpeed))
      return hop.delay >= Self.leastPatience / 2 && shortfall > 1 ? (hop, shortfall > 2) : nil
    }
  }

  private func hop(to taker: MemberID, on tree: Int, at now: Instant) -> Hop? {
    var oldest: (delivery: Delivery, since: Instant, total: Int)?
    for delivery in members[taker].deliveries where DoubleBinaryTree.tree(of: delivery.piece) == tree {
      if let due = delivery.due, due.since < oldest?.since ?? .never { oldest = (delivery, due.since, due.total) }
    }
    return oldest.map { delivery, since, total in
      Hop(
        taker: taker, source: delivery.source, delay: now - since, cost: self[delivery.piece].cost,
        arrived: members[taker].meters[tree].total - total)
    }
  }

  /// Setting a leaf aside costs the others most, and so takes twice the patience.
  private mutating func blame(_ slow: [(hop: Hop, isCertain: Bool)], patience: Duration, at now: Instant) {
    let hops = slow.map(\.hop)
    let (byTaker, bySource) = (Dictionary(grouping: hops, by: \.taker), Dictionary(grouping: hops, by: \.source))
    var blamed: Set<MemberID> = []
    for (hop, isCertain) in slow where isCertain && hop.delay >= patience && !blamed.contains(hop.taker) {
      if let source = hop.source, bySource[source]?.contains(where: { $0.taker != hop.taker }) == true {
        if blamed.insert(source).inserted, members[source].health.forwards { demote(source, at: now) }
      } else if let source = hop.source, byTaker[hop.taker]?.count == 1 {
        note(.unavailable, of: hop.taker, with: source, at: now)
      } else if members[hop.taker].health.role == .forwarder {
        blamed.insert(hop.taker)
        demote(hop.taker, at: now)
      } else if hop.delay >= patience * 2 {
        change(hop.taker, at: now) { $0.setAside() }
      }
    }
  }

  /// Sending may be what has slowed the member down, so as a leaf it starts afresh.
  private mutating func demote(_ member: MemberID, at now: Instant) {
    change(member, at: now) { $0.makeLeaf(at: now) }
    for (index, delivery) in members[member].deliveries.enumerated() where delivery.due != nil {
      members[member].deliveries[index].due = (
        now, members[member].meters[DoubleBinaryTree.tree(of: delivery.piece)].total
      )
    }
  }
}
