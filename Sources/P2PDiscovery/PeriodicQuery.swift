import P2PSystem

/// Asks every three seconds who is there, to find a peer that has come into range without announcing itself.
///
/// The daemon repeats a question that stays open ever more rarely, at last once an hour. It starts afresh only with one
/// that all its clients have left alone for a while. So this is a question of its own, about a subtype, and every
/// process on the machine asks it in the same short part of each period. An answer brings the instance's other records.
struct PeriodicQuery {
  /// In seconds, of an instance's location and of its answer here. A peer that has vanished is lost after this long.
  static let recordLifetime: UInt32 = 10

  private static let period = Duration.seconds(3)
  /// It ends before the daemon's first repeat, after a second.
  private static let asking = Duration.milliseconds(750)

  /// Those that answered last.
  private(set) var names: [String] = []
  private(set) var nextStep = Instant.never
  private var watch: RecordWatch?

  mutating func advance(_ type: ServiceType, on interfaces: [String], client: AvahiClient) {
    let (now, epoch) = (Instant.now, SuspendingClock().systemEpoch)
    let start = epoch + Self.period * Int((now - epoch) / Self.period)
    if let watch { names = watch.records.compactMap(\.instanceName) }
    if now < start + Self.asking {
      watch =
        watch
        ?? (try? RecordWatch(Question(kind: .instances, name: type.periodicQuery), on: interfaces, client: client))
      nextStep = start + Self.asking
    } else {
      (watch, nextStep) = (nil, start + Self.period)
    }
  }
}
