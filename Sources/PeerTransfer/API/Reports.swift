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

  init(bytes: Int, totalBytes: Int?, files: Int, totalFiles: Int?, bytesPerSecond: Double, isAccepted: Bool) {
    (self.bytes, self.totalBytes, self.files, self.totalFiles) = (bytes, totalBytes, files, totalFiles)
    (self.bytesPerSecond, self.isAccepted) = (bytesPerSecond, isAccepted)
  }
}

/// What has become of a file, a link or an empty folder.
public struct EntryReport: Sendable {
  /// How an entry has ended.
  @nonexhaustive public enum Status: String, Sendable {
    /// It is flushed under its name. In a dry run: it would be sent.
    case transferred
    /// What had its name has been kept under another. A `transferred` report follows.
    case backedUp = "backed_up"
    /// It was there already.
    case unchanged
    /// It is a special file, has vanished, or meets a different file that the receiver keeps.
    case skipped
    /// It has not arrived.
    case failed
  }

  /// Relative to the receiver's folder.
  public var path: RawPath { RawPath(path: makePath()) }
  /// In bytes.
  public let size: Int
  /// How it has ended.
  public let status: Status
  /// Why, in words that are safe to show.
  public let reason: String?
  /// Most reports are never asked for their path.
  private let makePath: @Sendable () -> BytePath

  static func append(
    _ outcome: Outcome, size: UInt64, path: @escaping @Sendable () -> BytePath, to reports: inout [Self]
  ) {
    func add(_ status: Status, _ reason: String? = nil) {
      reports.append(Self(size: Int(size), status: status, reason: reason, makePath: path))
    }
    switch outcome {
    case .transferred: add(.transferred)
    case .replaced(let backup):
      add(.backedUp, backup == Destination.backupFolder ? "kept under \(backup)" : "kept as \(backup)")
      add(.transferred)
    case .unchanged: add(.unchanged)
    case .skipped(let reason): add(.skipped, reason)
    case .conflict: add(.skipped, "a different file has that name, and the receiver keeps it")
    case .failed(let reason): add(.failed, reason)
    case .passed: break
    }
  }
}

/// What a finished transfer has done.
public struct TransferSummary: Sendable {
  /// The files and links that have arrived.
  public package(set) var files = 0
  /// Those that were there already.
  public package(set) var unchanged = 0
  /// The files that were kept under another name.
  public package(set) var backedUp = 0
  /// The entries that were passed over.
  public package(set) var skipped = 0
  /// The entries that have not arrived.
  public package(set) var failed = 0
  /// The size of the files that have arrived.
  public package(set) var bytes = 0
  /// How much of that an earlier run had brought.
  public package(set) var resumedBytes = 0
  /// The data that has crossed the link, before compression: no holes, and nothing that the receiver had already.
  package var carriedBytes = 0
  /// False if an entry has failed, or was skipped because a different file has its name.
  public package(set) var isComplete = true
  /// Whether all that has arrived is flushed to the receiver's disk.
  public package(set) var isDurable = true
  /// From the acceptance to the last acknowledgement.
  public package(set) var duration = Duration.zero
  /// Nil if the transfer was too short to tell.
  public package(set) var limitedBy: Bottleneck?
  /// False if the receiver's volume has refused to set a modification time.
  package var keptTimes = true

  package init() {}

  /// The summary of two transfers, one after the other.
  package static func + (first: Self, second: Self) -> Self {
    var sum = first
    for field in [\Self.files, \.unchanged, \.backedUp, \.skipped, \.failed, \.bytes, \.resumedBytes, \.carriedBytes] {
      sum[keyPath: field] = min(first[keyPath: field] + second[keyPath: field], Int(Limits.number))
    }
    sum.isComplete = first.isComplete && second.isComplete
    sum.isDurable = first.isDurable && second.isDurable
    sum.keptTimes = first.keptTimes && second.keptTimes
    sum.duration += second.duration
    if second.duration >= first.duration { sum.limitedBy = second.limitedBy }
    return sum
  }

  mutating func count(_ outcome: Outcome, size: UInt64, isFolder: Bool) {
    switch outcome {
    case .replaced:
      backedUp += 1
      fallthrough
    case .transferred:
      if !isFolder { files += 1 }
      bytes = min(bytes + Int(min(size, Limits.number)), Int(Limits.number))
    case .unchanged: unchanged += 1
    case .skipped: skipped += 1
    case .conflict: (skipped, isComplete) = (skipped + 1, false)
    case .failed: (failed, isComplete) = (failed + 1, false)
    case .passed: break
    }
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

  init(_ limiter: Limiter) {
    self =
      switch limiter {
      case .network: .network
      case .source: .source
      case .destination: .destination
      case .senderProcessor: .senderCPU
      case .receiverProcessor: .receiverCPU
      case .rateLimit: .rateLimit
      }
  }
}

/// The state of the link to a peer.
public struct LinkReport: Sendable {
  /// As the kernel measures it on the control connection.
  public let roundTrip: Duration
  /// On the wire, both ways together, over the last two seconds.
  public let bytesPerSecond: Double
  /// On the wire since the session began, with TLS's own bytes.
  public let bytesSent: Int
  /// On the wire since the session began, with TLS's own bytes.
  public let bytesReceived: Int
  /// The most data connections that have been up in one direction. A small transfer needs none.
  public let streams: Int
  /// As `host:port`.
  public let localAddress: String
  /// As `host:port`.
  public let remoteAddress: String
}
