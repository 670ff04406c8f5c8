import P2PSecurity
import P2PStorage
import P2PSystem

/// What becomes of a file that has the name of a different one that arrives. A folder is never replaced.
@nonexhaustive public enum ConflictPolicy: Sendable {
  /// It is kept as `name.~1~`, `name.~2~` and so on.
  case backup
  /// It is replaced.
  case overwrite
  /// It stays, and the new one is skipped.
  case skip
}

/// How to take an offer.
public struct ReceiveOptions: Sendable {
  /// What to do when a different file has the name.
  public var onConflict = ConflictPolicy.backup
  /// Whether files are flushed to the disk before they are named and acknowledged.
  public var flushes = true
  /// The most bytes that the session's offers may add up to.
  public var sizeLimit: Int?

  /// The defaults.
  public init() {}

  func rules(isDryRun: Bool, protecting peer: PeerOptions) -> Destination.Rules {
    let own = [try? Home(path: peer.home?.path).path, try? Home(path: nil).path, peer.sharedKey?.origin]
    var rules = Destination.Rules()
    rules.onConflict = onConflict == .backup ? .backup : onConflict == .skip ? .skip : .overwrite
    (rules.flushes, rules.isDryRun) = (flushes, isDryRun)
    rules.forbidden = ForbiddenNames(
      ownPaths: own.compactMap { $0 }, homes: [Machine.home, Machine.accountHome].compactMap { $0 },
      from: LinuxHandle.workingFolder)
    return rules
  }
}
