import P2PExchange
import P2PSystem
import P2PWire

/// Looks after a session's links from its control thread: has the role look for more, sets the pace of each, and gives
/// up those that have died. While there is only one link, nothing is measured.
struct LinkWatch {
  private let session: Session
  private let control: Connection
  private var silence = LinkSilence()
  private var balance = LinkBalance()
  /// By stream, and under nil for the control connection.
  private var lastStatus: [StreamID?: Socket.PathStatus] = [:]
  private var lastLook = Instant.longAgo
  private var lastSurvey = Instant.longAgo

  /// Less than a fast link takes to empty its sockets, so that recalled chunks reach it in time.
  private static let lookInterval = Duration.milliseconds(20)
  private static let surveyInterval = Duration.milliseconds(500)

  init(_ session: Session, control: Connection) { (self.session, self.control) = (session, control) }

  /// Ordinarily the control loop's own tick is soon enough.
  var nextLook: Instant {
    lastStatus.isEmpty || session.core.outgoing.senders.isEmpty ? .never : lastLook + Self.lookInterval
  }

  /// Throws if the control connection's link has died.
  mutating func look(at now: Instant) throws {
    guard session.traffic.withLock(\.mostStreams) > 0 else { return }
    if now - lastSurvey >= Self.surveyInterval, !session.core.transfers.isEmpty {
      lastSurvey = now
      session.role.surveyLinks(for: session, control: control)
    }
    guard now - lastLook >= Self.lookInterval else { return }
    lastLook = now
    let streams = session.streams.all
    guard !lastStatus.isEmpty || streams.contains(where: { $0.link != control.link }) else { return }

    let readings = read(streams)
    apply(balance.judge(readings, at: now), to: streams)
    let dead = silence.deadLinks(among: readings, at: now)
    for link in dead { session.dropStreams(on: link) }
    if dead.contains(control.link) { throw SystemError.timedOut }
    if readings.count == 1 { (lastStatus, silence, balance) = ([:], LinkSilence(), LinkBalance()) }
  }

  /// Must come when the control connection ends. The next watch may find one link, and so never look at a pace.
  func releasePaces() { apply([:], to: session.streams.all) }

  private mutating func read(_ streams: [DataStream]) -> [LinkID: LinkReading] {
    let before = exchange(&lastStatus, with: [:])
    var readings: [LinkID: LinkReading] = [:]
    for stream in [nil] + streams.map(Optional.some) {
      let (status, link) = ((stream?.socket ?? control.socket).pathStatus, stream?.link ?? control.link)
      let earlier = before[stream?.id] ?? status
      lastStatus[stream?.id] = status
      var reading = readings[link] ?? LinkReading()
      reading.isHeard = reading.isHeard || status.segmentsReceived != earlier.segmentsReceived
      reading.awaitsAnswer = reading.awaitsAnswer || status.awaitsAnswer
      reading.roundTrip = max(reading.roundTrip, status.roundTrip)
      if let stream, stream.sends {
        var sending = reading.sending ?? LinkReading.Sending()
        sending.bytesDelivered += status.bytesDelivered - earlier.bytesDelivered
        sending.backlog += status.backlog
        // An `idle` frame that is under way is no work.
        sending.isBusy = sending.isBusy || status.awaitsAnswer && status.backlog > 16 << 10
        sending.hasIdleStream = sending.hasIdleStream || stream.isIdle.value
        reading.sending = sending
      }
      readings[link] = reading
    }
    return readings
  }

  private func apply(_ verdicts: [LinkID: LinkBalance.Verdict], to streams: [DataStream]) {
    var hasChanged = false
    for stream in streams {
      let pace = verdicts[stream.link]?.pace ?? .full
      if stream.pace.withLock({ exchange(&$0, with: pace) }) != pace { hasChanged = true }
    }
    // Only now, or a stream of the same link would take the recalled chunks again.
    for stream in streams where verdicts[stream.link]?.recalls == true { session.core.outgoing.lose(stream.id) }
    if hasChanged { session.core.outgoing.work.notify() }
  }
}
