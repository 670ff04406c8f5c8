import P2PSystem
import P2PWire

/// The receiver will not or cannot take one entry. The others go on.
package struct EntryFailure: Error {
  package let outcome: Outcome

  static let rivalIsWriting = Self("another sender is writing a file of that name")
  static let rivalHasWritten = Self("another sender or program created a file of that name during the transfer")

  package init(_ reason: String) { outcome = .failed(reason) }
  package init(outcome: Outcome) { self.outcome = outcome }

  package var hasRival: Bool { outcome == Self.rivalIsWriting.outcome || outcome == Self.rivalHasWritten.outcome }

  /// Sorts an error at the receiver's disk. One that would strike every later entry too is thrown as the transfer's.
  package init(_ error: any Error, at path: @autoclosure () -> BytePath) throws {
    switch error {
    case let refusal as EntryFailure: self = refusal
    case let error as SystemError
    where !error.isShortage && ![.noSpace, .overQuota, .inputOutput, .readOnlyVolume, .notConnected].contains(error):
      self.init("the receiver cannot write it: \(error)")
    default: throw Fault(writing: "\"\(path())\"", error)
    }
  }
}

extension Fault {
  package init(writing what: String, _ error: any Error) {
    let hint =
      switch error as? SystemError {
      case _ where error is NoRoom:
        "Free some space there\(Hint.thenRetry). Backups and unfinished files may be using some."
      case .noSpace, .overQuota: "Free some space there\(Hint.thenRetry)."
      case .accessDenied, .notPermitted, .readOnlyVolume, .notAFolder:
        "Let the receiver use a folder that it may write to."
      case let error? where error.isShortage: "Raise that limit at the receiver\(Hint.thenRetry)."
      default: "Check the receiver's disk\(Hint.thenRetry)."
      }
    self = error as? Fault ?? Fault(.destination, "the receiver cannot write \(what): \(error)", hint: hint)
  }
}
