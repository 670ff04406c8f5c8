import P2PSystem
import P2PWire

/// What the walk of one round asks of whoever follows the changes. Paths are as in a `Scope`.
package protocol RoundGate: Sendable {
  /// Stands for all the rounds of one run.
  var run: Checksum { get }
  var scope: Scope { get }
  var renames: [(old: [Name], new: [Name])] { get }

  /// Before a folder is listed. Throws if it has taken the place of one that `mustStay`.
  func enter(_ path: [Name], at place: BytePath, _ status: FileStatus, mustStay: Bool, leavingOut filter: Filter) throws

  /// After the ignore rules of a folder have been read. If they may be incomplete, a later round goes into it.
  func trustsIgnoreRules(of path: [Name], at place: BytePath, _ status: FileStatus, isSource: Bool) -> Bool

  /// Before a source that is no folder is looked at.
  func approach(_ path: [Name], at place: BytePath, exists: Bool)

  /// Whether a source that is missing was a file, which may go and come back.
  func hasSeenFile(_ path: [Name]) -> Bool

  /// Whether this version may be sent now. If not, a later round brings the file.
  func admits(_ path: @autoclosure () -> [Name], _ status: FileStatus, writers: () -> Writers) -> Bool

  /// After a folder has been listed: the names that may be missing only for a moment. Nil if any may be.
  func unsettledNames(in path: [Name], at place: BytePath) -> [Name]?
}
