import P2PSystem
import P2PWire

/// How one entry has ended.
package struct SettledEntry: Sendable {
  /// What an end has of an entry anyway. It answers on demand, since most entries are never asked.
  package protocol Subject: AnyObject, Sendable {
    var path: BytePath { get }
    /// Where the sender has it. Only the sender knows.
    var sourcePath: BytePath? { get }
    /// Lends this end's file, if it is a regular one with the source's contents. Throws if that has changed.
    func read(after outcome: Outcome, _ body: (any ReadableFile) throws -> Void) throws
  }

  private final class Named: Subject {
    let path: BytePath
    let sourcePath: BytePath?

    init(_ path: BytePath, source: BytePath?) { (self.path, sourcePath) = (path, source) }

    func read(after outcome: Outcome, _ body: (any ReadableFile) throws -> Void) {}
  }

  package var outcome: Outcome
  package let size: UInt64
  package let isFolder: Bool
  package let subject: any Subject
  /// The file has grown since it was opened. Only the sender knows.
  package var grew = false
  /// It is what the `followUp` of an earlier report has returned.
  package var isFollowUp = false
  /// Work on the disk that runs once the entry is reported. What it returns is counted and reported too.
  package var followUp: (@Sendable () -> Outcome?)?

  package init(_ outcome: Outcome, size: UInt64, isFolder: Bool, about subject: any Subject) {
    (self.outcome, self.size, self.isFolder, self.subject) = (outcome, size, isFolder, subject)
  }

  /// For one that has no file to lend.
  package init(_ outcome: Outcome, size: UInt64, path: BytePath, source: BytePath? = nil) {
    self.init(outcome, size: size, isFolder: false, about: Named(path, source: source))
  }

  package init(_ result: LateResult) { self.init(result.outcome, size: result.size, path: result.path) }

  package var path: BytePath { subject.path }
}
