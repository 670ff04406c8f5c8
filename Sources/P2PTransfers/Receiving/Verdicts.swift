import P2PStorage
import P2PSystem
import P2PWire

/// What a verification says of each entry.
extension Outcome {
  /// Nil if what has the name is of that kind.
  init?(expecting kind: FileStatus.Kind, finding existing: FileStatus?) {
    guard let existing else {
      self = .differs(.missing, "it is not in the copy")
      return
    }
    guard existing.kind != kind else { return nil }
    self = .differs(.kind, "the source has a \(kind.word), and the copy a \(existing.kind.word)")
  }

  init(copyIsUnreadable error: SystemError) {
    let reason = "the copy cannot be read: \(error)"
    self = error == .inputOutput ? .differs(.contents, reason) : .failed(reason)
  }

  static let otherAttributes = Outcome.differs(.attributes, "its mode, owner or attributes differ")
  static let otherTime = Outcome.differs(.attributes, "its time differs, and its contents are the same")
}

extension FileStatus.Kind {
  fileprivate var word: String { self == .special ? "special file" : "\(self)" }
}

extension FilePlanner {
  /// Nil until the contents have been compared.
  func verdict(on request: FileRequest, over existing: FileStatus?) throws -> Outcome? {
    if let outcome = Outcome(expecting: .file, finding: existing) { return outcome }
    let (location, info, existing) = (request.location, request.info, existing!)
    guard existing.size == info.size else { return .differs(.contents, "the two have different sizes") }
    guard let isSame = info.size == 0 ? true : request.compared?.isSame else { return nil }
    // Volumes such as exFAT round times, and have no modes.
    let isNative = location.folder.target.traits.isNative
    let tolerance = isNative ? Duration.zero : .seconds(2)
    let hasSameTime = (.zero - tolerance...tolerance).contains(existing.modified - info.attributes.modified)
    guard isSame else {
      return .differs(
        .contents,
        hasSameTime
          ? "its size and time are the same, so one of the two may be damaged" : "one of the two has been modified")
    }
    guard hasSameTime else { return .otherTime }
    guard isNative else { return .unchanged }
    // A copy without -p or -a may have got fewer rights for others.
    let modes = [info.attributes, context.destination.attributes(info.attributes, over: nil)]
    guard try modes.contains(where: { try location.isExact(existing, $0, in: context.destination) }),
      existing.mode & 0o6000 & ~(location.extras?.specialBits ?? 0) & ~modes[1].mode == 0
    else { return .otherAttributes }
    return location.verdict(onNamesOf: existing, in: context)
  }
}

extension EntryLocation {
  /// For a copy that is right in all else. It may have further names outside what is verified, as in a snapshot.
  func verdict(onNamesOf copy: FileStatus, in context: ReceiveContext) -> Outcome {
    let first = extras?.hardLinkGroup?.verifiedCopy.withLock { first in
      defer { first = first ?? copy.identity }
      return first
    }
    if let first {
      return first == copy.identity ? .unchanged : .differs(.attributes, "it is a hard link only at the source")
    }
    return context.claim(copy) ? .unchanged : .differs(.attributes, "it is a hard link only in the copy")
  }
}

extension OpenFolder {
  /// Only an archive's time counts, and only where no difference in the folder accounts for it.
  func verdict(isArchive: Bool) -> Outcome {
    if target.isNew { return Outcome(expecting: .folder, finding: target.displaced?.status) ?? .passed }
    guard target.traits.isNative else { return .passed }
    if target.wouldChange { return .otherAttributes }
    guard isArchive, !holdsDifference, let attributes, attributes.modified != target.modified else { return .passed }
    return .otherTime
  }
}
