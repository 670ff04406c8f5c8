import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PWire

/// How far a transfer has come.
public struct TransferProgress: Sendable {
  /// What the receiver has, including what it had before.
  public let bytes: Int
  /// Nil while it is unknown.
  public let totalBytes: Int?
  /// The files and links that are settled, one way or another.
  public let files: Int
  /// Nil while it is unknown.
  public let totalFiles: Int?
  /// Over the last two seconds, before compression.
  public let bytesPerSecond: Double
  /// False while the receiver has yet to accept or decline.
  public let isAccepted: Bool

  init(_ tally: Transfer.Tally, bytesPerSecond: Double) {
    (bytes, files) = (Int(min(tally.moved + tally.alreadyPresent, tally.total?.bytes ?? .max)), tally.filesSettled)
    (totalBytes, totalFiles) = (tally.total.map { Int($0.bytes) }, tally.total.map { Int($0.files) })
    (self.bytesPerSecond, isAccepted) = (bytesPerSecond, tally.start != nil)
  }
}

/// What has become of a file, a link or an empty folder.
public struct EntryReport: Sendable {
  /// How an entry has ended.
  @nonexhaustive public enum Status: String, Sendable {
    /// It is flushed under its name. In a dry run: it would be sent.
    case transferred
    /// What had its name has been kept as `backup`. A `transferred` report follows.
    case backedUp = "backed_up"
    /// It was there already.
    case unchanged
    /// It is a special file, has vanished, or meets a different file that the receiver keeps.
    case skipped
    /// It has not arrived.
    case failed
    /// The source lacks it, so it is gone from the mirror. In a dry run: it would be.
    case deleted
    /// It has arrived, as an earlier report says, and the sender has removed its source. In a dry run: it would.
    case removed
    /// A verification has found the `difference`.
    case differs
  }

  /// In what a copy is not its source.
  @nonexhaustive public enum Difference: String, Sendable {
    /// The copy lacks it.
    case missing
    /// The source lacks it.
    case extra
    /// Its bytes, or where a link leads.
    case contents
    /// One is a file and the other a folder, or the like.
    case kind
    /// Its time, mode, owner or extended attributes.
    case attributes
  }

  /// Only for `differs`.
  public var difference: Difference? {
    if case .differs(let difference, _) = entry.outcome { Difference(rawValue: "\(difference)") } else { nil }
  }

  /// Relative to the receiver's folder.
  public var path: RawPath {
    guard case .renamed(let name, _) = entry.outcome else { return RawPath(path: entry.path) }
    return RawPath(path: (entry.path.components.dropLast() + [name.path]).reduce("") { $0.appending($1) })
  }
  /// Where the replaced file is, relative to the receiver's folder unless that has a `backupFolder`. Only for `backedUp`,
  /// and nil if the receiver is too old to say.
  public var backup: RawPath? {
    guard status == .backedUp, case .replaced(let place) = entry.outcome else { return nil }
    return place.path(of: entry.path).map(RawPath.init(path:))
  }
  /// Its contents were there, but something else of it was not right.
  package var isCorrected: Bool { if case .corrected = entry.outcome { true } else { false } }
  /// In bytes.
  public var size: Int { Int(entry.size) }
  /// Where the sender has it. Nil at the receiver, and for what is deleted.
  public var source: RawPath? { entry.subject.sourcePath.map(RawPath.init(path:)) }
  /// The file has grown since it was opened, and has arrived as it was then. Only the sender knows.
  public var grew: Bool { entry.grew }
  /// The summary's `notKept` says the same.
  package var isNotKept: Bool { entry.outcome == .notKept }
  /// How it has ended.
  public let status: Status
  /// Why, in words that are safe to show.
  public let reason: String?
  let entry: SettledEntry

  static func forEach(about entry: SettledEntry, _ body: (Self) -> Void) {
    func add(_ status: Status, _ reason: String? = nil) { body(Self(status: status, reason: reason, entry: entry)) }
    switch entry.outcome {
    case .transferred: add(.transferred)
    case .replaced(let backup):
      let path = backup.path(of: entry.path) ?? (backup.name.bytes.last == UInt8(ascii: "~") ? backup.name.path : nil)
      add(.backedUp, path.map { "kept as \($0)" } ?? "kept under \(backup.name)")
      add(.transferred)
    case .unchanged: add(.unchanged)
    case .corrected(let what): add(.unchanged, what)
    case .renamed(_, let isNew):
      add(isNew ? .transferred : .unchanged, "a different file is called \(entry.path.components.last ?? "")")
    case .removed: add(.removed)
    case .skipped(let reason): add(.skipped, reason)
    case .conflict: add(.skipped, "a different file has that name, and the receiver keeps it")
    case .failed(let reason): add(.failed, reason)
    case .deleted: add(.deleted)
    case .differs(_, let reason): add(.differs, reason)
    case .passed: break
    }
  }
}

