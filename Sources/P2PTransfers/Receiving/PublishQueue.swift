import P2PStorage
import P2PSystem
import P2PWire

/// What the `Publisher`'s next round will commit, and when that is worth a flush.
struct PublishQueue {
  /// The files that have records for their manifests, and those whose senders wait for that.
  var unrecorded: [IncomingFile] = []
  var unsaved: [(file: OrderedFile, length: UInt64)] = []
  var window = Limits.initialCredit
  /// Files may be announced at any time, so that an empty queue is no sign that no more will come.
  var isPatient = false
  private var actions: [PublishAction] = []
  private var weight: UInt64 = 0
  private var isAwaited = false

  var isEmpty: Bool { actions.isEmpty }

  /// The batch is large, or somebody waits for it, or little else will join it.
  func isDue(outstanding: UInt64, isGathering: Bool) -> Bool {
    guard !isEmpty, unsaved.isEmpty else { return !unsaved.isEmpty }
    return weight >= window / 4 || (isPatient ? isAwaited : !isGathering || weight > outstanding / 2)
  }

  mutating func append(_ action: PublishAction) {
    actions.append(action)
    weight += action.weight
    if isPatient, !action.canWait { isAwaited = true }
  }

  mutating func takeActions() -> [PublishAction] {
    (weight, isAwaited) = (0, false)
    return exchange(&actions, with: [])
  }
}

typealias Checkpoint = (incoming: IncomingFile, records: [Manifest.Record])

/// What is whole in the stage, and lacks only its flush and its name.
struct ReadyFile {
  let location: EntryLocation
  /// Nil in a dry run.
  let file: StagedFile?
  var existing: FileStatus?
  var size: UInt64
  /// It has the contents of `existing`, which therefore needs no backup.
  var isSame = false
  /// Those that it has yet to get.
  var attributes: Attributes?
  /// Its mode is meant as it is, whomever the file that it replaces keeps out.
  var hasOwnAccess = true
  private(set) var incoming: IncomingFile?
  private(set) var resumedBytes: UInt64 = 0

  init(_ file: StagedFile?, at location: EntryLocation, over existing: FileStatus?, isSame: Bool = false, size: UInt64)
  {
    (self.file, self.location, self.existing, self.isSame, self.size) = (file, location, existing, isSame, size)
  }

  init(_ incoming: IncomingFile, _ state: IncomingFile.State) {
    self.init(
      incoming.file, at: incoming.location, over: incoming.existing, isSame: state.isSameAsExisting,
      size: incoming.info.size)
    (self.incoming, resumedBytes, hasOwnAccess) = (incoming, state.resumedBytes, false)
    attributes = state.isFinished ? nil : incoming.info.attributes
  }
}

/// What is left to do for an entry: the `Publisher`'s part. The large cases are boxed, to keep queues small.
enum PublishAction {
  indirect case publish(ReadyFile)
  /// It is there already, and right in all respects.
  case present(EntryLocation, size: UInt64)
  /// In a snapshot: it has just become a further name of a file that an earlier one has under another path.
  case linked(EntryLocation, size: UInt64)
  /// As `present`, but only a comparison has shown that, which need not be repeated.
  indirect case confirmed(EntryLocation, FileStatus)
  /// The right contents are there already, under other attributes.
  indirect case outdated(EntryLocation, FileStatus, Attributes)
  indirect case furtherName(HardLinkGroup.Member, of: HardLinkGroup)
  /// By the sender.
  case omitted(EntryLocation, Outcome)
  case note(weight: UInt64)
  indirect case decided(EntryLocation, Outcome, size: UInt64)
  /// It has been begun, and will not be published.
  case abandoned(IncomingFile, Outcome)
  case endOfFolder(OpenFolder, entries: Int)

  /// Throws an error that is the whole transfer's.
  static func failure(_ error: any Error, at location: EntryLocation, size: UInt64) throws -> Self {
    .decided(location, try EntryFailure(error, at: location.path).outcome, size: size)
  }

  var weight: UInt64 {
    switch self {
    case .publish(let ready): ready.location.weight
    case .abandoned(let incoming, _): incoming.location.weight
    case .note(let weight): weight
    case .furtherName(let member, _): member.location.weight
    case .present(let location, _), .outdated(let location, _, _), .decided(let location, _, _): location.weight
    case .confirmed(let location, _), .omitted(let location, _), .linked(let location, _): location.weight
    case .endOfFolder(let folder, _): folder.location?.weight ?? 0
    }
  }

  /// What need not be sent.
  var keptBytes: UInt64 {
    switch self {
    case .present(_, let size), .linked(_, let size), .decided(_, .unchanged, let size): size
    case .decided(_, .differs, let size): size
    case .confirmed(_, let existing), .outdated(_, let existing, _): existing.contentSize
    default: 0
    }
  }

  fileprivate var canWait: Bool {
    switch self {
    case .publish(let ready): ready.location.ordered?.plan.isAwaited == false
    case .endOfFolder(_, let entries): entries > 0
    default: false
    }
  }
}
