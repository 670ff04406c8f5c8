import P2PStorage
import P2PSystem
import P2PWire

/// What is to become of a file, whoever sends it. It follows from a `Situation` and the receiver's rules alone.
enum Decision: Equatable {
  case keep
  /// The right contents are there, under other attributes.
  case retouch
  /// Only the contents can tell.
  case compare
  /// The reference has the right contents, and cannot serve as it is.
  case copy
  case fetch
  /// Fetch only what the file that has its name lacks.
  case patch
  case refuse(Outcome)

  struct Situation {
    enum Likeness { case bySizeAndTime, inDoubt, same, different }
    enum Arrival {
      /// In any order, from a sender that can tell its digest.
      case onRequest
      /// `isComparedLater` if a conflict is one only once all bytes have come, and differ.
      case inOrder(isComparedLater: Bool)
      /// All of a pipe or a body of unknown length has come, and it is nothing.
      case empty
    }

    /// Nil until the last byte has come.
    var size: UInt64?
    var modified: Timestamp?
    var arrival = Arrival.onRequest
    /// What it would replace.
    var occupant: FileStatus?
    /// In a mirrored folder even a folder may be replaced, once it has been deleted.
    var isMirrored = false
    /// What it is compared with.
    var reference: FileStatus?
    var likeness = Likeness.bySizeAndTime
    /// For a reference with the same contents: its attributes are right too, and whether another entry has its inode.
    var isExact = true
    var isClaimed = false

    var mayEqualReference: Bool { reference?.kind == .file && size ?? reference?.size == reference?.size }

    var equalsReference: Bool {
      guard mayEqualReference else { return false }
      return likeness == .same || likeness == .bySizeAndTime && size != nil && reference?.modified == modified
    }
  }

  init(_ file: Situation, _ rules: borrowing Destination.Rules) {
    if file.equalsReference, let reference = file.reference, reference.identity == file.occupant?.identity {
      // To correct a file with other names would change those too, and one that may not be opened cannot be corrected.
      let canCorrect = reference.links == 1 && reference.mode & 0o400 != 0 && !rules.isDryRun
      self = file.isExact ? (file.isClaimed ? .copy : .keep) : canCorrect ? .retouch : .copy
      return
    }
    let isOpen = file.mayEqualReference && !file.equalsReference && file.likeness != .different
    let objection = Self.objection(toReplacing: file.occupant, isMirrored: file.isMirrored, rules)
    switch file.arrival {
    case .onRequest where isOpen: self = .compare
    case .inOrder(isComparedLater: true) where isOpen: self = .fetch
    case _ where objection != nil: self = .refuse(objection!)
    case .onRequest where file.equalsReference: self = .copy
    case .onRequest where file.occupant?.contentSize ?? 0 > (file.size ?? 0) / 16: self = .patch
    // A command that could not even start leaves its pipe empty, and says nothing else.
    case .empty where file.occupant?.contentSize ?? 0 > 0 && rules.onConflict != .rename:
      self = .refuse(.failed("the pipe was empty, so the existing file is not replaced"))
    default: self = .fetch
    }
  }

  /// Why a different file, link or special file may not take this one's place.
  static func objection(toReplacing occupant: FileStatus?, isMirrored: Bool, _ rules: Destination.Rules) -> Outcome? {
    isMirrored && occupant?.kind == .folder && rules.onConflict != .skip ? nil : rules.objection(toReplacing: occupant)
  }
}