/// What a finished transfer has done.
public struct TransferSummary: Sendable {
  /// The files and links that have arrived.
  public var files: Int { counts.files }
  /// Those that were there already.
  public var unchanged: Int { counts.unchanged }
  /// The replaced files that were kept.
  public var backedUp: Int { counts.backedUp }
  /// The entries that were passed over.
  public var skipped: Int { counts.skipped }
  /// The entries that have not arrived.
  public var failed: Int { counts.failed }
  /// The files, links and folders that a mirror has deleted.
  public var deleted: Int { counts.deleted }
  /// The sources that the sender has removed. Only the sender knows.
  public var removed: Int { counts.removed }
  /// What a verification has found.
  public var differences: Int { counts.differences }
  /// The name of the snapshot that has been made. In a dry run: that would be.
  public var snapshot: RawPath? { counts.snapshot.map { RawPath(path: $0.path) } }
  /// The size of the files that have arrived.
  public var bytes: Int { counts.bytes }
  /// How much of that an earlier run had brought.
  public var resumedBytes: Int { counts.resumedBytes }
  /// How much of that the receiver has found under other names.
  public var reusedBytes: Int { counts.reusedBytes }
  /// What the receiver has not kept of some entry: `wider_modes`, or of an archive `owners`, `groups`, `setuid_bits`,
  /// `devices`, `acls`, `xattrs`, `hard_links`, `special_files` or `folder_modes`. Later releases may add more.
  public var notKept: [String] {
    let words: KeyValuePairs<NotKept, String> = [
      .owners: "owners", .groups: "groups", .specialBits: "setuid_bits", .devices: "devices", .accessLists: "acls",
      .attributes: "xattrs", .hardLinks: "hard_links", .specialFiles: "special_files", .folderModes: "folder_modes",
      .widerModes: "wider_modes",
    ]
    return words.filter { counts.notKept.contains($0.key) }.map(\.value)
  }
  /// The data, before compression, that has reached the receiver through other receivers of a `Broadcast`.
  public var forwardedBytes: Int { counts.forwardedBytes }
  /// The data that has crossed the link, before compression: no holes, and nothing that the receiver had already.
  package var carriedBytes: Int { counts.carriedBytes }
  /// False if an entry has failed or differs, or was skipped because a different file has its name.
  public var isComplete: Bool { counts.isComplete }
  /// Whether all that has arrived is flushed to the receiver's disk.
  public var isDurable: Bool { counts.isDurable }
  /// From the acceptance to the last acknowledgement.
  public var duration: Duration { counts.duration }
  /// Nil if the transfer was too short to tell.
  public var limitedBy: Bottleneck? { counts.bottleneck.map(Bottleneck.init) }
  /// False if the receiver's volume has refused to set a modification time.
  package var keptTimes: Bool { counts.keptTimes }

  var counts = TransferCounts()
  package var hasLeftovers: Bool { counts.hasLeftovers }

  package init() {}
  package init(_ counts: TransferCounts) { self.counts = counts }

  /// The summary of two transfers, one after the other.
  package static func + (first: Self, second: Self) -> Self { Self(first.counts + second.counts) }

  /// These three make a summary of a transfer that fails, and so returns none.
  package mutating func note(_ report: EntryReport) { if report.status != .backedUp { counts.add(report.entry) } }
  package mutating func note(_ progress: TransferProgress) { counts.bytes = progress.bytes }
  /// As a part of a run in which each failure is tried again.
  package var asRound: Self {
    var counts = counts
    (counts.failed, counts.skipped, counts.isComplete, counts.bottleneck) = (0, 0, true, nil)
    return Self(counts)
  }
  package mutating func forgetRoutine(after earlier: Self) {
    counts.unchanged = 0
    counts.notKept.subtract(earlier.counts.notKept)
  }
  package mutating func noteFailure(after duration: Duration) {
    (counts.isDurable, counts.duration) = (false, duration)
  }
}

extension TransferObserver {
  package init(
    reporting onEntry: (@Sendable (EntryReport) -> Void)?, progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) {
    self.init()
    if let onEntry { self.onEntry = { EntryReport.forEach(about: $0, onEntry) } }
    if let progress { onProgress = { progress(TransferProgress($0, bytesPerSecond: $1)) } }
  }
}

/// What a transfer has waited for most.
@nonexhaustive public enum Bottleneck: String, Sendable {
  /// The link.
  case network
  /// The sender's disk, pipe or server.
  case source
  /// The receiver's disk or reader.
  case destination
  /// The sender's processor.
  case senderCPU = "sender_cpu"
  /// The receiver's processor.
  case receiverCPU = "receiver_cpu"
  /// `PeerOptions.bytesPerSecond`.
  case rateLimit = "rate_limit"

  init(_ bottleneck: BottleneckKind) {
    switch bottleneck {
    case .network: self = .network
    case .source: self = .source
    case .destination: self = .destination
    case .senderProcessor: self = .senderCPU
    case .receiverProcessor: self = .receiverCPU
    case .rateLimit: self = .rateLimit
    }
  }
}

/// The state of the link to a peer.
public struct LinkReport: Sendable {
  /// What one of this machine's network interfaces has carried.
  public struct Interface: Equatable, Sendable {
    /// Such as `eth0`.
    public let name: String
    /// On the wire since the session began, both ways together.
    public let bytes: Int
  }

  /// As last measured on the control connection, about once a second.
  public var roundTrip: Duration { traffic.roundTrip }
  /// On the wire, both ways together, over the last two seconds.
  public var bytesPerSecond: Double { traffic.bytesPerSecond }
  /// On the wire since the session began, with TLS's own bytes.
  public var bytesSent: Int { traffic.sent }
  /// On the wire since the session began, with TLS's own bytes.
  public var bytesReceived: Int { traffic.received }
  /// Of those bytes, both ways together, the ones that have gone through a relay.
  public var relayedBytes: Int { traffic.relayed }
  /// Nil unless the session is on a relay now.
  package var reasonForRelay: RelayReason? { traffic.reasonForRelay }
  /// The most data connections that have been up in one direction. A small transfer needs none.
  public var streams: Int { traffic.mostStreams }
  /// As `host:port`.
  public var localAddress: String { traffic.addresses.local }
  /// As `host:port`.
  public var remoteAddress: String { traffic.addresses.remote }
  /// Those that the session has used, sorted by name.
  public var interfaces: [Interface] { traffic.byInterface.map(Interface.init) }
  let traffic: Traffic
}
